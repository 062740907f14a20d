"""Folding the CX ladders and basis changes around a rotation into one Pauli rotation."""

import math
from collections import defaultdict
from collections.abc import Iterable

from qmlcli.circuits.circuit import Gate
from qmlcli.circuits.expressions import constant

_QUARTER_TURN = constant(math.pi / 2)
# A basis change and what undoes it, as (name, angle), and the letter that a Z between them becomes.
_BASIS_CHANGES = {("h", None): (("h", None), "X"), ("X", _QUARTER_TURN): (("X", -_QUARTER_TURN), "Y")}


def simplified(gates: Iterable[Gate]) -> list[Gate]:
    """The same operator, global phase included."""
    zero = constant(0)
    return _fold_basis_changes(_fold_ladders(gate for gate in gates if gate.angle != zero))


def _fold_ladders(gates: Iterable[Gate]) -> list[Gate]:
    """CX, a rotation about Z or Y on its target, and the same CX: the rotation gains a Z on the control."""
    kept: dict[int, Gate] = {}
    wires: defaultdict[int, list[int]] = defaultdict(list)  # the positions of the gates on each qubit
    for position, gate in enumerate(gates):
        if gate.name == "cx":
            control, target = (wires[qubit] for qubit in gate.qubits)
            if control and target[-2:-1] == control[-1:] and kept[control[-1]] == gate:
                word, qubits, angle = kept[target[-1]]
                at = qubits.index(gate.qubits[1])
                if angle is not None and word[at] != "X":
                    del kept[target.pop(-2)]
                    control[-1] = target[-1]
                    wider = (*qubits[:at], gate.qubits[0], *qubits[at:])
                    kept[target[-1]] = Gate(f"{word[:at]}Z{word[at:]}", wider, angle)
                    continue
        kept[position] = gate
        for qubit in gate.qubits:
            wires[qubit].append(position)
    return list(kept.values())


def _fold_basis_changes(gates: list[Gate]) -> list[Gate]:
    """Only those listed right beside their rotation: a layer of H on every qubit is cheaper left whole."""
    kept: list[Gate] = []
    position = 0
    while position < len(gates):
        gate = gates[position]
        position += 1
        if gate.is_variable or len(gate.qubits) > 1:
            width = len(gate.qubits)
            before = _one_each(reversed(kept[-width:]), gate)
            after = _one_each(gates[position : position + width], gate)
            letters = dict(zip(gate.qubits, gate.name, strict=True)) if gate.angle else {}
            folded = {q: new for q, old in letters.items() if old == "Z" and (new := _axis(before, after, q))}
            if folded:
                del kept[-len(before) :]
                kept += [each for qubit, each in reversed(before.items()) if qubit not in folded]
                kept.append(gate._replace(name="".join((letters | folded).values())))
                # What did not fold is read next, and may open the following rotation.
                rest = [each for qubit, each in after.items() if qubit not in folded]
                position += len(folded)
                gates[position : position + len(rest)] = rest
                continue
        kept.append(gate)
    return kept


def _one_each(neighbours: Iterable[Gate], around: Gate) -> dict[int, Gate]:
    """The leading fixed one-qubit gates on the qubits of `around`, up to the first qubit that repeats."""
    found: dict[int, Gate] = {}
    for gate in neighbours:
        qubit = gate.qubits[0]
        if len(gate.qubits) > 1 or gate.is_variable or qubit in found or qubit not in around.qubits:
            break
        found[qubit] = gate
    return found


def _axis(before: dict[int, Gate], after: dict[int, Gate], qubit: int) -> str | None:
    if qubit not in before or qubit not in after:
        return None
    closing, letter = _BASIS_CHANGES.get((before[qubit].name, before[qubit].angle), (None, None))
    return letter if closing == (after[qubit].name, after[qubit].angle) else None
