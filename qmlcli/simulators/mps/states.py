"""The finished states of many rows, laid out for the compiled loop."""

from __future__ import annotations

import numpy as np

from qmlcli.simulators import lanes
from qmlcli.simulators.lanes import LANES
from qmlcli.simulators.mps.chain import Chain
from qmlcli.simulators.mps.plan import Plan
from qmlcli.support.arrays import Array

COMPLEX_BYTES = 16


class States:
    """`data` holds, for each block of `LANES` rows, every qubit's tensor (left, 2, right) as Complex lanes.

    Where a bond's top bit copies the qubit before it (`Plan.copied`), the bond is two `groups` of `widths`
    values, and that qubit's tensor holds only the half that is not zero. Entry i of `groups` and `widths`
    is for the bond on the left of qubit i.
    """

    def __init__(self, n_rows: int, axes: list[str], groups: Array, widths: Array) -> None:
        self.n_rows, self.axes, self.groups, self.widths = n_rows, axes, groups, widths
        self.offsets = np.concatenate([[0], np.cumsum(tensor_sizes(groups, widths))])
        self.data = lanes.empty(lanes.blocks(n_rows), self.offsets[-1], 2, LANES)
        self.discarded_weight = 0.0

    def __len__(self) -> int:
        return self.n_rows

    @property
    def bond(self) -> int:
        return int((self.groups * self.widths).max())

    def write(self, first_row: int, chain: Chain) -> None:
        """Stores the chain's rows, from the start of a block on, padded with zeros."""
        n_blocks = lanes.blocks(n_rows := chain.tensors[0].shape[-1])
        for qubit, tensor in enumerate(chain.tensors):
            if self.groups[qubit + 1] == 2:
                half = tensor.shape[2] // 2
                tensor = np.stack([tensor[:, 0, :half], tensor[:, 1, half:]], axis=1)
            target = self._view(qubit)[first_row // LANES :][:n_blocks]
            full = np.zeros((*target.shape[1:4], n_blocks * LANES), dtype=complex)
            full[: len(tensor), :, : tensor.shape[2], :n_rows] = tensor
            parts = full.view(float).reshape(*full.shape[:3], n_blocks, LANES, 2)
            target[...] = parts.transpose(3, 0, 1, 2, 5, 4)

    def read(self, qubit: int, blocks: slice) -> Array:
        """One qubit's whole tensors, as (rows, left, 2, right)."""
        tensors = np.ascontiguousarray(self._view(qubit)[blocks].transpose(0, 5, 1, 2, 3, 4)).view(complex)
        tensors = tensors.reshape(-1, *tensors.shape[2:5])
        if self.groups[qubit + 1] == 1:
            return tensors
        return (tensors[:, :, :, None] * np.eye(2)[:, :, None]).reshape(*tensors.shape[:3], -1)

    def widened(self, widths: Array, n_written: int) -> States:
        """A copy of the first rows, with room for larger bonds."""
        wider, blocks = States(self.n_rows, self.axes, self.groups, widths), lanes.blocks(n_written)
        wider.data[:blocks] = 0
        for qubit in range(len(self.axes)):
            old = self._view(qubit)[:blocks]
            wider._view(qubit)[:blocks, : old.shape[1], :, : old.shape[3]] = old
        return wider

    def _view(self, qubit: int) -> Array:
        part = self.data[:, self.offsets[qubit] : self.offsets[qubit + 1]]
        left = self.groups[qubit] * self.widths[qubit]
        return part.reshape(len(part), left, 2, self.widths[qubit + 1], 2, LANES)


def groups_of(layout: Plan, compressed: bool) -> Array:
    return np.ones(layout.n_qubits + 1, dtype=int) if compressed else 1 + np.array([False, *layout.copied])


def tensor_sizes(groups: Array, widths: Array) -> Array:
    return groups[:-1] * widths[:-1] * 2 * widths[1:]
