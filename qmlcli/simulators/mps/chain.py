"""Applying a plan's layers to the tensors of a batch of rows."""

from collections import defaultdict
from functools import cache

import numpy as np

from qmlcli.simulators.mps.plan import Layer, Step, wires
from qmlcli.support.arrays import Array

_ROOT_HALF = 0.5**0.5
_OPERATORS = {
    "H": np.array([[1, 1], [1, -1]]) * _ROOT_HALF,
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
    "0": np.diag([1, 0]),
    "1": np.diag([0, 1]),
}
# The columns are the eigenvectors for +1 and -1.
_EIGENBASES = {"X": _OPERATORS["H"], "Y": np.array([[1, 1], [1j, -1j]]) * _ROOT_HALF, "Z": np.eye(2)}


@cache
def operator(letter: str, axis: str) -> Array:
    """A one-qubit operator, written in the eigenbasis of an axis."""
    basis = _EIGENBASES[axis]
    return (basis.conj().T @ _OPERATORS[letter] @ basis).astype(complex)


class Chain:
    """For each qubit a tensor (left bond, 2, right bond, rows), in the eigenbasis of `axes[qubit]`."""

    def __init__(self, n_qubits: int, angles: Array) -> None:
        self._angles = angles  # variable gates by rows
        zero = np.zeros((1, 2, 1, angles.shape[1]), dtype=complex)
        zero[:, 0] = 1
        self.tensors: list[Array] = [zero] * n_qubits
        self.axes = ["Z"] * n_qubits

    def apply(self, layer: Layer) -> None:
        for step in layer.before:
            self._turn(step)
        ending = defaultdict(list)
        for step in layer.rotations:
            for qubit, axis in zip(step.qubits, step.word, strict=True):
                if axis != self.axes[qubit]:
                    change = _EIGENBASES[axis].conj().T @ _EIGENBASES[self.axes[qubit]]
                    self.tensors[qubit], self.axes[qubit] = _times(change, self.tensors[qubit]), axis
            ending[step.qubits[-1]].append(step)
        crossing = defaultdict(list)
        # In this order, a wire that holds just the qubit before a bond comes last, as the top bit.
        for mask, ends in sorted(wires(step.qubits for step in layer.rotations).items(), key=_lowest_qubit):
            for bond in range(*ends):
                crossing[bond].append(mask)
        for qubit in {*crossing, *ending}:
            self._thread(qubit, crossing.get(qubit - 1, []), crossing.get(qubit, []), ending[qubit])

    def _half_angle(self, step: Step) -> Array | float:
        return 0.5 * (self._angles[step.angle] if isinstance(step.angle, int) else step.angle)

    def _turn(self, step: Step) -> None:
        (qubit,) = step.qubits
        tensor, axis = self.tensors[qubit], self.axes[qubit]
        if step.word == axis:
            phase = np.exp(-1j * self._half_angle(step))
            self.tensors[qubit] = tensor * np.reshape([phase, phase.conj()], (2, 1, -1))
            return
        turned = _times(operator(step.word, axis), tensor)
        if step.word != "H":
            half = self._half_angle(step)
            turned *= -1j * np.sin(half)
            turned += np.cos(half) * tensor
        self.tensors[qubit] = turned

    def _thread(self, qubit: int, inward: list[int], outward: list[int], ending: list[Step]) -> None:
        """Runs wires through one tensor, and applies the phases of the rotations that end there."""
        tensor, own = self.tensors[qubit], 1 << qubit
        left, _, right, n_rows = tensor.shape
        result = np.zeros((2 ** len(inward), left, 2, 2 ** len(outward), right, n_rows), dtype=complex)
        halves = [(sum(1 << q for q in step.qubits[:-1]), self._half_angle(step)) for step in ending]
        for bits in range(len(result)):
            parities = {mask: bits >> place & 1 for place, mask in enumerate(inward)} | {0: 0}
            phase = np.exp(-1j * sum(-half if parities[mask] else half for mask, half in halves))
            for value, factor in enumerate((phase, np.conj(phase))):
                out = sum(
                    (parities[mask & ~own] ^ (value if mask & own else 0)) << place
                    for place, mask in enumerate(outward)
                )
                np.multiply(tensor[:, value], factor, out=result[bits, :, value, out])
        self.tensors[qubit] = result.reshape(left << len(inward), 2, -1, n_rows)


def _lowest_qubit(wire: tuple[int, tuple[int, int]]) -> int:
    return wire[0] & -wire[0]


def _times(matrix: Array, tensor: Array) -> Array:
    return (matrix @ tensor.reshape(len(tensor), 2, -1)).reshape(tensor.shape)
