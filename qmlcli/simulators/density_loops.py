"""The loop that interprets a `density.Program`, for eight rows at a time."""

from qmlcli.simulators.lanes import LANES, cis, compiled, fma, helper, inlined, load_real, store
from qmlcli.support.arrays import Array


@helper
def _multiply_run(
    matrix: Array, factors: Array, columns: Array, scales: Array, first: int, stop: int, angles: Array
) -> None:
    """Each row's 4 × 4 matrix for a run on one qubit: a constant, then turns that each end with another."""
    for entry in range(16):
        store(matrix, entry, factors[first, entry])
    for step in range(first + 1, stop):
        turn = cis(load_real(angles, columns[step]) * scales[step])
        cos, sin = turn.real, turn.imag
        for column in range(4):
            i, z = load_real(matrix, column), load_real(matrix, 12 + column)
            x, y = load_real(matrix, 4 + column), load_real(matrix, 8 + column)
            x, y = cos * x - sin * y, sin * x + cos * y
            for row in range(0, 16, 4):
                total = i * factors[step, row] + x * factors[step, row + 1] + y * factors[step, row + 2]
                store(matrix, row + column, total + z * factors[step, row + 3])


@inlined
def _dot(matrix: Array, row: int, vector: tuple) -> Array:
    total = fma(load_real(matrix, row + 1), vector[1], load_real(matrix, row) * vector[0])
    return fma(load_real(matrix, row + 3), vector[3], fma(load_real(matrix, row + 2), vector[2], total))


@inlined
def _four(array: Array, first: int, stride: int) -> tuple:
    second, third = first + stride, first + 2 * stride
    return (
        load_real(array, first),
        load_real(array, second),
        load_real(array, third),
        load_real(array, third + stride),
    )


@helper
def _sweep(state: Array, work: Array, a: int, b: int, targets: Array, gains: Array) -> None:
    """One pass over the state: a matrix on each of the two qubits, then a scaled permutation of both."""
    on_a, on_b, between = work[0], work[1], work[2]
    pair = 3 * (a + b)
    base = 0
    while base < len(state):
        for j in range(4):
            vector = _four(state, base + j * b, a)
            for i in range(4):
                store(between, i + 4 * j, _dot(on_a, 4 * i, vector))
        for i in range(4):
            vector = _four(between, i, 4)
            for j in range(4):
                store(state, base + targets[i + 4 * j], _dot(on_b, 4 * j, vector) * gains[i + 4 * j])
        base = ((base | pair) + 1) & ~pair


@compiled
def evolve_rows(
    strides: Array,
    targets: Array,
    gains: Array,
    edges: Array,
    factors: Array,
    columns: Array,
    scales: Array,
    angles: Array,
    starts: Array,
    diagonal: Array,
    picks: Array,
    out: Array,
    first: int,
    stop: int,
    state: Array,
    work: Array,
    lane_angles: Array,
) -> None:
    """Fills out[first:stop]. Its row r is for angles[r // len(starts)] and starts[r % len(starts)]."""
    for block in range(first, stop, LANES):
        for index in range(len(state)):
            store(state, index, 0.0)
        n_lanes = LANES if block + LANES <= stop else stop - block
        for lane in range(n_lanes):
            row, start = (block + lane) // len(starts), (block + lane) % len(starts)
            for column in range(angles.shape[1]):
                lane_angles[column, lane] = angles[row, column]
            for index in range(len(diagonal)):
                state[diagonal[index], lane] = starts[start, index]
        for sweep in range(len(strides)):
            for side in range(2):
                run = 2 * sweep + side
                _multiply_run(work[side], factors, columns, scales, edges[run], edges[run + 1], lane_angles)
            _sweep(state, work, strides[sweep, 0], strides[sweep, 1], targets[sweep], gains[sweep])
        for index in range(len(picks)):
            for lane in range(n_lanes):
                out[block + lane, index] = state[picks[index], lane]
