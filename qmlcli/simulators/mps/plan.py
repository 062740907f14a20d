"""A circuit regrouped into layers of commuting rotations, and the bonds that they need.

Within a layer each qubit has one axis, so in the eigenbases of those axes a rotation is a phase that
depends on the parity of its qubits. A *wire* carries the parity of a rotation's first few qubits along the
chain, to where the phase is applied. Rotations that begin with the same qubits share a wire, and each wire
doubles the bonds that it crosses. Bond i joins qubits i and i + 1.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import accumulate, count, pairwise
from typing import NamedTuple

import numpy as np

from qmlcli.circuits.circuit import Circuit

# Up to the first bond, compressing costs more than it saves. Up to the second, it is left out as well if the
# gate list shows no slack. Both in bits.
_SMALL_BOND, _MODERATE_BOND = 3, 6


class Step(NamedTuple):
    """H, or a Pauli rotation on ascending qubits."""

    word: str
    qubits: tuple[int, ...]
    angle: int | float = 0.0  # an int numbers one of the circuit's variable angles


@dataclass
class Layer:
    before: list[Step] = field(default_factory=list)  # one-qubit gates
    rotations: list[Step] = field(default_factory=list)


@dataclass
class Plan:
    n_qubits: int
    layers: list[Layer]

    @cached_property
    def _bits(self) -> tuple[list[int], list[int]]:
        """At each bond: the wires of all layers, and the same if each layer ran in its better direction."""
        changes = [0] * self.n_qubits, [0] * self.n_qubits
        for layer in self.layers:
            groups = [step.qubits for step in layer.rotations]
            events = sorted(
                (site, side, change)
                for side, direction in enumerate((1, -1))
                for ends in wires(qubits[::direction] for qubits in groups).values()
                for site, change in zip(sorted(ends), (1, -1), strict=True)
            )
            crossing = [0, 0]
            for site, side, change in events:
                fewest = min(crossing)
                crossing[side] += change
                changes[0][site] += 0 if side else change
                changes[1][site] += min(crossing) - fewest
        return list(accumulate(changes[0])), list(accumulate(changes[1]))

    @property
    def wired_bits(self) -> list[int]:
        """log2 of each qubit's right-hand bond without compression."""
        return self._bits[0]

    @cached_property
    def bound_bits(self) -> list[int]:
        """log2 of a bound on each qubit's right-hand bond after compression."""
        bits, sites = np.array([0, *self._bits[1]]), np.arange(self.n_qubits + 1)
        # One qubit further along, a bond is at most twice as large.
        bits = np.minimum.accumulate(bits - sites) + sites
        bits = np.minimum.accumulate((bits + sites)[::-1])[::-1] - sites
        return bits[1:].tolist()

    @property
    def needs_compression(self) -> bool:
        return max(self.wired_bits) > max(_SMALL_BOND, min(max(self.bound_bits), _MODERATE_BOND))

    @cached_property
    def copied(self) -> list[bool]:
        """Whether the top bit of each qubit's right-hand bond ends equal to the qubit, if uncompressed."""
        axes = [""] * self.n_qubits  # of the copy that the top bit holds, if any
        for layer in self.layers:
            for word, (qubit,), _ in layer.before:
                if word != axes[qubit]:
                    axes[qubit] = ""
            for word, (first, *_, last), _ in sorted(layer.rotations, key=lambda step: step.qubits):
                axes[first : last + 1] = [word[0]] + [""] * (last - first)
        return [bool(axis) for axis in axes]

    @cached_property
    def thin_layers(self) -> list[Layer]:
        """The layers cut into parts with one wire a bond at most, to be compressed after each."""
        parts = []
        for layer in self.layers:
            parts.append(Layer(layer.before))
            taken: dict[int, int] = {}
            for step in sorted(layer.rotations, key=lambda step: step.qubits):
                needed = {bond: mask for mask, ends in wires([step.qubits]).items() for bond in range(*ends)}
                if any(taken.get(bond, mask) != mask for bond, mask in needed.items()):
                    parts.append(Layer())
                    taken = {}
                taken.update(needed)
                parts[-1].rotations.append(step)
        return parts


def wires(groups: Iterable[tuple[int, ...]]) -> dict[int, tuple[int, int]]:
    """For each wire, named by the mask of the qubits whose parity it holds: where it starts and ends."""
    found: dict[int, tuple[int, int]] = {}
    for qubits in groups:
        mask = 0
        for start, end in pairwise(qubits):
            mask |= 1 << start
            if mask not in found or abs(end - start) > abs(found[mask][1] - start):
                found[mask] = start, end
    return found


@lru_cache(maxsize=16)
def plan(circuit: Circuit) -> Plan:
    """Puts each rotation in the earliest layer that it can join."""
    layers: defaultdict[int, Layer] = defaultdict(Layer)
    last = [-1] * circuit.n_qubits  # each qubit's latest layer
    axes = [""] * circuit.n_qubits  # its axis there, while all its gates since commute with that
    waiting: list[list[Step]] = [[] for _ in range(circuit.n_qubits)]
    for step in _steps(circuit):
        if len(step.qubits) == 1:
            (qubit,) = step.qubits
            waiting[qubit].append(step)
            if step.word != axes[qubit]:
                axes[qubit] = ""
            continue
        letters = list(zip(step.qubits, step.word, strict=True))
        level = max(last[qubit] + (axes[qubit] != letter) for qubit, letter in letters)
        layers[level].rotations.append(step)
        for qubit, letter in letters:
            if last[qubit] < level:
                layers[level].before += waiting[qubit]
                waiting[qubit], last[qubit], axes[qubit] = [], level, letter
    return Plan(circuit.n_qubits, [*layers.values(), Layer([step for steps in waiting for step in steps])])


def _steps(circuit: Circuit) -> Iterator[Step]:
    """The gates, up to a global phase."""
    columns = count()
    for gate in circuit.gates:
        word, qubits, angle = gate
        if word == "h":
            yield Step("H", qubits)
        elif word in ("cx", "cz"):
            word = "Z" + word[1].upper()
            yield _ascending(word, qubits, -math.pi / 2)
            yield from (Step(letter, (qubit,), math.pi / 2) for letter, qubit in zip(word, qubits, strict=True))
        elif angle is not None:
            yield _ascending(word, qubits, next(columns) if gate.is_variable else angle.value)


def _ascending(word: str, qubits: tuple[int, ...], angle: float) -> Step:
    ordered, letters = zip(*sorted(zip(qubits, word, strict=True)), strict=True)
    return Step("".join(letters), ordered, angle)
