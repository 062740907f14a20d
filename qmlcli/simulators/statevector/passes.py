"""The passes over one block of eight states, forwards and backwards.

States lie in one array, `states`, and are named by their offset in it. `turns[e]` is exp(i angle / 2) for the
program's entry e. A slope is Im <costate| P |state>, the loss's derivative by the angle of a rotation about P.
"""

from qmlcli.simulators.lanes import (
    Complex,
    Real,
    bit_count,
    complex_of,
    conj,
    fma,
    helper,
    inlined,
    load,
    load_real,
    lowest_bit,
    splat,
    store,
    times_i,
)
from qmlcli.simulators.statevector.program import FIRST, SECOND
from qmlcli.support.arrays import Array

CHUNK_QUBITS = 7  # a chunk of a state, with its costate or its phases, fits the first-level cache
LEVEL_QUBITS = 4  # the further qubits that each larger cache takes


def scratch_size(n_qubits: int) -> int:
    """In Complex values. Each pass lays out the scratch array as it needs."""
    return (2 << CHUNK_QUBITS) + (n_qubits + 4) ** 2


@inlined
def _turned(a: Complex, b: Complex, x: Complex, y: Complex) -> tuple[Complex, Complex]:
    """The SU(2) matrix whose first column is (a, b), applied to (x, y)."""
    return fma(-conj(b), y, a * x), fma(conj(a), y, b * x)


@inlined
def _with_zero_at(index: int, bit: int) -> int:
    return index + (index & -bit)


@inlined
def sign(bits: int) -> float:
    return 1.0 - 2.0 * (bit_count(bits) & 1)


@helper
def merge_rotations(entries: Array, start: int, stop: int, turns: Array, n_qubits: int, scratch: Array) -> int:
    """Leaves qubit q's matrix in scratch[4q] and [4q + 1], and zeros after it. Returns the qubits touched."""
    for index in range(4 * n_qubits):
        store(scratch, index, complex_of(1.0 if index & 3 == 0 else 0.0, 0.0))
    touched = 0
    for entry in range(start, stop):
        qubit, axis, turn = entries[entry, FIRST], entries[entry, SECOND], load(turns, entry)
        a = complex_of(turn.real, turn.imag * (-1.0 if axis == 2 else 0.0))
        b = complex_of(1.0 if axis == 1 else 0.0, -1.0 if axis == 0 else 0.0) * turn.imag
        a, b = _turned(a, b, load(scratch, 4 * qubit), load(scratch, 4 * qubit + 1))
        store(scratch, 4 * qubit, a)
        store(scratch, 4 * qubit + 1, b)
        touched |= 1 << qubit
    return touched


@helper
def product_state(states: Array, state: int, n_qubits: int, scratch: Array) -> None:
    """The merged rotations applied to |0...0>."""
    store(states, state, complex_of(1.0, 0.0))
    for qubit in range(n_qubits):
        zero, one = load(scratch, 4 * qubit), load(scratch, 4 * qubit + 1)
        for index in range(state, state + (1 << qubit)):
            amplitude = load(states, index)
            store(states, index, amplitude * zero)
            store(states, index + (1 << qubit), amplitude * one)


@helper
def _rotate(states: Array, first: int, size: int, qubits: int, scratch: Array) -> None:
    while qubits:
        low = qubits & -qubits
        high = (qubits ^ low) & -(qubits ^ low)
        qubits ^= low | high
        a, b = load(scratch, 4 * lowest_bit(low)), load(scratch, 4 * lowest_bit(low) + 1)
        if not high:
            for pair in range(size >> 1):
                i = first + _with_zero_at(pair, low)
                x, y = _turned(a, b, load(states, i), load(states, i + low))
                store(states, i, x)
                store(states, i + low, y)
            break
        # Two qubits at a time halve the traffic to memory.
        c, d = load(scratch, 4 * lowest_bit(high)), load(scratch, 4 * lowest_bit(high) + 1)
        for quad in range(size >> 2):
            i = first + _with_zero_at(_with_zero_at(quad, low), high)
            x0, y0 = _turned(a, b, load(states, i), load(states, i + low))
            x1, y1 = _turned(a, b, load(states, i + high), load(states, i + high + low))
            x0, x1 = _turned(c, d, x0, x1)
            y0, y1 = _turned(c, d, y0, y1)
            store(states, i, x0)
            store(states, i + low, y0)
            store(states, i + high, x1)
            store(states, i + high + low, y1)


