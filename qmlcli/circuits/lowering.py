"""From Qiskit's gates to ours.

In this file a global phase is a rotation of no qubits, exp(-i angle / 2). It is then controlled, inverted and
repeated by the same rules as any other rotation.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    CircuitInstruction,
    ControlFlowOp,
    ControlledGate,
    ControlModifier,
    ForLoopOp,
    PowerModifier,
    QuantumCircuit,
)
from qiskit.circuit.library import Initialize, PauliEvolutionGate, PermutationGate, UnitaryGate
from qiskit.quantum_info import Clifford, Operator
from qiskit.synthesis import synth_permutation_basic

from qmlcli.circuits.angles import Leaves, to_expr
from qmlcli.circuits.circuit import Gate, rotation
from qmlcli.circuits.expressions import Expr, constant
from qmlcli.circuits.unitaries import rotations_of
from qmlcli.spec import limits
from qmlcli.support.errors import InputError

NOT_UNITARY = (
    "The circuit contains {}, but an encoding or ansatz must be unitary gates alone. "
    "Remove it: the model adds the measurements that it needs."
)
_REFUSED = {"measure": "a measurement", "reset": "a reset"}
_IGNORED = {"barrier", "delay"}
_PI = math.pi
# With k controls a rotation becomes 2^k rotations. Past this many, Qiskit's synthesis is shorter.
_FEW_CONTROLS = 4
# Phases and the ladders that fold away count here, and not against the limit on the final circuit.
_SLACK = 4


def _phased(word: str, angle: Expr | float) -> list[Gate]:
    """The rotation with the phase that leaves its +1 eigenspace alone, as P is to RZ."""
    return [rotation(word, (0,), angle), rotation("", (), -angle)]


def _general(theta: Expr, phi: Expr | float, lam: Expr) -> list[Gate]:
    return [*_phased("Z", lam), rotation("Y", (0,), theta), *_phased("Z", phi)]


def _rotation_about(word: str) -> Callable[[Expr], list[Gate]]:
    return lambda angle: [rotation(word, range(len(word)), angle)]


# Standard gates by name. The others are controlled forms of these, or are defined by these.
_STANDARD: dict[str, Callable[..., list[Gate]]] = {
    **{f"r{word.lower()}": _rotation_about(word) for word in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    "h": lambda: [Gate("h", (0,))],
    "cx": lambda: [Gate("cx", (0, 1))],
    "cz": lambda: [Gate("cz", (0, 1))],
    "id": list,
    "global_phase": lambda angle: [rotation("", (), angle * -2)],
    "x": lambda: _phased("X", _PI),
    "y": lambda: _phased("Y", _PI),
    "z": lambda: _phased("Z", _PI),
    "sx": lambda: _phased("X", _PI / 2),
    "sxdg": lambda: _phased("X", -_PI / 2),
    "p": lambda angle: _phased("Z", angle),
    "u": _general,
}


def lowered(qc: QuantumCircuit, leaves: Leaves) -> tuple[list[Gate], tuple[Expr, ...]]:
    """The circuit's gates, and the terms of its global phase."""
    try:
        gates = _Lowering(leaves).circuit(qc)
    except RecursionError:
        raise InputError("The circuit's gate definitions are nested too deeply. Decompose them first.") from None
    except InputError:
        raise
    except Exception as error:  # defining a gate runs its class's code, which may raise anything
        raise InputError(f"Qiskit cannot decompose the circuit into standard gates: {error}") from error
    phases = [gate.angle * -0.5 for gate in gates if gate.angle and not gate.qubits]
    fixed = math.fsum(phase.value for phase in phases if phase.is_constant)
    variable = [phase for phase in phases if not phase.is_constant]
    return [gate for gate in gates if gate.qubits], (*variable, *[constant(fixed)] * bool(fixed))


def check_size(n_gates: float, slack: int = 1) -> None:
    if n_gates > slack * limits.GATES:
        raise InputError(
            f"With its definitions, loops and powers written out, the circuit has more than the limit of "
            f"{limits.GATES:,} gates."
        )


