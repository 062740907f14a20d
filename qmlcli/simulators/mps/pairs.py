"""Overlaps between matrix product states: one row against eight others at a time."""

import numpy as np

from qmlcli.simulators import lanes
from qmlcli.simulators.lanes import LANES, Complex, complex_of, fma, load, store
from qmlcli.simulators.mps.states import States
from qmlcli.simulators.threads import spread, thread_count
from qmlcli.support import progress
from qmlcli.support.arrays import Array
from qmlcli.support.checkpoints import Checkpoint

# The blocks of rows that meet each block of others while it is in the cache. Also the unit of a checkpoint.
_STRIP = 4
# Complex products between two returns to Python, where Ctrl-C is noticed: about a tenth of a second.
_PIECE = 1e9


def overlaps(states: States, others: States | None = None, checkpoint: Checkpoint | None = None) -> Array:
    """|<other|row>|² for rows by others, which must come from the same circuit."""
    columns = states if others is None else others
    matrix = np.empty((len(states), len(columns)))
    if not matrix.size:
        return matrix
    if columns.axes != states.axes or not np.array_equal(columns.groups, states.groups):
        raise ValueError("The two sets of states were prepared in different ways.")
    checkpoint = checkpoint or Checkpoint(None, "")
    height = _STRIP * LANES
    strips = [(start, min(start + height, len(states))) for start in range(0, len(states), height)]
    total = sum((stop - start) * stop for start, stop in strips) if others is None else matrix.size
    with progress.task("Overlaps", total) as advance:
        for start, stop in strips:
            if (strip := next(checkpoint.saved, None)) is None:
                strip = _strip(states, columns, start, stop, others is None, advance)
                checkpoint.append(strip)
            else:
                advance(strip.size)
            matrix[start:stop, : strip.shape[1]] = strip
            if others is None:
                matrix[:start, start:stop] = strip[:, :start].T
                below = np.tril(strip[:, start:], -1)
                matrix[start:stop, start:stop] = below + below.T + np.eye(stop - start)
    return matrix


def products_per_pair(groups: Array, widths: Array, other_widths: Array) -> float:
    """The complex multiplications in one overlap."""
    half_step = 2.0 * groups[:-1] * widths[:-1] * other_widths[1:]
    return float((half_step * (other_widths[:-1] + widths[1:])).sum())


def _strip(states: States, others: States, start: int, stop: int, triangle: bool, advance: progress.Advance) -> Array:
    n_columns = stop if triangle else len(others)
    first, height = start // LANES, lanes.blocks(stop - start)
    strip = np.zeros((height * LANES, lanes.blocks(n_columns) * LANES))
    bonds = np.stack([states.groups, states.widths, others.widths, states.offsets, others.offsets], axis=1)
    room = 2 * states.bond * others.bond
    # A tile is one block of rows by one block of others. They are numbered down the strip, then across.
    n_tiles = strip.size // LANES**2
    tile_cost = LANES * products_per_pair(states.groups, states.widths, others.widths)
    piece = thread_count() * max(1, int(_PIECE / LANES / tile_cost))
    for done in range(0, n_tiles, piece):

        def work(begin: int, end: int, done: int = done) -> None:
            scratch = lanes.empty(LANES + 1, room, 2, LANES)
            _tiles(
                states.data.ravel(),
                others.data.ravel(),
                bonds,
                first,
                done + begin,
                done + end,
                triangle,
                scratch,
                strip,
            )

        size = min(piece, n_tiles - done)
        spread(work, size, tile_cost)
        advance((stop - start) * n_columns * size / n_tiles)
    return strip[: stop - start, :n_columns]


