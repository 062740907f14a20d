"""From our circuits to Qiskit's."""

import math
import operator
from itertools import pairwise
from typing import Any

from qiskit.circuit import ParameterVector, QuantumCircuit

from qmlcli.circuits.circuit import Circuit, Gate
from qmlcli.circuits.expressions import Expr

_ARITHMETIC: dict[str, Any] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": pow,
}
_METHODS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
_NATIVE_ROTATIONS = {"X", "Y", "Z", "XX", "YY", "ZZ", "ZX"}


def to_qiskit(circuit: Circuit, feature_name: str = "x") -> QuantumCircuit:
    """The gates of a circuit without loads, with features x[i] and weights w[i], up to a global phase."""
    leaves = {
        "feature": ParameterVector(feature_name, circuit.n_features),
        "weight": ParameterVector("w", circuit.n_weights),
    }

    def convert(angle: Expr) -> Any:
        if not angle.operands:
            return angle.value if angle.is_constant else leaves[angle.op][int(angle.value)]
        operands = [convert(operand) for operand in angle.operands]
        if angle.op in _ARITHMETIC:
            return _ARITHMETIC[angle.op](*operands)
        return getattr(operands[0], _METHODS.get(angle.op, angle.op))()

    converted = QuantumCircuit(circuit.n_qubits)
    for gate in circuit.gates:
        if gate.angle is None:
            getattr(converted, gate.name)(*gate.qubits)
        elif gate.name in _NATIVE_ROTATIONS:
            getattr(converted, f"r{gate.name.lower()}")(convert(gate.angle), *gate.qubits)
        else:
            _append_ladder(converted, gate, convert(gate.angle))
    return converted


def _append_ladder(target: QuantumCircuit, gate: Gate, angle: Any) -> None:
    def turn_axes(direction: int) -> None:
        for qubit, letter in zip(gate.qubits, gate.name, strict=True):
            if letter == "X":
                target.h(qubit)
            elif letter == "Y":
                target.rx(direction * math.pi / 2, qubit)

    ladder = list(pairwise(gate.qubits))
    turn_axes(1)
    for pair in ladder:
        target.cx(*pair)
    target.rz(angle, gate.qubits[-1])
    for pair in reversed(ladder):
        target.cx(*pair)
    turn_axes(-1)
