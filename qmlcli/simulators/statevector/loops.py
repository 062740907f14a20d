"""The two loops that interpret a program, block of rows by block. A block stays in cache throughout.

`angles`, `values` and their derivatives have a column for each row. Whole states come and go as rows of real
parts followed by imaginary parts. An array without rows stands for "none".
"""

from qmlcli.simulators.lanes import LANES, cis, compiled, complex_of, conj, helper, load, load_real, store
from qmlcli.simulators.statevector import passes
from qmlcli.simulators.statevector.program import (
    DIAGONAL,
    FIRST,
    FIXED_MASK,
    FIXED_VALUE,
    KIND,
    LOCAL,
    NODE,
    PERMUTATION,
    SECOND,
    START,
    STOP,
    TRAINABLE,
    X_MASK,
    Z_MASK,
)
from qmlcli.support.arrays import Array

# Between two states in the work array, so that equal indices fall in different cache sets.
GAP = 9
_TILE = 64


@helper
def _transpose(states: Array, state: int, rows: Array, chosen: Array, block: int, inwards: bool) -> None:
    size = rows.shape[1] >> 1
    n_lanes = min(LANES, len(chosen) - block * LANES)
    for tile in range((size + _TILE - 1) // _TILE):
        for lane in range(LANES):
            row = chosen[block * LANES + min(lane, n_lanes - 1)]
            for part in range(2):
                here, there = ((state + tile * _TILE) * 2 + part) * LANES + lane, part * size + tile * _TILE
                if inwards:
                    for index in range(min(size, _TILE)):
                        states[here + 2 * LANES * index] = rows[row, there + index]
                elif lane < n_lanes:
                    for index in range(min(size, _TILE)):
                        rows[row, there + index] = states[here + 2 * LANES * index]


@helper
def _fill_turns(entries: Array, angles: Array, block: int, turns: Array) -> None:
    for entry in range(len(entries)):
        if entries[entry, NODE] >= 0:
            angle = load_real(angles, entries[entry, NODE] * (angles.shape[1] // LANES) + block)
            store(turns, entry, cis(angle * 0.5))


@compiled
def forward(
    first_block: int,
    stop_block: int,
    n: int,
    program: Array,
    entries: Array,
    angles: Array,
    terms: Array,
    chosen: Array,
    initial: Array,
    final: Array,
    kept: Array,
    values: Array,
    states: Array,
    turns: Array,
    scratch: Array,
) -> None:
    """Evolves the `chosen` rows of `initial`, or |0...0>, and fills `values`, `final` and (for `backward`) `kept`."""
    size, n_blocks = 1 << n, angles.shape[1] // LANES
    for block in range(first_block, stop_block):
        state, spare = size + GAP, 2 * (size + GAP)
        _fill_turns(entries, angles, block, turns)
        if len(initial):
            _transpose(states, state, initial, chosen, block, inwards=True)
        for step in range(len(program)):
            kind, start, stop = program[step, KIND], program[step, START], program[step, STOP]
            if kind == LOCAL:
                qubits = passes.merge_rotations(entries, start, stop, turns, n, scratch)
                if step or len(initial):
                    passes.local(states, state, state, n, qubits, scratch)
                else:
                    passes.product_state(states, state, n, scratch)
            elif kind == DIAGONAL:
                passes.diagonal(states, state, n, entries, start, stop, turns, scratch)
            elif kind == PERMUTATION:
                passes.permute(states, state, spare, n, entries, start, FIRST)
                state, spare = spare, state
            else:
                for entry in range(start, stop):
                    x, z = entries[entry, FIRST], entries[entry, SECOND]
                    passes.pauli_rotation(states, state, n, x, z, load(turns, entry))

        for term in range(len(terms)):
            x, z, free = terms[term, X_MASK], terms[term, Z_MASK], terms[term, FIXED_MASK] ^ (size - 1)
            value = passes.matrix_element(states, state, state, x, z, free, terms[term, FIXED_VALUE])
            store(values, term * n_blocks + block, value.real)
        if len(final):
            _transpose(states, state, final, chosen, block, inwards=False)
        if len(kept):
            for index in range(size):
                store(kept, block * size + index, load(states, state + index))


@compiled
def backward(
    first_block: int,
    stop_block: int,
    n: int,
    program: Array,
    entries: Array,
    angles: Array,
    terms: Array,
    chosen: Array,
    costates: Array,
    kept: Array,
    by_values: Array,
    by_angles: Array,
    states: Array,
    turns: Array,
    scratch: Array,
    slopes: Array,
) -> None:
    """The adjoint method. A row's costate, d loss / d conj(state), is given or follows from `by_values`."""
    size, n_blocks = 1 << n, angles.shape[1] // LANES
    for block in range(first_block, stop_block):
        costate, state, spare = 0, size + GAP, 2 * (size + GAP)
        _fill_turns(entries, angles, block, turns)
        for index in range(size):
            store(states, state + index, load(kept, block * size + index))
            store(states, costate + index, complex_of(0.0, 0.0))
        if len(costates):
            _transpose(states, costate, costates, chosen, block, inwards=True)
        for term in range(len(terms)):
            x, z, free = terms[term, X_MASK], terms[term, Z_MASK], terms[term, FIXED_MASK] ^ (size - 1)
            factor = load_real(by_values, term * n_blocks + block)
            passes.add_term(states, costate, state, x, z, free, terms[term, FIXED_VALUE], factor)

        for step in range(len(program) - 1, -1, -1):
            kind, start, stop = program[step, KIND], program[step, START], program[step, STOP]
            if kind == PERMUTATION:
                passes.permute(states, state, spare, n, entries, start, SECOND)
                passes.permute(states, costate, state, n, entries, start, SECOND)
                state, costate, spare = spare, state, costate
                continue
            if kind == LOCAL:
                qubits = passes.merge_rotations(entries, start, stop, turns, n, scratch)
                passes.local(states, state, costate, n, qubits, scratch)
                passes.local_slopes(entries, start, stop, turns, scratch, slopes)
            elif kind == DIAGONAL:
                if program[step, TRAINABLE]:
                    passes.z_word_slopes(states, state, costate, spare, n)
                for entry in range(start, stop):
                    mask = 1 << entries[entry, FIRST] | 1 << entries[entry, SECOND]
                    store(slopes, entry, load_real(states, 2 * spare + mask))
                    store(turns, entry, conj(load(turns, entry)))
                passes.diagonal(states, state, n, entries, start, stop, turns, scratch)
                passes.diagonal(states, costate, n, entries, start, stop, turns, scratch)
            else:
                for entry in range(stop - 1, start - 1, -1):
                    x, z, back = entries[entry, FIRST], entries[entry, SECOND], conj(load(turns, entry))
                    store(slopes, entry, passes.matrix_element(states, costate, state, x, z, size - 1, 0).imag)
                    passes.pauli_rotation(states, state, n, x, z, back)
                    passes.pauli_rotation(states, costate, n, x, z, back)
            for entry in range(start, stop if program[step, TRAINABLE] else start):
                column = entries[entry, NODE] * n_blocks + block
                store(by_angles, column, load_real(by_angles, column) + load_real(slopes, entry))