@lanes.compiled
def _tiles(
    rows: Array,
    others: Array,
    bonds: Array,
    first: int,
    begin: int,
    end: int,
    triangle: bool,
    scratch: Array,
    strip: Array,
) -> None:
    """Sweeps along the qubits. For each of a block's rows, `scratch` holds E, the contraction so far."""
    height, room = strip.shape[0] // LANES, scratch.shape[1]
    for tile in range(begin, end):
        row_block, block = first + tile % height, tile // height
        if triangle and block > row_block:
            continue
        for lane in range(LANES):
            store(scratch, lane * room, complex_of(1.0, 0.0))
        for qubit in range(len(bonds) - 1):
            bra = row_block * bonds[-1, 3] + bonds[qubit, 3]
            ket = block * bonds[-1, 4] + bonds[qubit, 4]
            left = bonds[qubit, 0], bonds[qubit, 1], bonds[qubit, 2]
            right = bonds[qubit + 1, 0], bonds[qubit + 1, 1], bonds[qubit + 1, 2]
            # The same call each time: with the commonest sizes as constants, the compiler unrolls it.
            if left == (2, 2, 2) and right == (2, 2, 2):
                _absorb(rows, bra, others, ket, (2, 2, 2), (2, 2, 2), scratch)
            elif left == (2, 1, 1) and right == (2, 1, 1):
                _absorb(rows, bra, others, ket, (2, 1, 1), (2, 1, 1), scratch)
            else:
                _absorb(rows, bra, others, ket, left, right, scratch)
        for lane in range(LANES):
            overlap = load(scratch, lane * room)
            at = ((row_block - first) * LANES + lane) * (strip.shape[1] // LANES) + block
            store(strip, at, overlap.real * overlap.real + overlap.imag * overlap.imag)


@lanes.inlined
def _absorb(rows: Array, bra: int, others: Array, ket: int, left: tuple, right: tuple, scratch: Array) -> None:
    """E becomes the sum over s of A[s]† E B[s]. It is block diagonal, with a block for each group."""
    (groups, height, depth), (new_groups, new_height, width) = left, right
    room = scratch.shape[1]
    half = LANES * room  # where E B goes
    for lane in range(LANES):
        own = lane * room
        for group in range(groups):
            for i in range(0, height, 2):
                e0 = own + (group * height + i) * depth
                e1 = e0 + depth * (i + 1 < height)
                for j in range(0, 2 * width, 2):
                    t00 = t01 = t10 = t11 = complex_of(0.0, 0.0)
                    for k in range(depth):
                        at = ket + (group * depth + k) * 2 * width + j
                        a0, a1 = load(scratch, e0 + k), load(scratch, e1 + k)
                        b0, b1 = load(others, at), load(others, at + 1)
                        t00, t01 = fma(a0, b0, t00), fma(a0, b1, t01)
                        t10, t11 = fma(a1, b0, t10), fma(a1, b1, t11)
                    at = half + (group * height + i) * 2 * width + j
                    _store_square(scratch, at, 2 * width * (i + 1 < height), 1, t00, t01, t10, t11)
        for group in range(new_groups):
            for i in range(0, new_height, 2):
                down = i + 1 < new_height
                for j in range(0, width, 2):
                    across = j + 1 < width
                    t00 = t01 = t10 = t11 = complex_of(0.0, 0.0)
                    for k in range(group, 2 * groups * height, new_groups):
                        at = bra + k * new_height + i
                        a0, a1 = _conjugate(rows, at, lane), _conjugate(rows, at + down, lane)
                        at = half + k * width + j
                        b0, b1 = load(scratch, at), load(scratch, at + across)
                        t00, t01 = fma(a0, b0, t00), fma(a0, b1, t01)
                        t10, t11 = fma(a1, b0, t10), fma(a1, b1, t11)
                    at = own + (group * new_height + i) * width + j
                    _store_square(scratch, at, width * down, across, t00, t01, t10, t11)


@lanes.inlined
def _conjugate(rows: Array, at: int, lane: int) -> Complex:
    """One lane of a Complex, conjugated, in every lane."""
    first = np.uint64(2 * LANES * at + lane)
    return lanes.conj(complex_of(rows[first], rows[first + np.uint64(LANES)]))


@lanes.inlined
def _store_square(
    array: Array, at: int, down: int, across: int, t00: Complex, t01: Complex, t10: Complex, t11: Complex
) -> None:
    """Two by two values. At an odd edge the step is 0, and a value is written twice."""
    store(array, at, t00)
    store(array, at + across, t01)
    store(array, at + down, t10)
    store(array, at + down + across, t11)
