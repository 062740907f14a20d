"""One large kernel matrix, with its tiles spread over workers."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from qmlcli.backends import Backend, Workspace
from qmlcli.backends.simulator import Simulator
from qmlcli.circuits.circuit import Circuit
from qmlcli.runs.executors import Workers
from qmlcli.runs.sharing import Shared
from qmlcli.spec.backends import BackendSpec, SimulatorSpec
from qmlcli.support import progress
from qmlcli.support.arrays import Array, digest
from qmlcli.support.checkpoints import Checkpoint

# Each tile prepares its rows' states anew, so a small matrix is best left whole.
_FEWEST_ROWS, _MOST_ROWS, _TILES_A_SIDE = 128, 2048, 8


def _tile(spec: SimulatorSpec, circuit: Circuit, weights: Array, rows: Array, others: Array | None) -> Any:
    simulator = Simulator(spec)
    return (simulator.exact_overlaps(circuit, weights, rows, others), simulator.methods, simulator.discarded_weight)


@dataclass(eq=False, kw_only=True)
class TiledSimulator(Simulator):
    """The tiles depend on the matrix alone, and shots are drawn afterwards, so the workers change nothing."""

    workers: Workers

    def exact_overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None) -> Array:
        columns = rows if others is None else others
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, math.ceil(max(len(rows), len(columns)) / _TILES_A_SIDE)))
        if max(len(rows), len(columns)) <= size:
            return super().exact_overlaps(circuit, weights, rows, others)
        corners = product(range(0, len(rows), size), range(0, len(columns), size))
        tiles = [(slice(i, i + size), slice(j, j + size)) for i, j in corners if others is not None or i <= j]
        matrix = np.empty((len(rows), len(columns)))
        checkpoint = Checkpoint(self.workspace.checkpoints, digest(circuit.digest, weights, rows, others, "tiles"))
        saved = list(checkpoint.saved)
        results = self.workers.in_order(
            _tile,
            (
                (self.spec, circuit, weights, rows[i], None if others is None and i == j else columns[j])
                for i, j in tiles[len(saved) :]
            ),
        )
        with progress.task("Kernel tiles", len(tiles)) as advance:
            for i, j in tiles:
                if saved:
                    matrix[i, j] = saved.pop(0)
                else:
                    matrix[i, j], methods, discarded = next(results)
                    self.methods |= methods
                    self.discarded_weight = max(self.discarded_weight, discarded)
                    checkpoint.append(matrix[i, j])
                if others is None:
                    matrix[j, i] = matrix[i, j].T
                advance()
        return matrix


@dataclass(kw_only=True)
class TilingShared(Shared):
    workers: Workers

    def new_backend(self, spec: BackendSpec, seed: int, workspace: Workspace) -> Backend:
        if isinstance(spec, SimulatorSpec) and spec.noise is None:
            return TiledSimulator(spec, seed, workspace, workers=self.workers)
        return super().new_backend(spec, seed, workspace)