@helper
def _unrotate(states: Array, first: int, to_costate: int, size: int, qubits: int, scratch: Array) -> None:
    """Undoes each qubit's matrix on both vectors, and adds its slopes about X, Y and Z to the scratch."""
    while qubits:
        bit = qubits & -qubits
        qubits ^= bit
        slot = 4 * lowest_bit(bit)
        a, b = conj(load(scratch, slot)), -load(scratch, slot + 1)
        raising = lowering = complex_of(0.0, 0.0)
        about_z = splat(0.0)
        for pair in range(size >> 1):
            i = first + _with_zero_at(pair, bit)
            x, y = load(states, i), load(states, i + bit)
            u, v = load(states, i + to_costate), load(states, i + to_costate + bit)
            raising, lowering = fma(conj(v), x, raising), fma(conj(u), y, lowering)
            about_z += fma(-conj(v), y, conj(u) * x).imag
            x, y = _turned(a, b, x, y)
            u, v = _turned(a, b, u, v)
            store(states, i, x)
            store(states, i + bit, y)
            store(states, i + to_costate, u)
            store(states, i + to_costate + bit, v)
        about_x_and_y = complex_of((raising + lowering).imag, (raising - lowering).real)
        store(scratch, slot + 2, load(scratch, slot + 2) + about_x_and_y)
        store(scratch, slot + 3, load(scratch, slot + 3) + about_z)


@helper
def local(states: Array, state: int, costate: int, n_qubits: int, qubits: int, scratch: Array) -> None:
    """Applies the merged rotations or, given a costate other than the state, undoes them.

    It works depth first, so that each stretch of the state gets all its gates while it is in a cache.
    """
    chunk_qubits = min(n_qubits, CHUNK_QUBITS + (costate == state))
    for chunk in range(1 << (n_qubits - chunk_qubits)):
        end, done, size = (chunk + 1) << chunk_qubits, 1, 1 << chunk_qubits
        while done < size and end & (size - 1) == 0:
            if costate == state:
                _rotate(states, state + end - size, size, qubits & (size - done), scratch)
            else:
                _unrotate(states, state + end - size, costate - state, size, qubits & (size - done), scratch)
            done, size = size, min(size << LEVEL_QUBITS, 1 << n_qubits)


@helper
def local_slopes(entries: Array, start: int, stop: int, turns: Array, scratch: Array, slopes: Array) -> None:
    """Walks each qubit's slopes back through its rotations, each of which turns them about its axis."""
    for entry in range(stop - 1, start - 1, -1):
        first, axis = 8 * entries[entry, FIRST] + 4, entries[entry, SECOND]
        store(slopes, entry, load_real(scratch, first + axis))
        u, v = first + (axis + 1) % 3, first + (axis + 2) % 3
        back = conj(load(turns, entry))
        plane = complex_of(load_real(scratch, u), load_real(scratch, v)) * back * back
        store(scratch, u, plane.real)
        store(scratch, v, plane.imag)


@helper
def _double(table: Array, first: int, bit: int, factor: Complex) -> None:
    for index in range(first, first + bit):
        store(table, index + bit, load(table, index) * factor)


