"""From rows to their states, a batch at a time."""

import math

import numpy as np

from qmlcli.circuits.circuit import Circuit
from qmlcli.simulators import lanes
from qmlcli.simulators.lanes import LANES
from qmlcli.simulators.mps.chain import Chain
from qmlcli.simulators.mps.compression import WAYS_OUT, CompressedChain
from qmlcli.simulators.mps.plan import plan
from qmlcli.simulators.mps.states import COMPLEX_BYTES, States, groups_of, tensor_sizes
from qmlcli.support import progress
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError
from qmlcli.support.memory import format_bytes

# The tensors and angles of one batch. Larger batches gain nothing, as they fall out of the cache.
BATCH_BYTES = 32_000_000


def prepare(
    circuit: Circuit, weights: Array, rows: Array, truncation: float | None = None, max_bytes: float = math.inf
) -> States:
    """The rows' states, for a circuit without loads. `truncation` is the weight that each cut may drop."""
    job = _Job(circuit, weights, truncation or 0.0, len(rows), max_bytes)
    if not len(rows):
        return States(0, ["Z"] * circuit.n_qubits, job.groups, np.ones_like(job.groups))
    # One row shows cheaply how large the states will be, and whether they fit.
    probe = job.evolved(rows[:1])
    states, discarded = States(len(rows), probe.axes, job.groups, job.fitting_widths(probe)), 0.0
    row_bytes = sum(tensor.nbytes for tensor in probe.tensors) + 16 * circuit.tape.size
    size = LANES * max(1, int(min(BATCH_BYTES, max_bytes / 8) / row_bytes / LANES))
    with progress.task("Preparing states", len(rows)) as advance:
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            chain = probe if len(rows) == 1 else job.evolved(batch)
            if ((widths := job.fitting_widths(chain, states.widths)) > states.widths).any():
                states = states.widened(widths, start)
            states.write(start, chain)
            if isinstance(chain, CompressedChain):
                discarded = max(discarded, float(chain.discarded.max()))
            advance(len(batch))
    states.discarded_weight = discarded
    return states


class _Job:
    def __init__(self, circuit: Circuit, weights: Array, truncation: float, n_rows: int, max_bytes: float) -> None:
        self._circuit, self._weights, self._truncation = circuit, weights, truncation
        self._n_rows, self._max_bytes = n_rows, max_bytes
        self._plan = plan(circuit)
        self._compressed = bool(truncation) or self._plan.needs_compression
        self.groups = groups_of(self._plan, self._compressed)

    def evolved(self, batch: Array) -> Chain:
        angles = self._circuit.tape.angles(batch, self._weights).T
        if not self._compressed:
            chain = Chain(self._plan.n_qubits, angles)
            for layer in self._plan.layers:
                chain.apply(layer)
            return chain
        chain, n_cuts = CompressedChain(self._plan.n_qubits, angles, self._truncation), 0
        for layer in self._plan.thin_layers:
            chain.apply(layer)
            # Often enough to stop a growing bond early, without a pass over the chain for each gate.
            n_cuts += sum(step.qubits[-1] - step.qubits[0] for step in layer.rotations)
            if 2 * n_cuts >= self._plan.n_qubits:
                n_cuts = 0
                self.fitting_widths(chain)
        return chain

    def fitting_widths(self, chain: Chain, at_least: Array | int = 1) -> Array:
        """The widths that the chain needs, unless all rows at those widths would not fit."""
        bonds = np.array([1, *(tensor.shape[2] for tensor in chain.tensors)])
        widths = np.maximum(bonds // self.groups, at_least)
        needed = COMPLEX_BYTES * LANES * lanes.blocks(self._n_rows) * int(tensor_sizes(self.groups, widths).sum())
        if needed > self._max_bytes:
            raise InputError(
                f"At bond dimension {bonds.max()}, the matrix product states of {self._n_rows:,} rows need "
                f"{format_bytes(needed)} of memory, and {format_bytes(self._max_bytes)} is left for them. "
                f"{WAYS_OUT}"
            )
        return widths
