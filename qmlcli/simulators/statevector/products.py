"""Squared inner products between two sets of states, each a row of real parts followed by imaginary parts."""

import math

import numpy as np

from qmlcli.simulators import lanes
from qmlcli.simulators.lanes import LANES, compiled, complex_of, fma, splat, store
from qmlcli.simulators.threads import spread
from qmlcli.support.arrays import Array

# Up to here, BLAS would spend longer writing its products than computing them.
NARROW_QUBITS = 6
TILE_ROWS = 1024
_THIN_ROWS = 128
_SLICE_VALUES = 2**21
_MIRROR_TILE = 32


def workspace_bytes(n_left: int, n_right: int, n_qubits: int) -> float:
    """The temporary arrays of `wide_products`."""
    left, right = min(n_left, TILE_ROWS), min(n_right, TILE_ROWS)
    return 8 * (4 * left * right + 2 * min(_SLICE_VALUES, max(left, right) * 2.0 ** min(n_qubits, 60)))


def wide_products(left: Array, right: Array, out: Array) -> None:
    """By BLAS, tile by tile. If `right is left`, entries below the diagonal are skipped."""
    scratch = _Scratch()
    for i in range(0, len(left), TILE_ROWS):
        for j in range(i if right is left else 0, len(right), TILE_ROWS):
            rows, columns = left[i : i + TILE_ROWS], right[j : j + TILE_ROWS]
            tile = out[i : i + TILE_ROWS, j : j + TILE_ROWS]
            if right is left and i == j:
                _symmetric_tile(rows, tile, scratch)
            elif len(columns) < min(len(rows), _THIN_ROWS):
                _thin_tile(columns, rows, tile.T, scratch)
            else:
                (_thin_tile if len(rows) < _THIN_ROWS else _tile)(rows, columns, tile, scratch)


class _Scratch(dict[str, Array]):
    """Arrays that serve tile after tile, since touching fresh memory costs a good part of a product."""

    def array(self, name: str, *shape: int) -> Array:
        if name not in self or len(self[name]) < math.prod(shape):
            self[name] = np.empty(math.prod(shape))
        return self[name][: math.prod(shape)].reshape(shape)

    def product(self, name: str, left: Array, right: Array, adding: bool) -> Array:
        """left @ right.T, perhaps added to what the name holds."""
        total = self.array(name, len(left), len(right))
        if adding:
            return np.add(total, np.matmul(left, right.T, out=self.array("term", *total.shape)), out=total)
        return np.matmul(left, right.T, out=total)


def _slices(states: Array, n_rows: int) -> list[tuple[Array, Array]]:
    """Real and imaginary parts, a stretch of amplitudes at a time, so that their sums take little memory."""
    real, imaginary = np.hsplit(states, 2)
    step = _SLICE_VALUES // n_rows
    return [(real[:, k : k + step], imaginary[:, k : k + step]) for k in range(0, real.shape[1], step)]


def _tile(left: Array, right: Array, out: Array, scratch: _Scratch) -> None:
    """With three real products in place of four."""
    n_rows = max(len(left), len(right))
    for index, ((a, b), (c, d)) in enumerate(zip(_slices(left, n_rows), _slices(right, n_rows), strict=True)):
        sums = (
            np.add(a, b, out=scratch.array("left", *a.shape)),
            np.subtract(c, d, out=scratch.array("right", *c.shape)),
        )
        factors = {"ac": (a, c), "bd": (b, d), "mixed": sums}
        ac, bd, mixed = (scratch.product(name, *pair, adding=index > 0) for name, pair in factors.items())
    spread(lambda start, stop: _combine(start, stop, ac, bd, mixed, out), len(out), out.shape[1])


@compiled
def _combine(start: int, stop: int, ac: Array, bd: Array, mixed: Array, out: Array) -> None:
    for i in range(start, stop):
        for j in range(out.shape[1]):
            real, imaginary = ac[i, j] + bd[i, j], mixed[i, j] - ac[i, j] + bd[i, j]
            out[i, j] = real * real + imaginary * imaginary


def _thin_tile(few: Array, many: Array, out: Array, scratch: _Scratch) -> None:
    """Reading the many takes longer than multiplying them, so each part of them is read only once."""
    n = len(few)
    for index, ((a, b), (c, d)) in enumerate(zip(_slices(few, 2 * n), _slices(many, 2 * n), strict=True)):
        both = np.concatenate([a, b], out=scratch.array("left", 2 * n, a.shape[1]))
        by_c, by_d = (scratch.product(name, both, each, adding=index > 0) for name, each in (("ac", c), ("bd", d)))
    np.add((by_c[:n] + by_d[n:]) ** 2, (by_c[n:] - by_d[:n]) ** 2, out=out)


def _symmetric_tile(states: Array, out: Array, scratch: _Scratch) -> None:
    for index, (a, b) in enumerate(_slices(states, len(states))):
        both = np.add(a, b, out=scratch.array("left", *a.shape))
        ab = scratch.product("ac", a, b, adding=index > 0)
        whole = scratch.product("bd", both, both, adding=index > 0)  # which NumPy does at half the cost
    _combine_symmetric(ab, whole, out)


@compiled
def _combine_symmetric(ab: Array, whole: Array, out: Array) -> None:
    for left in range(0, len(out), _MIRROR_TILE):
        for i in range(min(left + _MIRROR_TILE, len(out))):
            for j in range(max(left, i), min(left + _MIRROR_TILE, len(out))):
                real, imaginary = whole[i, j] - ab[i, j] - ab[j, i], ab[i, j] - ab[j, i]
                out[i, j] = real * real + imaginary * imaginary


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
