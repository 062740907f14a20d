"""Matrices of overlaps from N states, not N² circuits, in panels that fit the memory."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.structure import independent_parts
from qmlcli.simulators import lanes
from qmlcli.simulators.statevector import products
from qmlcli.simulators.statevector.engine import Engine, rough_seconds, state_bytes, work_bytes
from qmlcli.simulators.threads import spread
from qmlcli.support import progress
from qmlcli.support.arrays import Array
from qmlcli.support.checkpoints import Checkpoint

_FLOPS = 1e11
# Below this width a block of the matrix takes longer to save than to compute again.
_CHECKPOINT_QUBITS = 13
_STEP_SECONDS = 10.0
_LARGE_BYTES = 2**27


class _Factor(NamedTuple):
    """One wide independent part of a circuit, or all its narrow ones. Their matrices multiply."""

    parts: tuple[Circuit, ...]

    @property
    def n_qubits(self) -> int:
        return max(part.n_qubits for part in self.parts)

    @property
    def row_bytes(self) -> float:
        return sum(state_bytes(part.n_qubits) for part in self.parts)

    def fixed_bytes(self, n_left: int, n_right: int) -> float:
        if self.n_qubits <= products.NARROW_QUBITS:
            return 2 * self.row_bytes * n_right
        work = work_bytes(self.parts[0], max(n_left, n_right))
        return work + products.workspace_bytes(n_left, n_right, self.n_qubits)

    def panels(self, n_left: int, n_right: int, symmetric: bool, max_bytes: float) -> tuple[int, int]:
        """How many rows of each side to hold at once. If the left's are 0, the right's serve both sides."""
        room = (max_bytes - self.fixed_bytes(n_left, n_right)) / self.row_bytes
        for_time = int(max(products.TILE_ROWS, _STEP_SECONDS * _FLOPS / (self.row_bytes * n_right)))
        if symmetric and n_right <= min(room, for_time):
            return 0, n_right
        # Powers of two, so that a resumed run is likely to choose the same panels and find its checkpoint.
        left = min(n_left, products.TILE_ROWS, _power_of_two(room / 4))
        return left, n_right if n_right <= room - left else left * max(1, int(room / left) - 1)


def _power_of_two(at_most: float) -> int:
    return 1 << (int(max(at_most, lanes.LANES)).bit_length() - 1)


@lru_cache(maxsize=32)
def _factors(circuit: Circuit) -> list[_Factor]:
    parts = [circuit] if circuit.n_qubits <= 3 else [part.circuit for part in independent_parts(circuit)]
    narrow = tuple(part for part in parts if part.n_qubits <= products.NARROW_QUBITS)
    wide = [_Factor((part,)) for part in parts if part.n_qubits > products.NARROW_QUBITS]
    return [*wide, _Factor(narrow)] if narrow else wide


def describe(circuit: Circuit) -> str:
    n_parts = sum(len(factor.parts) for factor in _factors(circuit))
    return "state vectors" if n_parts == 1 else f"state vectors of {n_parts} independent groups of qubits"


def cost(circuit: Circuit, n_rows: int, n_others: int | None, max_bytes: float) -> tuple[float, float]:
    """Rough seconds, and the peak bytes with the matrix. These exceed `max_bytes` if nothing smaller will do."""
    n_right = n_others or n_rows
    matrix_bytes = 8.0 * n_rows * n_right * min(2, len(_factors(circuit)))
    seconds = peak = 0.0
    for factor in _factors(circuit):
        held = sum(factor.panels(n_rows, n_right, n_others is None, max_bytes - matrix_bytes))
        peak = max(peak, held * factor.row_bytes + factor.fixed_bytes(n_rows, n_right))
        seconds += n_rows * n_right * factor.row_bytes * (0.2 if n_others is None else 0.4) / _FLOPS
        seconds += sum(rough_seconds(part, n_rows + (n_others or 0)) for part in factor.parts)
    return seconds, matrix_bytes + peak


def overlaps(
    circuit: Circuit,
    weights: Array,
    rows: Array,
    others: Array | None,
    max_bytes: float,
    checkpoint: Callable[[object], Checkpoint],
) -> Array:
    factors = _factors(circuit)
    matrix = np.empty((len(rows), len(rows if others is None else others)))
    if matrix.nbytes > _LARGE_BYTES:  # the system hands out fresh pages faster to several threads than to one
        spread(lambda start, stop: matrix[start:stop].fill(0), len(matrix), matrix.shape[1])
    spare = np.zeros(matrix.shape) if len(factors) > 1 else matrix
    max_bytes -= matrix.nbytes * min(2, len(factors))
    for index, factor in enumerate(factors):
        panels = factor.panels(*matrix.shape, others is None, max_bytes)
        saved = checkpoint((index, panels)) if factor.n_qubits >= _CHECKPOINT_QUBITS else Checkpoint(None, "")
        _fill(spare if index else matrix, factor, weights, rows, others, panels, saved)
        if others is None:
            products.mirror(spare if index else matrix)
        if index:
            matrix *= spare
    return matrix


def _blocks(shape: tuple[int, ...], panels: tuple[int, int], symmetric: bool) -> Iterator[tuple[slice, slice]]:
    """For each panel of columns, the panels of rows that reach the upper triangle."""
    left, right = panels[0] or panels[1], panels[1]
    for column in range(0, shape[1], right):
        columns = slice(column, min(column + right, shape[1]))
        for row in range(0, columns.stop if symmetric else shape[0], left):
            yield slice(row, min(row + left, shape[0])), columns


def _fill(
    matrix: Array,
    factor: _Factor,
    weights: Array,
    rows: Array,
    others: Array | None,
    panels: tuple[int, int],
    checkpoint: Checkpoint,
) -> None:
    engines = [Engine(part) for part in factor.parts]
    edges = np.cumsum([0, *(2 << part.n_qubits for part in factor.parts)])
    left_panel, right_panel = (np.empty((n_rows, edges[-1])) for n_rows in panels)

    def states(of_rows: Array, panel: Array) -> Array:
        if len(engines) == 1:
            return engines[0].states(weights, of_rows, out=panel)
        return np.concatenate([each.states(weights, of_rows) for each in engines], axis=1, out=panel[: len(of_rows)])

    def multiply(left: Array, right: Array, out: Array) -> None:
        if factor.n_qubits > products.NARROW_QUBITS:
            products.wide_products(left, right, out)
        else:
            products.narrow_products(left, right, edges, out)

    blocks = list(_blocks(matrix.shape, panels, others is None))
    held = None
    with progress.task("Kernel matrix", len(blocks)) as advance:
        for block_rows, columns in blocks:
            # Among the rows alone, a block that crosses the diagonal starts at it.
            offset = block_rows.start - columns.start if others is None else -1
            block = matrix[block_rows, columns][:, max(offset, 0) :]
            if (saved := next(checkpoint.saved, None)) is not None:
                block[:] = saved
            else:
                if held != columns:
                    held, right = columns, states((rows if others is None else others)[columns], right_panel)
                if offset < 0:
                    multiply(states(rows[block_rows], left_panel), right, block)
                else:
                    left = right[offset : offset + len(block)]
                    multiply(left, left, block[:, : len(block)])
                    if block.shape[1] > len(block):
                        multiply(left, right[offset + len(block) :], block[:, len(block) :])
                checkpoint.append(block)
            advance()


def gradient_bytes(circuit: Circuit, n_rows: int) -> float:
    return work_bytes(circuit, n_rows, gradient=True) + 5 * n_rows * state_bytes(circuit.n_qubits) + 64 * n_rows**2


def overlaps_with_gradient(circuit: Circuit, weights: Array, rows: Array) -> tuple[Array, Callable[[Array], Array]]:
    """The matrix among the rows, and its pullback: one adjoint pass a row, whatever the number of pairs."""
    final = np.empty((len(rows), 2 << circuit.n_qubits))
    _, pull_back = Engine(circuit).run(weights, rows, final=final, gradient=True)
    a, b = np.hsplit(final, 2)
    real, mixed = final @ final.T, b @ a.T
    imaginary = mixed - mixed.T  # of <j|i>, at [i, j]

    def pull_back_matrix(by_matrix: Array) -> Array:
        both_ways = by_matrix + by_matrix.T
        costates = (both_ways * real) @ final
        turned_a, turned_b = np.hsplit((both_ways * imaginary) @ final, 2)
        costates[:, : a.shape[1]] -= turned_b
        costates[:, a.shape[1] :] += turned_a
        return pull_back(costates=costates)

    return real**2 + imaginary**2, pull_back_matrix
