"""Shots drawn from exact probabilities."""

from collections.abc import Callable

import numpy as np

from qmlcli.circuits.terms import Terms, outcome
from qmlcli.support.arrays import Array, random_stream

# Terms on up to this many qubits in all are read from the same shots, as on a device.
JOINT_QUBITS = 10
_CHUNK_VALUES = 2**21


def shot_stream(seed: int, key: str) -> np.random.Generator:
    return random_stream(seed, "shots", int(key, 16))


def sample_fractions(probabilities: Array, shots: int, rng: np.random.Generator) -> Array:
    return rng.binomial(shots, _steadied(probabilities)) / shots


def sample_outcomes(probabilities: Array, shots: int | Array, rng: np.random.Generator) -> Array:
    """Counts, as rows by outcomes."""
    chances = _steadied(probabilities)
    return rng.multinomial(shots, chances / chances.sum(axis=1, keepdims=True))


def sample_terms(
    exact: Callable[[Array, Terms], Array], angles: Array, terms: Terms, shots: int, rng: np.random.Generator
) -> Array:
    """Estimates of terms of Z, 0 and 1, given `exact(angles, terms)`, their true values as rows by terms."""
    qubits = sorted({qubit for term in terms for qubit in term.qubits})
    if len(terms) == 1 or len(qubits) > JOINT_QUBITS:
        lowest = np.array([-1.0 if "Z" in term.letters else 0.0 for term in terms])
        chances = (exact(angles, terms) - lowest) / (1 - lowest)
        return lowest + (1 - lowest) * sample_fractions(chances, shots, rng)

    outcomes = tuple(outcome(value, qubits) for value in range(2 ** len(qubits)))
    table = _value_table(terms, qubits)
    estimates = []
    for chunk in np.array_split(angles, 1 + len(angles) * len(outcomes) // _CHUNK_VALUES):
        estimates.append(sample_outcomes(exact(chunk, outcomes), shots, rng) @ table / shots)
    return np.concatenate(estimates)


def _value_table(terms: Terms, qubits: list[int]) -> Array:
    """Each term's value on each outcome of the qubits."""
    table = np.ones((2 ** len(qubits), len(terms)))
    for column, term in enumerate(terms):
        for qubit, letter in term.factors.items():
            bits = np.arange(len(table)) >> qubits.index(qubit) & 1
            table[:, column] *= 1 - 2 * bits if letter == "Z" else bits == int(letter)
    return table


def _steadied(probabilities: Array) -> Array:
    # NumPy's draws branch at 0 and at 1/2, where another CPU's last bit would shift all later ones.
    return np.clip(probabilities, 0, 1).round(12)
