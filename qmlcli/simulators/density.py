"""Density matrices for many rows at once, as real vectors of Pauli expectations.

Entry sum(p[q] * 4**q) of a vector is the trace of the operator with the Pauli word p (I, X, Y, Z as 0 to 3).
A channel is then a real matrix, and its transpose takes a measurement backwards in time. A device's two-qubit
gates are Cliffords, which only permute the entries.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from qmlcli.simulators import lanes, threads
from qmlcli.simulators.density_loops import evolve_rows
from qmlcli.support.arrays import Array

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_NOTHING = np.eye(4)


class Channel(NamedTuple):
    """Any channel on one qubit. On two, a Clifford with Pauli noise: one entry in each row and column."""

    qubits: tuple[int, ...]
    matrix: Array


class Turn(NamedTuple):
    """RZ by `scale` times a column of the angles."""

    qubit: int
    column: int
    scale: float


Step = Channel | Turn


def unitary_channel(unitary: Array) -> Array:
    n_qubits = len(unitary).bit_length() - 1
    words = np.array([reduce(np.kron, letters) for letters in product(_PAULIS, repeat=n_qubits)])
    return np.einsum("aij,bji->ab", words, unitary @ words @ unitary.conj().T).real / len(unitary)


def z_rotation(angle: float) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[1, 0, 0, 0], [0, cos, -sin, 0], [0, sin, cos, 0], [0, 0, 0, 1]])


def depolarising(chance: float, n_qubits: int) -> Array:
    return np.diag([1.0] + [1 - chance] * (4**n_qubits - 1))


def relaxation(population: float, coherence: float) -> Array:
    """Decay towards 0, given what survives of the excited population and of coherence."""
    matrix = np.diag([1.0, coherence, coherence, population])
    matrix[3, 0] = 1 - population
    return matrix


def backwards(steps: Sequence[Step]) -> list[Step]:
    """The steps that take a measurement from the end of `steps` to their beginning."""
    return [
        step._replace(scale=-step.scale) if isinstance(step, Turn) else step._replace(matrix=step.matrix.T)
        for step in reversed(steps)
    ]


def z_words(qubits: Iterable[int]) -> Array:
    """Where the words of I and Z on these qubits are. The first qubit changes fastest."""
    places = np.zeros(1, np.int64)
    for qubit in qubits:
        places = np.concatenate([places, places + 3 * 4**qubit])
    return places


def vector_size(n_qubits: int) -> int:
    return 4 ** max(n_qubits, 2)  # the loop takes qubits in pairs


def working_bytes(n_qubits: int) -> int:
    return 8 * vector_size(n_qubits) * (lanes.LANES * threads.thread_count() + 1)


class Program:
    """Steps as tables for the loop: one sweep for each two-qubit gate, with all that comes before it."""

    def __init__(self, n_qubits: int, steps: Iterable[Step]) -> None:
        self.size = vector_size(n_qubits)
        # A run is a constant, then any turns, each with the constant that follows it.
        no_run = [(0, 0.0, _NOTHING)]
        waiting = [no_run.copy() for _ in range(max(n_qubits, 2))]
        runs, pairs = [], []

        def sweep(pair: Channel) -> None:
            pairs.append(pair)
            for qubit in pair.qubits:
                runs.append(waiting[qubit])
                waiting[qubit] = no_run.copy()

        for step in steps:
            if isinstance(step, Turn):
                waiting[step.qubit].append((step.column, step.scale, _NOTHING))
            elif len(step.qubits) == 1:
                column, scale, constant = waiting[step.qubits[0]].pop()
                waiting[step.qubits[0]].append((column, scale, step.matrix @ constant))
            else:
                sweep(step)
        for qubit in range(0, len(waiting), 2):
            sweep(Channel((qubit, (qubit + 1) % len(waiting)), np.eye(16)))

        strides = 4 ** np.array([pair.qubits for pair in pairs])
        matrices = np.array([pair.matrix for pair in pairs])
        images = np.abs(matrices).argmax(axis=1)
        columns, scales, constants = zip(*(entry for run in runs for entry in run), strict=True)
        self._tables = (
            strides,
            images % 4 * strides[:, :1] + images // 4 * strides[:, 1:],
            matrices.sum(axis=1),
            np.cumsum([0, *map(len, runs)]),
            np.array(constants).reshape(-1, 16),
            np.array(columns),
            np.array(scales),
        )
        self.cost = len(pairs) * self.size  # of a row, in passes over one number

    def evolve(self, angles: Array, starts: Array, qubits: Iterable[int], picks: Array | None = None) -> Array:
        """The entries `picks` (or all) of the final vector, for each row of angles and then each start.

        A start is a diagonal operator, given by its entries at `z_words(qubits)`.
        """
        picks = np.arange(self.size) if picks is None else picks
        out = np.empty((len(angles) * len(starts), len(picks)))
        inputs = (np.ascontiguousarray(angles, float), np.ascontiguousarray(starts), z_words(qubits), picks)

        def work(first: int, stop: int) -> None:
            rows = first * lanes.LANES, min(stop * lanes.LANES, len(out))
            lane_angles = np.zeros((angles.shape[1], lanes.LANES))
            scratch = lanes.empty(self.size, lanes.LANES), lanes.empty(3, 16, lanes.LANES), lane_angles
            evolve_rows(*self._tables, *inputs, out, *rows, *scratch)

        threads.spread(work, lanes.blocks(len(out)), 8 * self.cost)
        return out