class _Lowering:
    def __init__(self, leaves: Leaves) -> None:
        self._leaves = leaves
        # By id, so that nested repeats of one gate cost only their output. Holding the gate keeps its id.
        self._done: dict[int, tuple[Any, list[Gate]]] = {}

    def circuit(self, qc: QuantumCircuit) -> list[Gate]:
        position = {qubit: index for index, qubit in enumerate(qc.qubits)}
        gates = _STANDARD["global_phase"](to_expr(qc.global_phase, self._leaves)) if qc.global_phase else []
        for instruction in qc.data:
            gates += _moved(self._instruction(instruction), [position[q] for q in instruction.qubits])
            check_size(len(gates), _SLACK)
        return gates

    def _instruction(self, instruction: CircuitInstruction) -> list[Gate]:
        if instruction.is_standard_gate() and instruction.name in _STANDARD:
            return _STANDARD[instruction.name](*(to_expr(each, self._leaves) for each in instruction.params))
        operation = instruction.operation
        if id(operation) not in self._done:
            self._done[id(operation)] = operation, self._composite(operation)
        return self._done[id(operation)][1]

    def _operation(self, operation: Any) -> list[Gate]:
        return self._instruction(CircuitInstruction(operation))

    def _composite(self, operation: Any) -> list[Gate]:
        if isinstance(operation, AnnotatedOperation):
            return self._annotated(operation.base_op, operation.modifiers)
        if isinstance(operation, ControlFlowOp):
            return self._block(operation)
        if isinstance(operation, UnitaryGate):
            return _from_matrix(operation)
        if isinstance(operation, ControlledGate) and _is_plainly_controlled(operation):
            base = self._operation(operation.base_gate)
            return _controlled(base, operation.num_ctrl_qubits, operation.ctrl_state)
        if (definition := _definition(operation)) is not None:
            return self.circuit(definition)
        if operation.name in _IGNORED:
            return []
        if operation.name in _REFUSED or operation.num_clbits:
            raise InputError(NOT_UNITARY.format(_REFUSED.get(operation.name, "a measurement")))
        if hasattr(operation, "__array__"):
            return _from_matrix(operation)
        raise InputError(NOT_UNITARY.format(f"'{operation.name}', which has no definition"))

    def _block(self, operation: ControlFlowOp) -> list[Gate]:
        if isinstance(operation, BoxOp):
            return self.circuit(operation.body)
        if not isinstance(operation, ForLoopOp):
            raise InputError(NOT_UNITARY.format(f"control flow ('{operation.name}')"))
        values, counter, body = operation.params
        placeholder = Expr("counter", value=len(self._leaves))
        turn = _Lowering({**self._leaves, counter: placeholder}).circuit(body)
        check_size(len(turn) * len(values), _SLACK)

        def at(value: int) -> Iterator[Gate]:
            for gate in turn:
                angle = gate.angle and gate.angle.substituted(lambda x: constant(value) if x == placeholder else x)
                yield gate._replace(angle=angle)

        return [gate for value in values for gate in at(value)] if turn else []

    def _annotated(self, base: Any, modifiers: Sequence[Any]) -> list[Gate]:
        if not modifiers:
            return self._operation(base)
        *inner, last = modifiers
        if isinstance(last, ControlModifier):
            if last.num_ctrl_qubits > _FEW_CONTROLS and not inner and _is_standard(base):
                return self._operation(base.control(last.num_ctrl_qubits, None, last.ctrl_state, False))
            return _controlled(self._annotated(base, inner), last.num_ctrl_qubits, last.ctrl_state)
        power = last.power if isinstance(last, PowerModifier) else -1
        gates = self._annotated(base, inner)
        if not float(power).is_integer():
            if not any(gate.is_variable for gate in gates):
                return _from_matrix(AnnotatedOperation(base, list(modifiers)))
            if sum(bool(gate.qubits) for gate in gates) > 1:
                raise InputError(f"'{base.name}' has parameters, so it can be raised to whole powers only.")
            return [gate._replace(angle=gate.angle and gate.angle * power) for gate in gates]
        check_size(len(gates) * abs(power), _SLACK)
        if power < 0:
            gates = [gate._replace(angle=gate.angle and -gate.angle) for gate in reversed(gates)]
        return gates and gates * abs(int(power))


def _is_standard(operation: Any) -> bool:
    return CircuitInstruction(operation).is_standard_gate()


def _is_plainly_controlled(gate: ControlledGate) -> bool:
    """No ancillas, further targets or phase of its own, and a base that binding keeps up to date."""
    return (
        gate.num_ctrl_qubits <= _FEW_CONTROLS
        and _is_standard(gate.base_gate)
        and gate.num_qubits == gate.num_ctrl_qubits + gate.base_gate.num_qubits
        and len(gate.params) <= 3  # a fourth is CU's phase
    )


def _definition(operation: Any) -> QuantumCircuit | None:
    if isinstance(operation, Initialize):
        raise InputError(
            "The circuit contains `initialize`, which resets its qubits. Use `prepare_state` "
            "for a fixed state, or the amplitude encoding."
        )
    if isinstance(operation, PermutationGate):
        return synth_permutation_basic(operation.pattern)
    if isinstance(operation, Clifford):
        return operation.to_circuit()
    if isinstance(operation, PauliEvolutionGate):
        reps, order = (getattr(operation.synthesis, key, 1) for key in ("reps", "order"))
        check_size(reps * 5 ** min(order // 2, 20), _SLACK)
    return getattr(operation, "definition", None)


def _from_matrix(operation: Any) -> list[Gate]:
    if operation.num_qubits > limits.UNITARY_QUBITS:
        raise InputError(
            f"The circuit has a gate on {operation.num_qubits} qubits given only as a matrix, and the "
            f"limit is {limits.UNITARY_QUBITS}. Build it from smaller gates."
        )
    return list(rotations_of(Operator(operation).data))


def _moved(gates: list[Gate], qubits: Sequence[int]) -> list[Gate]:
    if list(qubits) == list(range(len(qubits))):
        return gates
    return [Gate(name, tuple([qubits[q] for q in local]), angle) for name, local, angle in gates]


def _controlled(gates: list[Gate], n_controls: int, state: int) -> list[Gate]:
    """The gates, moved up to make room for controls on the lowest qubits."""
    for control in reversed(range(n_controls)):
        check_size(len(gates) * 2 ** (control + 1), _SLACK)
        moved = [gate._replace(qubits=tuple(qubit + 1 for qubit in gate.qubits)) for gate in gates]
        gates = _with_control(moved, state >> control & 1)
    return gates


def _with_control(gates: list[Gate], bit: int) -> list[Gate]:
    """The gates where qubit 0 reads `bit`, which is where the projector (1 ± Z) / 2 is 1."""
    result = []
    for name, qubits, angle in gates:
        if angle is not None:
            half = angle * 0.5
            result += [Gate(name, qubits, half), Gate("Z" + name, (0, *qubits), -half if bit else half)]
        elif name == "h":
            flip = _with_control(_moved(_phased("Z", _PI), qubits), bit)
            result += [rotation("Y", qubits, -_PI / 4), *flip, rotation("Y", qubits, _PI / 4)]
        else:
            result += _with_control(_moved(_controlled(_phased(name[1].upper(), _PI), 1, 1), qubits), bit)
    return result
