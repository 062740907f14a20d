"""Compiling a gate list into a few merged passes over the state, as tables for the loops to interpret."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate
from operator import xor
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from qmlcli.circuits.circuit import Circuit, Gate, rotation
from qmlcli.circuits.tape import Tape
from qmlcli.circuits.terms import Term, Terms
from qmlcli.support.arrays import Array

# Kinds of pass, and what their entries hold besides the tape node of an angle:
LOCAL = 0  # one-qubit rotations, multiplied together for each qubit: qubit, axis
DIAGONAL = 1  # Z and ZZ rotations, as one phase vector: lower qubit, higher qubit (the same for Z)
PERMUTATION = 2  # a run of CX, as one reordering: for each bit, its step forwards and backwards
PAULI = 3  # any other rotation: X mask, Z mask

KIND, START, STOP, TRAINABLE = range(4)  # columns of `Program.passes`
NODE, FIRST, SECOND = range(3)  # columns of `Program.entries`
X_MASK, Z_MASK, FIXED_MASK, FIXED_VALUE = range(4)  # columns of `term_table`
AXES = "XYZ"


class Program(NamedTuple):
    n_qubits: int
    passes: Array
    entries: Array
    tape: Tape
    phase: float  # the global phase that rewriting H and CZ as rotations leaves over
    cost: float  # roughly the vector operations for one block of rows


_PROGRAMS: WeakKeyDictionary[Circuit, Program] = WeakKeyDictionary()


def compile_circuit(circuit: Circuit) -> Program:
    if circuit not in _PROGRAMS:
        _PROGRAMS[circuit] = _compiled(circuit)
    return _PROGRAMS[circuit]


def _compiled(circuit: Circuit) -> Program:
    scheduled = _schedule(circuit)
    tape = Tape(gate.angle for _, gates in scheduled for gate in gates if gate.angle is not None)
    nodes = iter(tape.outputs.tolist())
    passes: list[tuple[int, int, int, bool]] = []
    entries: list[tuple[int, int, int]] = []
    for kind, gates in scheduled:
        start = len(entries)
        if kind == PERMUTATION:
            steps = (_index_steps(order, circuit.n_qubits) for order in (gates[::-1], gates))
            entries += [(-1, forwards, backwards) for forwards, backwards in zip(*steps, strict=True)]
        else:
            entries += [(next(nodes), *_operands(kind, gate)) for gate in gates]
        passes.append((kind, start, len(entries), any(gate.is_trainable for gate in gates)))
    phase = sum({"h": math.pi / 2, "cz": math.pi / 4}.get(gate.name, 0.0) for gate in circuit.gates)
    tables = np.array(passes, dtype=np.int64), np.array(entries, dtype=np.int64).reshape(-1, 3)
    sweeps = sum(len({gate.qubits for gate in gates}) if kind in (LOCAL, PAULI) else 2 for kind, gates in scheduled)
    return Program(circuit.n_qubits, *tables, tape, phase, sweeps * 2.0**circuit.n_qubits + 10 * len(entries) + 1)


def term_table(terms: Terms) -> Array:
    rows = [[_mask(term, letters) for letters in ("XY", "YZ", "01", "1")] for term in terms]
    return np.array(rows, dtype=np.int64).reshape(-1, 4)


def _schedule(circuit: Circuit) -> list[tuple[int, list[Gate]]]:
    """Puts each gate in the earliest pass of its kind that no later pass on its qubits follows."""
    passes: list[tuple[int, list[Gate]]] = [(LOCAL, [])]  # the loops build the first layer as a product state
    of_kind: dict[int, list[int]] = {LOCAL: [0], DIAGONAL: [], PERMUTATION: [], PAULI: []}
    latest = [0] * circuit.n_qubits
    for gate in _without_h_and_cz(circuit):
        earliest = max(latest[qubit] for qubit in gate.qubits)
        kind = _kind(gate)
        if gate.name == "Z" and passes[earliest][0] == DIAGONAL:
            kind = DIAGONAL
        candidates = of_kind[kind]
        if (position := bisect_left(candidates, earliest)) == len(candidates):
            candidates.append(len(passes))
            passes.append((kind, []))
        passes[candidates[position]][1].append(gate)
        for qubit in gate.qubits:
            latest[qubit] = candidates[position]
    return passes


def _without_h_and_cz(circuit: Circuit) -> Iterator[Gate]:
    for gate in circuit.gates:
        if gate.name == "h":
            yield from (rotation("Z", gate.qubits, math.pi), rotation("Y", gate.qubits, math.pi / 2))
        elif gate.name == "cz":
            yield rotation("ZZ", gate.qubits, -math.pi / 2)
            yield from (rotation("Z", [qubit], math.pi / 2) for qubit in gate.qubits)
        elif gate.name != "barrier":
            yield gate


def _kind(gate: Gate) -> int:
    return LOCAL if len(gate.qubits) == 1 else {"ZZ": DIAGONAL, "cx": PERMUTATION}.get(gate.name, PAULI)


def _operands(kind: int, gate: Gate) -> tuple[int, int]:
    if kind == LOCAL:
        return gate.qubits[0], AXES.index(gate.name)
    if kind == DIAGONAL:
        return min(gate.qubits), max(gate.qubits)
    word = Term(gate.name, gate.qubits)
    return _mask(word, "XY"), _mask(word, "YZ")


def _mask(term: Term, letters: str) -> int:
    return sum(1 << qubit for qubit, letter in term.factors.items() if letter in letters)


def _index_steps(gates: list[Gate], n_qubits: int) -> Iterator[int]:
    """CX gates map indices linearly. Counting from i - 1 to i changes the image by steps[lowest bit of i]."""

    def after(index: int, gate: Gate) -> int:
        control, target = gate.qubits
        return index ^ (index >> control & 1) << target

    return accumulate((reduce(after, gates, 1 << qubit) for qubit in range(n_qubits)), xor)
