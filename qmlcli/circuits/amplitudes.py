"""Loading a row as amplitudes: directly for a simulator, and as a tree of RY and CX for a device."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np

from qmlcli.circuits.circuit import Circuit, Gate, Load, limited, rotation
from qmlcli.circuits.expressions import feature
from qmlcli.support.arrays import Array


def amplitudes(load: Load, rows: Array) -> Array:
    vectors = np.zeros((len(rows), 2 ** len(load.qubits)))
    vectors[:, : rows.shape[1]] = rows * load.scale
    if load.pad is not None:
        vectors[:, rows.shape[1]] = load.pad
    vectors /= np.abs(vectors).max(axis=1, keepdims=True)  # or the squares could overflow or vanish
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@lru_cache(maxsize=16)
def unrolled(circuit: Circuit) -> Circuit:
    """The circuit with gates in place of its loads. It takes the rows that `unrolled_rows` gives."""
    if not circuit.loads:
        return circuit
    trees = chain.from_iterable(_tree(load, circuit.n_features) for load in circuit.loads)
    n_features = circuit.n_features + 2 ** len(circuit.loads[0].qubits) - 1
    return replace(circuit, n_features=n_features, gates=limited(chain(trees, circuit.gates)), loads=())


def unrolled_rows(circuit: Circuit, rows: Array) -> Array:
    """Each row followed by the angles of its tree, which all copies share."""
    if not circuit.loads:
        return rows
    vectors = amplitudes(circuit.loads[0], rows)
    levels: list[Array] = []
    while vectors.shape[1] > 1:
        zero, one = vectors[:, 0::2], vectors[:, 1::2]
        levels.insert(0, _multiplexed(2 * np.arctan2(one, zero)))
        vectors = np.hypot(zero, one)
    return np.hstack([rows, *levels])


def _multiplexed(angles: Array) -> Array:
    """RY angles that, with CX between them in Gray order, turn by `angles[:, c]` where the controls read c."""
    n_rows, size = angles.shape
    for bit in range(size.bit_length() - 1):
        zero, one = np.moveaxis(angles.reshape(n_rows, -1, 2, 2**bit), 2, 0)
        angles = np.stack([zero + one, zero - one], axis=2).reshape(n_rows, size) / 2
    steps = np.arange(size)
    return angles[:, steps ^ (steps >> 1)]


def _tree(load: Load, first_feature: int) -> Iterator[Gate]:
    for level, target in enumerate(reversed(load.qubits)):
        controls = load.qubits[len(load.qubits) - level :]
        for step in range(2**level):
            yield rotation("Y", [target], feature(first_feature + 2**level - 1 + step))
            if level and load.entangle:
                flipped_bit = ((step + 1) & -(step + 1)).bit_length() - 1
                yield Gate("cx", (controls[min(flipped_bit, level - 1)], target))
