"""The parts of a circuit that can be simulated apart, found from its gate list alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from qmlcli.circuits.circuit import Circuit, Gate
from qmlcli.circuits.terms import Term

_ANY_AXIS = "*"
# The Pauli with which a fixed gate commutes, on each of its qubits.
_GATE_AXES = {"h": _ANY_AXIS, "cx": "ZX", "cz": "ZZ"}


class Part(NamedTuple):
    """Some of a circuit's gates, on the listed qubits renumbered from 0."""

    circuit: Circuit
    qubits: tuple[int, ...]

    def renumbered(self, term: Term) -> Term:
        return term._replace(qubits=tuple(map(self.qubits.index, term.qubits)))


def _part(circuit: Circuit, gates: Iterable[Gate], qubits: Collection[int]) -> Part:
    loads = [load for load in circuit.loads if any(qubit in qubits for qubit in load.qubits)]
    kept = sorted({*qubits, *(qubit for load in loads for qubit in load.qubits)})
    new = {qubit: index for index, qubit in enumerate(kept)}.__getitem__
    narrowed = replace(
        circuit,
        n_qubits=len(kept),
        gates=tuple(Gate(name, tuple(map(new, on)), angle) for name, on, angle in gates),
        loads=tuple(load._replace(qubits=tuple(map(new, load.qubits))) for load in loads),
        phases=(),
    )
    return Part(narrowed, tuple(kept))


def _acting(circuit: Circuit) -> list[Gate]:
    return [gate for gate in circuit.gates if gate.name != "barrier"]


def independent_parts(circuit: Circuit) -> list[Part]:
    """The groups of qubits that no gate connects. The state is the product of theirs."""
    gates = _acting(circuit)
    group = [{qubit} for qubit in range(circuit.n_qubits)]
    for qubits in {gate.qubits for gate in gates} | {load.qubits for load in circuit.loads}:
        for other in qubits[1:]:
            if (joined := group[qubits[0]]) is not group[other]:
                joined |= group[other]
                for member in group[other]:
                    group[member] = joined
    if len(group[0]) == circuit.n_qubits:
        return [Part(circuit, tuple(range(circuit.n_qubits)))]
    gates_of = defaultdict(list)
    for gate in gates:
        gates_of[id(group[gate.qubits[0]])].append(gate)
    distinct = {id(members): members for members in group}
    return [_part(circuit, gates_of[key], members) for key, members in distinct.items()]


def light_cone(circuit: Circuit, terms: Sequence[Term]) -> Part:
    """Only the gates that can change the terms' expectations.

    Going backwards, it tracks which Paulis the observable may hold on each qubit, and drops every gate that
    commutes with them.
    """
    axes: dict[int, str] = {}

    def include(qubits: Iterable[int], letters: str) -> None:
        for qubit, letter in zip(qubits, letters, strict=True):
            axes[qubit] = letter if axes.get(qubit, letter) == letter else _ANY_AXIS

    for term in terms:
        include(term.qubits, term.letters.replace("0", "Z").replace("1", "Z"))
    kept = []
    for gate in reversed(_acting(circuit)):
        if axes.keys().isdisjoint(gate.qubits):
            continue
        letters = _GATE_AXES.get(gate.name, gate.name)
        if gate.name != "h" and all(axes.get(q, a) == a for q, a in zip(gate.qubits, letters, strict=True)):
            continue
        stays_diagonal = gate.name == "cx" and all(axes.get(qubit, "Z") == "Z" for qubit in gate.qubits)
        include(gate.qubits, "ZZ" if stays_diagonal else letters)
        kept.append(gate)
    return _part(circuit, reversed(kept), axes.keys())


def split_at_weights(circuit: Circuit) -> tuple[Circuit, Circuit]:
    """The gates that no weight has reached yet, and the rest."""
    reached: set[int] = set()
    before, after = [], []
    for gate in _acting(circuit):
        if gate.is_trainable or not reached.isdisjoint(gate.qubits):
            reached.update(gate.qubits)
            after.append(gate)
        else:
            before.append(gate)
    return replace(circuit, gates=tuple(before)), replace(circuit, gates=tuple(after), loads=())
