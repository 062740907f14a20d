"""From measured terms to a model's outputs, and from outputs to a loss, each with its derivative."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from qmlcli.circuits.terms import Term, Terms, outcome, parse_term
from qmlcli.spec import training as spec
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

# Below this probability the cross-entropy goes on as a straight line: shots and biases can give 0 or less.
_FLOOR = 1e-3


@dataclass(frozen=True)
class Readout:
    """outputs = link(scale * (values @ mixing + offset) + bias @ bias_pattern), with scale and bias trained."""

    terms: Terms
    mixing: Array  # terms by outputs
    offset: Array | float = 0.0
    initial_scale: float | None = None  # None: no scale
    bias_pattern: Array | None = None  # biases by outputs
    link: Literal["identity", "normalise", "softmax"] = "identity"

    @property
    def initial(self) -> Array:
        scales = [] if self.initial_scale is None else [self.initial_scale] * self.mixing.shape[1]
        return np.array(scales + [0.0] * (0 if self.bias_pattern is None else len(self.bias_pattern)))

    @property
    def floor(self) -> float:
        return 1e-100 if self.link == "softmax" else _FLOOR

    def __call__(self, values: Array, parameters: Array) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
        """The outputs, and a map from derivatives by them to those by the values and by the parameters."""
        n_scales = 0 if self.initial_scale is None else self.mixing.shape[1]
        mixed = values @ self.mixing + self.offset
        outputs = mixed * parameters[:n_scales] if n_scales else mixed
        if self.bias_pattern is not None:
            outputs = outputs + parameters[n_scales:] @ self.bias_pattern
        if self.link != "identity":
            softmax = self.link == "softmax"
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True)) if softmax else outputs.clip(0) + 1e-12
            totals = outputs.sum(axis=1, keepdims=True)
            outputs = outputs / totals

        def pull_back(by: Array) -> tuple[Array, Array]:
            if self.link != "identity":
                by = (by - (by * outputs).sum(axis=1, keepdims=True)) * (outputs if softmax else 1 / totals)
            by_scales = (by * mixed).sum(axis=0) if n_scales else []
            by_biases = [] if self.bias_pattern is None else self.bias_pattern @ by.sum(axis=0)
            by_mixed = by * parameters[:n_scales] if n_scales else by
            return by_mixed @ self.mixing.T, np.concatenate([by_scales, by_biases])

        return outputs, pull_back


def cross_entropy(outputs: Array, targets: Array, shares: Array, floor: float) -> tuple[float, Array]:
    """`shares` is a column of each row's weight, summing to 1. Returns the loss and its derivatives."""
    weighted, bounded = targets * shares, outputs.clip(floor, 1)
    loss = -np.vdot(weighted, np.log(bounded) + np.minimum(outputs - floor, 0) / floor)
    return float(loss), -weighted / bounded * (outputs <= 1)


def squared_error(outputs: Array, targets: Array, shares: Array, floor: float) -> tuple[float, Array]:
    errors = outputs - targets
    by_outputs = errors * shares
    return float(np.vdot(errors, by_outputs)) / 2, by_outputs


LOSSES = {"cross_entropy": cross_entropy, "squared_error": squared_error}


def class_readout(readout: spec.ReadoutSpec, n_qubits: int, n_classes: int) -> Readout:
    match readout:
        case spec.Parity():
            return sign_readout({" ".join(f"Z{q}" for q in range(n_qubits)): -1.0}, n_qubits, n_classes, "parity")
        case spec.OneQubit():
            signs = sign_readout({f"Z{readout.qubit}": -1.0}, n_qubits, n_classes, "The qubit readout")
            return replace(signs, bias_pattern=np.array([[-1.0, 1.0]]))
        case spec.Outcomes():
            return Readout(_outcomes(n_qubits, n_classes), np.eye(n_classes), link="normalise")
    if readout.observables is not None:
        if len(readout.observables) != n_classes:
            raise InputError(
                f"model.readout lists {len(readout.observables)} observables for {n_classes} classes. Give one a class."
            )
        linear = observed(readout.observables, n_qubits)
    elif n_classes <= n_qubits:
        linear = observed([{f"Z{qubit}": 1.0} for qubit in range(n_classes)], n_qubits)
    else:
        linear = Readout(_outcomes(n_qubits, n_classes), 2 * np.eye(n_classes))
    return replace(linear, initial_scale=2.0, bias_pattern=np.eye(n_classes), link="softmax")


def observed(observables: Sequence[Mapping[str, float]], n_qubits: int) -> Readout:
    """An output for each sum of Pauli products."""
    words = list(dict.fromkeys(word for observable in observables for word in observable))
    terms = tuple(map(parse_term, words))
    if (highest := max(max(term.qubits) for term in terms)) >= n_qubits:
        raise InputError(f"The model reads qubit {highest}, but the circuit's qubits are 0 to {n_qubits - 1}.")
    return Readout(terms, np.array([[observable.get(word, 0.0) for observable in observables] for word in words]))


def sign_readout(observable: Mapping[str, float], n_qubits: int, n_classes: int, name: str) -> Readout:
    """(1 - <O>) / 2 for the first class, and (1 + <O>) / 2 for the second."""
    if n_classes != 2:
        raise InputError(
            f"Only binary classification is supported by {name.lower()}, and there are {n_classes} classes. "
            "Use `model: vqc` with its default readout, or choose two with dataset.classes."
        )
    single = observed([observable], n_qubits)
    return replace(single, mixing=single.mixing * [-0.5, 0.5], offset=0.5)


def fidelity_readout(n_classes: int) -> Readout:
    """Each class's weighted fidelity to its own state of qubit 0, the states lying far apart on the sphere."""
    directions = _class_directions(n_classes)
    used = np.abs(directions).max(axis=0) > 1e-9
    terms = tuple(Term(axis, (0,)) for axis, is_used in zip("XYZ", used, strict=True) if is_used)
    return Readout(terms, directions.T[used] / 2, offset=0.5, initial_scale=1.0)


def _class_directions(n_classes: int) -> Array:
    index = np.arange(n_classes)
    if n_classes <= 3:
        tilts = 2 * math.pi * index / n_classes
        return np.column_stack([np.sin(tilts), 0 * tilts, np.cos(tilts)])
    if n_classes == 4:
        return np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / math.sqrt(3)
    if n_classes <= 6:
        return np.vstack([np.eye(3), -np.eye(3)])[:n_classes]
    heights, turns = (1 - (2 * index + 1) / n_classes, math.pi * (3 - math.sqrt(5)) * index)  # a Fibonacci spiral
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])


def _outcomes(n_qubits: int, n_classes: int) -> Terms:
    n_bits = max(1, (n_classes - 1).bit_length())
    if n_bits > n_qubits:
        raise InputError(
            f"{n_classes} classes need {n_bits} qubits to have an outcome each, and the circuit has {n_qubits} "
            f"({2**n_qubits} outcomes). Use more features, or list an observable a class in model.readout.observables."
        )
    return tuple(outcome(value, range(n_bits)) for value in range(n_classes))
