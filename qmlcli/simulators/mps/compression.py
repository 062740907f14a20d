"""Keeping a chain's bonds as small as its state allows, or as small as a permitted loss allows."""

import numpy as np

from qmlcli.simulators.mps.chain import Chain
from qmlcli.simulators.mps.plan import Layer
from qmlcli.spec import limits
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

WAYS_OUT = "Use fewer repetitions or qubits, linear entanglement, or approximate with backend.truncation."
# Singular values of a unit vector below this are rounding errors.
_ZERO = 1e-14
# Singular values this close stay or go together: rounding alone would decide between them.
_TIE = 1 - 1e-6


class CompressedChain(Chain):
    """All tensors are isometries towards one centre, where singular values are Schmidt coefficients."""

    def __init__(self, n_qubits: int, angles: Array, truncation: float) -> None:
        super().__init__(n_qubits, angles)
        self._truncation = truncation
        self._centre = 0
        self.discarded = np.zeros(angles.shape[1])

    def apply(self, layer: Layer) -> None:
        if not layer.rotations:
            super().apply(layer)
            return
        first = min(step.qubits[0] for step in layer.rotations)
        last = max(step.qubits[-1] for step in layer.rotations)
        self._move_centre(min(max(self._centre, first), last))
        super().apply(layer)
        self._centre = first
        self._move_centre(last)
        self._move_centre(first, cut=True)

    def _move_centre(self, target: int, cut: bool = False) -> None:
        direction = 1 if target > self._centre else -1
        # Rows first, and the bond towards the target last.
        order = (3, 0, 1, 2) if direction == 1 else (3, 2, 1, 0)
        back = np.argsort(order)
        for qubit in range(self._centre, target, direction):
            here, ahead = (self.tensors[each].transpose(order) for each in (qubit, qubit + direction))
            n_rows, behind, _, bond = here.shape
            isometry, rest = (self._cut if cut else np.linalg.qr)(here.reshape(n_rows, -1, bond))
            ahead = (rest @ ahead.reshape(n_rows, bond, -1)).reshape(n_rows, -1, *ahead.shape[2:])
            self.tensors[qubit] = isometry.reshape(n_rows, behind, 2, -1).transpose(back)
            self.tensors[qubit + direction] = ahead.transpose(back)
        self._centre = target

    def _cut(self, matrices: Array) -> tuple[Array, Array]:
        """Each row keeps its own singular values; zeros pad it to the batch's bond."""
        isometry, values, rest = np.linalg.svd(matrices, full_matrices=False)
        tails = np.cumsum(values[:, ::-1] ** 2, axis=1)[:, ::-1]
        needed = (values > _ZERO) & (tails > self._truncation)
        smallest = np.where(needed, values, values[:, :1]).min(axis=1, keepdims=True)
        kept = values >= smallest * _TIE
        if (bond := kept.sum(axis=1).max()) > limits.BOND:
            raise InputError(
                "The circuit is too entangled for matrix product states: its bond dimension passes the "
                f"limit of {limits.BOND}. {WAYS_OUT}"
            )
        self.discarded += (values**2).sum(axis=1, where=~kept & (values > _ZERO))
        values = np.where(kept, values, 0)[:, :bond]
        values /= np.linalg.norm(values, axis=1, keepdims=True)
        return isometry[:, :, :bond], values[:, :, None] * rest[:, :bond]
