"""Measuring a kernel matrix once for all the runs, folds and tuning candidates that need it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli.backends.contract import Backend, Expectations, Pullback, Request
from qmlcli.backends.cost import Cost, Demand
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.terms import Terms
from qmlcli.support.arrays import Array, digest
from qmlcli.support.files import pack_arrays, read_arrays, write_atomically

_MEMORY_BYTES = 2**26
_DISK_BYTES = 2**27
_WORTH_SAVING_SECONDS = 2.0


@dataclass
class MatrixStore:
    """Recent matrices in memory and, given a folder, the estimated and the slow ones on disk."""

    folder: Path | None = None
    _recent: dict[str, Array] = field(default_factory=dict)
    _protected: str = ""  # the latest training matrix, which stays whatever its size

    def find(self, key: str) -> Array | None:
        if key not in self._recent and self.folder:
            with suppress(Exception):  # missing or damaged: it is measured again
                self._recent[key] = read_arrays(self.folder / f"{key}.npz")["matrix"]
        return self._recent.get(key)

    def make_room(self, key: str, is_training: bool) -> None:
        self._protected = key if is_training else self._protected
        total = sum(matrix.nbytes for other, matrix in self._recent.items() if other != self._protected)
        for other in [other for other in self._recent if other != self._protected]:
            if total > _MEMORY_BYTES:
                total -= self._recent.pop(other).nbytes

    def keep(self, key: str, matrix: Array, on_disk: bool) -> None:
        if key == self._protected or matrix.nbytes <= _MEMORY_BYTES:
            self._recent[key] = matrix
        if on_disk and self.folder and matrix.nbytes <= _DISK_BYTES:
            write_atomically(self.folder / f"{key}.npz", pack_arrays({"matrix": matrix}))


class Reusing(Backend):
    """Another back end, whose matrices of overlaps are looked up before they are measured.

    `identity` stands for all that decides that back end's answers. If rows come from `pool`, the matrix among
    all of the pool is measured and they get a part of it, so that folds share it in whatever order they run.
    """

    def __init__(self, inner: Backend, identity: str, store: MatrixStore | None, pool: Array | None) -> None:
        super().__init__(inner.spec, inner.seed, inner.workspace, inner.usage)
        self.inner, self._identity, self._store, self._pool = inner, identity, store, pool
        self._places = {} if pool is None else {row.tobytes(): place for place, row in enumerate(pool)}
        self._counted: set[str] = set()

    def overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None, draw: int = 0) -> Array:
        if draw:  # a step of training, which never comes again
            return self.inner.overlaps(circuit, weights, rows, others, draw)
        if self._pool is not None:
            with suppress(KeyError):
                places = [[self._places[row.tobytes()] for row in side] for side in (rows, others) if side is not None]
                return self._matrix(circuit, weights, self._pool, None)[np.ix_(places[0], places[-1])]
        return self._matrix(circuit, weights, rows, others)

    def _matrix(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None) -> Array:
        if self._store is None:
            return self.inner.overlaps(circuit, weights, rows, others)
        key = digest(self._identity, circuit.digest, weights, rows, others)
        self._store.make_room(key, is_training=others is None)
        if (matrix := self._store.find(key)) is None:
            started = time.monotonic()
            matrix = self.inner.overlaps(circuit, weights, rows, others)
            is_slow = time.monotonic() - started > _WORTH_SAVING_SECONDS
            self._store.keep(key, matrix, on_disk=is_slow or not self.is_exact)
        elif key not in self._counted:
            self.usage.reused += Demand(circuit, len(rows), others=None if others is None else len(others)).circuits
        self._counted.add(key)
        return matrix

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        return self.inner.measure(requests)

    def expectations(self, circuit: Circuit, rows: Array, terms: Terms) -> Expectations:
        return self.inner.expectations(circuit, rows, terms)

    def self_overlaps(self, circuit: Circuit, weights: Array, rows: Array) -> Array:
        return self.inner.self_overlaps(circuit, weights, rows)

    def overlaps_with_gradient(
        self, circuit: Circuit, weights: Array, rows: Array, draw: int = 0
    ) -> tuple[Array, Pullback]:
        return self.inner.overlaps_with_gradient(circuit, weights, rows, draw)

    def estimate(self, demands: Sequence[Demand]) -> Cost:
        return self.inner.estimate(demands)

    def provenance(self) -> dict[str, Any]:
        return self.inner.provenance() | {"reused_circuits": self.usage.reused}
