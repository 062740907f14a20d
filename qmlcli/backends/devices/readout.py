"""Terms as functions of measured bits, with or without readout mitigation.

A term is a product of one factor for each bit. Readout errors act on each bit alone, so undoing them only
changes those factors, at any width.
"""

import numpy as np

from qmlcli.circuits.terms import Terms
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_FACTORS = {"Z": (1, -1), "0": (1, 0), "1": (0, 1)}
# The determinant of a confusion matrix. Mitigation divides by it, and so multiplies shot noise.
_LEAST_CONTRAST = 0.01


def measured_qubits(terms: Terms) -> tuple[int, ...]:
    return tuple(sorted({qubit for term in terms for qubit in term.qubits}))


def bit_factors(terms: Terms, confusion: Array | None = None) -> Array:
    """Terms by bits by 2: each factor on reading 0 and on reading 1. Given `confusion`, they undo it."""
    bits = {qubit: bit for bit, qubit in enumerate(measured_qubits(terms))}
    factors = np.ones((len(terms), len(bits), 2))
    for row, term in zip(factors, terms, strict=True):
        row[[bits[qubit] for qubit in term.qubits]] = [_FACTORS[letter] for letter in term.letters]
    if confusion is None:
        return factors
    if (blind := np.abs(np.linalg.det(confusion)) < _LEAST_CONTRAST).any():
        qubit, ((_, up), (down, _)) = list(bits)[blind.argmax()], confusion[blind.argmax()]
        raise InputError(
            f"Readout cannot be mitigated: qubit {qubit} reads the same whatever its state "
            f"(0 as 1 with chance {up:g}, and 1 as 0 with {down:g}). Remove `readout` from "
            "backend.mitigation, or use a device with better readout."
        )
    return np.einsum("brt,nbt->nbr", np.linalg.inv(confusion), factors)


def outcome_table(factors: Array) -> Array:
    """Terms by outcomes: the product of the factors on each outcome of the bits, lowest bit first."""
    table = np.ones((len(factors), 1))
    for factor in factors.transpose(1, 0, 2):
        table = (factor[:, :, None] * table[:, None, :]).reshape(len(factors), -1)
    return table
