"""What can be measured: products of one-qubit operators."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from qmlcli.circuits.circuit import Circuit, Gate, rotation


class Term(NamedTuple):
    """On each of `qubits`, a Pauli X, Y or Z, or the projector onto 0 or 1."""

    letters: str
    qubits: tuple[int, ...]

    @property
    def factors(self) -> dict[int, str]:
        return dict(zip(self.qubits, self.letters, strict=True))


Terms = tuple[Term, ...]


def outcome(value: int, qubits: Sequence[int]) -> Term:
    """The probability that the qubits, lowest bit first, read `value`."""
    return Term("".join(str(value >> bit & 1) for bit in range(len(qubits))), tuple(qubits))


def parse_term(word: str) -> Term:
    """From a word such as `Z0 X2`."""
    factors = word.split()
    return Term("".join(factor[0] for factor in factors), tuple(int(factor[1:]) for factor in factors))


class Setting(NamedTuple):
    """Terms that one circuit measures together."""

    circuit: Circuit  # ends by turning each measured axis to Z
    terms: Terms  # of Z, 0 and 1 only
    positions: tuple[int, ...]  # where they stood among the terms asked for


@lru_cache(maxsize=32)
def settings(circuit: Circuit, terms: Terms) -> tuple[Setting, ...]:
    shared: list[tuple[dict[int, str], list[int]]] = []
    for position, term in enumerate(terms):
        wanted = {qubit: letter if letter in "XY" else "Z" for qubit, letter in term.factors.items()}
        for axes, positions in shared:
            if all(axes.get(qubit, axis) == axis for qubit, axis in wanted.items()):
                axes.update(wanted)
                positions.append(position)
                break
        else:
            shared.append((wanted, [position]))
    as_z = str.maketrans("XY", "ZZ")
    return tuple(
        Setting(
            _turned_to_z(circuit, axes),
            tuple(terms[i]._replace(letters=terms[i].letters.translate(as_z)) for i in positions),
            tuple(positions),
        )
        for axes, positions in shared
    )


def _turned_to_z(circuit: Circuit, axes: Mapping[int, str]) -> Circuit:
    turns = tuple(
        Gate("h", (qubit,)) if axis == "X" else rotation("X", [qubit], math.pi / 2)
        for qubit, axis in axes.items()
        if axis != "Z"
    )
    return replace(circuit, gates=circuit.gates + turns) if turns else circuit
