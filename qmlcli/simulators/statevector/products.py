"""Squared inner products between two sets of states, each a row of real parts followed by imaginary parts."""

import numpy as np

from qmlcli.simulators import lanes
from qmlcli.simulators.lanes import LANES, compiled, complex_of, fma, splat, store
from qmlcli.simulators.threads import spread
from qmlcli.support.arrays import Array

# Up to here, BLAS would spend longer writing its products than computing them.
NARROW_QUBITS = 6
TILE_ROWS = 1024
_SLICE_VALUES = 2**21
_MIRROR_TILE = 32


def workspace_bytes(n_left: int, n_right: int, n_qubits: int) -> float:
    """The temporary arrays of `wide_products`."""
    left, right = min(n_left, TILE_ROWS), min(n_right, TILE_ROWS)
    return 8 * (4 * left * right + 2 * min(_SLICE_VALUES, max(left, right) * 2.0 ** min(n_qubits, 60)))


def wide_products(left: Array, right: Array, out: Array) -> None:
    """By BLAS, with three real products in place of four. If `right is left`, tiles below the diagonal are skipped."""
    for i in range(0, len(left), TILE_ROWS):
        for j in range(i if right is left else 0, len(right), TILE_ROWS):
            rows, columns = slice(i, i + TILE_ROWS), slice(j, j + TILE_ROWS)
            tile = _symmetric_tile(left[rows]) if right is left and i == j else _tile(left[rows], right[columns])
            real, imaginary = (np.square(part, out=part) for part in tile)
            np.add(real, imaginary, out=out[rows, columns])


def _slices(states: Array, n_rows: int) -> list[tuple[Array, Array]]:
    """Real and imaginary parts, a stretch of amplitudes at a time, so that their sums take little memory."""
    real, imaginary = np.hsplit(states, 2)
    step = _SLICE_VALUES // n_rows
    return [(real[:, k : k + step], imaginary[:, k : k + step]) for k in range(0, real.shape[1], step)]


def _accumulated(totals: list[Array], products: list[Array]) -> list[Array]:
    for product, total in zip(products, totals, strict=False):
        product += total
    return products


def _tile(left: Array, right: Array) -> tuple[Array, Array]:
    totals: list[Array] = []
    n_rows = max(len(left), len(right))
    for (a, b), (c, d) in zip(_slices(left, n_rows), _slices(right, n_rows), strict=True):
        totals = _accumulated(totals, [a @ c.T, b @ d.T, (a + b) @ (c - d).T])
    ac, bd, mixed = totals
    mixed -= ac
    mixed += bd
    ac += bd
    return ac, mixed


def _symmetric_tile(states: Array) -> tuple[Array, Array]:
    totals: list[Array] = []
    for a, b in _slices(states, len(states)):
        both = a + b
        totals = _accumulated(totals, [a @ b.T, both @ both.T])  # NumPy does the second at half the cost
    ab, real = totals
    ba = ab.T.copy()
    real -= ab
    real -= ba
    ab -= ba
    return real, ab


def narrow_products(left: Array, right: Array, edges: Array, out: Array) -> None:
    """For several small states a row, stored between `edges`: the product of their squared inner products.

    If `right is left`, entries below the diagonal are skipped.
    """
    by_lanes = lanes.padded(right).reshape(-1, LANES, right.shape[1]).transpose(0, 2, 1)
    packed = lanes.empty(*by_lanes.shape)
    packed[:] = by_lanes

    def work(start: int, stop: int) -> None:
        _narrow_products(start, stop, left, packed, edges, right is left, out, lanes.empty(len(packed) * LANES))

    spread(work, (len(left) + 1) // 2, packed.size / LANES)


@compiled
def _narrow_products(
    start: int, stop: int, left: Array, packed: Array, edges: Array, triangle: bool, out: Array, row: Array
) -> None:
    for turn in range(2 * start, min(2 * stop, len(left))):
        i = len(left) - 1 - turn // 2 if turn & 1 else turn // 2  # long and short rows alternate, for balance
        first = i // LANES if triangle else 0
        for block in range(first, len(packed)):
            product = splat(1.0)
            for part in range(len(edges) - 1):
                size = (edges[part + 1] - edges[part]) >> 1
                by_real = by_imaginary = complex_of(0.0, 0.0)
                for k in range(edges[part], edges[part] + size):
                    at = block * packed.shape[1] + k
                    other = complex_of(lanes.load_real(packed, at), lanes.load_real(packed, at + size))
                    by_real, by_imaginary = (
                        fma(other, left[i, k], by_real),
                        fma(other, left[i, k + size], by_imaginary),
                    )
                inner = by_real - lanes.times_i(by_imaginary)
                product *= inner.real * inner.real + inner.imag * inner.imag
            store(row, block, product)
        target = out[i, first * LANES :]
        for j in range(len(target)):
            target[j] = row[first * LANES + j]


def mirror(matrix: Array) -> None:
    """Copies the upper triangle onto the lower, and sets the diagonal to 1."""
    n_tiles = -(-len(matrix) // _MIRROR_TILE)
    spread(lambda start, stop: _mirror(start, stop, matrix), n_tiles, len(matrix) * _MIRROR_TILE / 8)


@compiled
def _mirror(start: int, stop: int, matrix: Array) -> None:
    n_tiles = -(-len(matrix) // _MIRROR_TILE)
    for turn in range(start, stop):
        top = (n_tiles - 1 - turn // 2 if turn & 1 else turn // 2) * _MIRROR_TILE
        for left in range(0, top + 1, _MIRROR_TILE):
            for i in range(top, min(top + _MIRROR_TILE, len(matrix))):
                for j in range(left, min(left + _MIRROR_TILE, i)):
                    matrix[i, j] = matrix[j, i]
                matrix[i, i] = 1.0
