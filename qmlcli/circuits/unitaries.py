"""A constant matrix as Pauli rotations, by the Shannon decomposition.

Qiskit's synthesis rounds nearly special matrices to special ones, which can move a state by 1e-5.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cossin, hadamard, schur

from qmlcli.circuits.circuit import Gate, rotation
from qmlcli.support.arrays import Array

_NEGLIGIBLE = 1e-15


def rotations_of(matrix: Array) -> Iterator[Gate]:
    """Gates on qubits 0, 1, ...; a rotation of no qubits is a global phase."""
    half = len(matrix) // 2
    if not half:
        yield rotation("", (), -2 * np.angle(matrix[0, 0]))
        return
    after, angles, before = cossin(matrix.astype(complex), half, half, separate=True)
    yield from _either(*before)
    yield from _multiplexed("Y", 2 * angles)
    yield from _either(*after)


def _either(if_zero: Array, if_one: Array) -> Iterator[Gate]:
    """One of two matrices on the lower qubits, as the top qubit says."""
    squares, basis = schur(if_zero @ if_one.conj().T, output="complex")
    angles = np.angle(np.diag(squares))
    yield from rotations_of(np.exp(0.5j * angles)[:, None] * basis.conj().T @ if_one)
    yield from _multiplexed("Z", -angles)
    yield from rotations_of(basis)


def _multiplexed(axis: str, angles: Array) -> Iterator[Gate]:
    """Turns the top qubit by `angles[c]` where the lower ones read c."""
    top = len(angles).bit_length() - 1
    for subset, angle in enumerate(hadamard(len(angles)) @ angles / len(angles)):
        if abs(angle) > _NEGLIGIBLE:
            controls = [qubit for qubit in range(top) if subset >> qubit & 1]
            yield rotation("Z" * len(controls) + axis, [*controls, top], angle)
