"""A circuit as plain data. Qubit 0 is the lowest bit of a state's index, as in Qiskit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from qmlcli.circuits.expressions import Expr, as_expr, feature, weight
from qmlcli.circuits.tape import Tape
from qmlcli.spec import limits
from qmlcli.support.arrays import Array, digest
from qmlcli.support.errors import InputError

NO_WEIGHTS = np.empty(0)


class Gate(NamedTuple):
    """`h`, `cx` (control first), `cz`, `barrier`, or the rotation exp(-i angle P / 2).

    A rotation's name is its Pauli word P in capitals, a letter for each of its qubits. Every gate with an
    angle is such a rotation, so one shift rule and one adjoint rule differentiate any circuit.
    """

    name: str
    qubits: tuple[int, ...]
    angle: Expr | None = None

    @property
    def is_variable(self) -> bool:
        return self.angle is not None and not self.angle.is_constant

    @property
    def is_trainable(self) -> bool:
        return self.angle is not None and self.angle.trainable


def rotation(word: str, qubits: Sequence[int], angle: Expr | float) -> Gate:
    return Gate(word, tuple(qubits), as_expr(angle))


class Load(NamedTuple):
    """Qubits that start with the normalised row (times `scale`, then `pad`, then zeros) as amplitudes."""

    qubits: tuple[int, ...]
    scale: float = 1.0
    pad: float | None = None
    entangle: bool = True


@dataclass(frozen=True, eq=False)
class Circuit:
    n_qubits: int
    n_features: int
    gates: tuple[Gate, ...]
    initial_weights: tuple[float | None, ...] = ()  # None: for the model to draw
    loads: tuple[Load, ...] = ()
    phases: tuple[Expr, ...] = ()  # their sum is the global phase, which no measurement sees
    takes_bits: bool = False

    @property
    def n_weights(self) -> int:
        return len(self.initial_weights)

    @cached_property
    def digest(self) -> str:
        return digest(self.n_qubits, self.n_features, self.gates, self.loads)

    @cached_property
    def variable_gates(self) -> tuple[Gate, ...]:
        return tuple(gate for gate in self.gates if gate.is_variable)

    @cached_property
    def tape(self) -> Tape:
        """The map from rows and weights to the angles of `variable_gates`."""
        return Tape(gate.angle for gate in self.variable_gates if gate.angle is not None)

    @cached_property
    def template(self) -> Circuit:
        """The same gates with each variable angle as a feature of its own: what a device is sent."""
        return self.template_from(0)

    def template_from(self, first_feature: int) -> Circuit:
        n_features = first_feature + len(self.variable_gates)
        numbers = iter(range(first_feature, n_features))
        gates = (g._replace(angle=feature(next(numbers))) if g.is_variable else g for g in self.gates)
        return Circuit(self.n_qubits, n_features, tuple(gates))

    @cached_property
    def overlap_template(self) -> Circuit:
        """U(a), a barrier, U(b)†, for the features (a, b): all zeros is measured with probability |<b|a>|²."""
        second = self.template_from(self.template.n_features)
        undone = (g if g.angle is None else g._replace(angle=-g.angle) for g in reversed(second.gates))
        barrier = Gate("barrier", tuple(range(self.n_qubits)))
        return replace(second, gates=(*self.template.gates, barrier, *undone))

    def then(self, other: Circuit) -> Circuit:
        """This circuit followed by another on the same row. The other's weights come after its own."""
        other = other.substituted(lambda x: weight(int(x.value) + self.n_weights) if x.trainable else x)
        return replace(
            self,
            gates=limited(self.gates + other.gates),
            initial_weights=self.initial_weights + other.initial_weights,
            phases=self.phases + other.phases,
        )

    def substituted(self, replace_leaf: Callable[[Expr], Expr]) -> Circuit:
        gates = (g._replace(angle=g.angle.substituted(replace_leaf)) if g.angle else g for g in self.gates)
        phases = tuple(phase.substituted(replace_leaf) for phase in self.phases)
        return replace(self, gates=tuple(gates), phases=phases)

    def separated(self) -> Circuit:
        """Without the gates that act on more than one qubit."""
        return replace(
            self,
            gates=tuple(gate for gate in self.gates if len(gate.qubits) == 1),
            loads=tuple(load._replace(entangle=False) for load in self.loads),
        )

    def check_rows(self, rows: Array) -> None:
        if rows.shape[1] != self.n_features:
            raise InputError(f"The circuit takes {self.n_features} features, but the rows have {rows.shape[1]}.")
        if self.takes_bits and (wrong := np.argwhere((rows != 0) & (rows != 1))).size:
            raise BadRow(
                wrong[0, 0],
                f"has the value {rows[tuple(wrong[0])]:g}, but basis encoding takes only 0 and 1. "
                "Set preprocess.binarize to say how values become bits.",
            )
        if self.loads and not self.loads[0].pad and not (nonzero := rows.any(axis=1)).all():
            raise BadRow(
                nonzero.argmin(),
                "is all zeros, which amplitude encoding cannot normalise. Remove it, or set encoding.pad: 1.",
            )


class BadRow(InputError):
    """A row that a circuit cannot take. A caller who knows the row by another number raises it anew."""

    def __init__(self, row: int | np.integer, fault: str) -> None:
        super().__init__(int(row), fault)
        self.row, self.fault = int(row), fault

    def __str__(self) -> str:
        return f"Row {self.row} (counting from 0) {self.fault}"


def limited(gates: Iterable[Gate]) -> tuple[Gate, ...]:
    """The gates, unless there are too many; a generator is not run to its end to find that out."""
    taken = tuple(islice(gates, limits.GATES + 1))
    if len(taken) > limits.GATES:
        raise InputError(
            f"The circuit has more than the limit of {limits.GATES:,} gates. Use fewer repetitions, "
            "linear entanglement, or fewer features (preprocess.pca)."
        )
    return taken


def check_width(n_qubits: int) -> None:
    if n_qubits > limits.QUBITS:
        raise InputError(
            f"The circuit has {n_qubits:,} qubits, and the limit is {limits.QUBITS:,}. "
            "Use fewer features (preprocess.pca), or amplitude encoding."
        )