@helper
def diagonal(
    states: Array, state: int, n: int, entries: Array, start: int, stop: int, turns: Array, scratch: Array
) -> None:
    """The phase of an index is that of 0, times a factor for each set bit and for each pair of set bits.

    So tables of phases are built by doubling, with no trigonometry for each amplitude.
    """
    low = min(n, CHUNK_QUBITS)
    mixed, factors = 1 << low, 2 << low  # scratch: phases of the low bits, of a chunk, and the factors
    one = at_zero = complex_of(1.0, 0.0)
    for index in range(n * n):
        store(scratch, factors + index, one)
    for entry in range(start, stop):
        q, r, turn = entries[entry, FIRST], entries[entry, SECOND], load(turns, entry)
        at_zero, flip = at_zero * conj(turn), turn * turn
        store(scratch, factors + q * n + q, load(scratch, factors + q * n + q) * flip)
        if q != r:
            store(scratch, factors + r * n + r, load(scratch, factors + r * n + r) * flip)
            store(scratch, factors + q * n + r, load(scratch, factors + q * n + r) * conj(flip * flip))

    store(scratch, 0, at_zero)
    for r in range(low):
        store(scratch, 1 << r, load(scratch, factors + r * n + r))
        for q in range(r):
            _double(scratch, 1 << r, 1 << q, load(scratch, factors + q * n + r))
        for index in range(1 << r):
            store(scratch, (1 << r) + index, load(scratch, (1 << r) + index) * load(scratch, index))

    for chunk in range(1 << (n - low)):
        high = chunk << low
        phase = one
        for q in range(low, n):
            if high >> q & 1:
                phase *= _product_over(high >> q << q, scratch, factors + q * n)
        store(scratch, mixed, phase)
        for q in range(low):
            _double(scratch, mixed, 1 << q, _product_over(high, scratch, factors + q * n))
        for index in range(1 << low):
            phase = load(scratch, index) * load(scratch, mixed + index)
            store(states, state + high + index, load(states, state + high + index) * phase)


@helper
def _product_over(bits: int, table: Array, first: int) -> Complex:
    product = complex_of(1.0, 0.0)
    while bits:
        product *= load(table, first + lowest_bit(bits))
        bits &= bits - 1
    return product


@helper
def z_word_slopes(states: Array, state: int, costate: int, spare: int, n_qubits: int) -> None:
    """Leaves the slope about each product of Z, by its mask, in the Reals of `spare`: a Walsh transform."""
    for index in range(1 << n_qubits):
        store(states, 2 * spare + index, (conj(load(states, costate + index)) * load(states, state + index)).imag)
    for qubit in range(n_qubits):
        for pair in range(1 << (n_qubits - 1)):
            i = 2 * spare + _with_zero_at(pair, 1 << qubit)
            x, y = load_real(states, i), load_real(states, i + (1 << qubit))
            store(states, i, x + y)
            store(states, i + (1 << qubit), x - y)


@helper
def permute(states: Array, source: int, target: int, n_qubits: int, entries: Array, start: int, steps: int) -> None:
    origin = 0
    store(states, target, load(states, source))
    for index in range(1, 1 << n_qubits):
        origin ^= entries[start + lowest_bit(index), steps]
        store(states, target + index, load(states, source + origin))


@helper
def y_phase(x: int, z: int) -> Complex:
    """A Pauli word maps |i> to y_phase(x, z) sign(i & z) |i ^ x>."""
    phase = complex_of(1.0, 0.0)
    for _ in range(bit_count(x & z)):
        phase = times_i(phase)
    return phase


@helper
def pauli_rotation(states: Array, state: int, n_qubits: int, x: int, z: int, turn: Complex) -> None:
    cosine, mixing = turn.real, -times_i(y_phase(x, z)) * turn.imag
    for pair in range(1 << (n_qubits - (x != 0))):
        i = _with_zero_at(pair, x & -x)
        a, b = load(states, state + i), load(states, state + (i ^ x))
        store(states, state + i, fma(mixing * sign((i ^ x) & z), b, a * cosine))
        store(states, state + (i ^ x), fma(mixing * sign(i & z), a, b * cosine))


@helper
def matrix_element(states: Array, bra: int, ket: int, x: int, z: int, free: int, fixed: int) -> Complex:
    """<bra| P |ket> over the indices that equal `fixed` outside the bits `free`."""
    total, subset = complex_of(0.0, 0.0), 0
    for _ in range(1 << bit_count(free)):
        i = subset | fixed
        total = fma(conj(load(states, bra + (i ^ x))) * load(states, ket + i), sign(i & z), total)
        subset = (subset - free) & free
    return total * y_phase(x, z)


@helper
def add_term(states: Array, target: int, ket: int, x: int, z: int, free: int, fixed: int, factor: Real) -> None:
    """target += factor P |ket>, over the same indices."""
    scale, subset = y_phase(x, z) * factor, 0
    for _ in range(1 << bit_count(free)):
        i = subset | fixed
        total = fma(scale * sign(i & z), load(states, ket + i), load(states, target + (i ^ x)))
        store(states, target + (i ^ x), total)
        subset = (subset - free) & free
