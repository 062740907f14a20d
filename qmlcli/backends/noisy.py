"""The built-in simulator with a device's noise: batched density matrices, and kernels from O(N) of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from qmlcli.backends.contract import Pullback, Request, gate_angles, trainable_columns
from qmlcli.backends.cost import Demand
from qmlcli.backends.devices.channels import NoisyCircuit, noisy_circuit
from qmlcli.backends.devices.prepared import Prepared, require_finite
from qmlcli.backends.devices.readout import outcome_table
from qmlcli.backends.devices.simulated import SimulatedDevice, pieces, request_bytes
from qmlcli.backends.sampling import sample_fractions, sample_outcomes, shot_stream
from qmlcli.circuits.amplitudes import unrolled, unrolled_rows
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.terms import Terms, outcome
from qmlcli.simulators import density, lanes, threads
from qmlcli.spec import limits
from qmlcli.support.arrays import Array, coarse, digest
from qmlcli.support.errors import InputError

_PIECE_VALUES = 2**21
_PIECE_COST = 2**29  # a fraction of a second


class NoisySimulator(SimulatedDevice):
    ways_out = "Use `backend: aer` with shots, fewer features (preprocess.pca), or fewer rows."

    def method(self, prepared: Prepared) -> str:
        return "density matrices"

    def prepare(self, template: Circuit, terms: Terms) -> Prepared:
        _check_width(template.n_qubits, "")
        prepared = super().prepare(template, terms)
        _check_width(len(prepared.used), " after routing")
        return prepared

    def bytes_needed(self, prepared: Prepared, demand: Demand) -> float:
        if demand.terms is not None:
            return _working_bytes(prepared) + request_bytes(demand)
        matrices = 5 if demand.gradient else 2 if demand.others is None else 1
        return _pair_bytes(prepared, demand.rows, matrices * (demand.others or demand.rows))

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        return [self._measure(request) for request in requests]

    def overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None, draw: int = 0) -> Array:
        left = gate_angles(circuit, weights, rows)
        if others is not None:
            return self._pairs(circuit, left, gate_angles(circuit, weights, others), draw, triangle=False)
        matrix = self._pairs(circuit, left, left, draw, triangle=True)
        matrix += matrix.T
        np.fill_diagonal(matrix, 1)
        return matrix

    def overlaps_with_gradient(
        self, circuit: Circuit, weights: Array, rows: Array, draw: int = 0
    ) -> tuple[Array, Pullback]:
        tape = unrolled(circuit).tape
        nodes = tape.evaluate(unrolled_rows(circuit, rows), weights)
        angles = nodes[tape.outputs].T

        def pull_back(by_matrix: Array) -> Array:
            # The shifted matrices are measured only now, so that one at a time is in memory.
            by_pairs, by_nodes = (by_matrix + by_matrix.T) / 2, np.zeros_like(nodes)
            for column in trainable_columns(unrolled(circuit)):
                for sign in (1, -1):
                    moved = angles.copy()
                    moved[:, column] += sign * np.pi / 2
                    as_first = (by_pairs * self._pairs(circuit, moved, angles, draw, triangle=True)).sum(1)
                    as_second = (by_pairs * self._pairs(circuit, angles, moved, draw, triangle=True)).sum(0)
                    by_nodes[tape.outputs[column]] += sign * (as_first + as_second)
            return tape.pull_back(nodes, by_nodes, circuit.n_weights)

        return self.overlaps(circuit, weights, rows, None, draw), pull_back

    def _measure(self, request: Request) -> Array:
        template, angles, terms, _ = request
        prepared, shots = self.prepare(template, terms), self.spec.shots
        self.require_memory(prepared, _working_bytes(prepared))
        require_finite(angles)
        noisy, factors = noisy_circuit(prepared), self.factors(prepared, terms)
        effects = noisy.outcome_effects if shots else noisy.effects_of(factors)
        rng, worth = shot_stream(self.seed, request.key), outcome_table(factors).T
        values = np.empty((len(angles), len(terms)))
        for part in pieces("Simulating noise", len(angles), _rows_a_piece(noisy, 2**noisy.width)):
            exact = noisy.expect(angles[part], effects)
            values[part] = sample_outcomes(exact, shots, rng) @ worth / shots if shots else exact
        self.record(template, prepared, len(angles))
        return values

    def _pairs(self, circuit: Circuit, left: Array, right: Array, draw: int, triangle: bool) -> Array:
        """The chance of all zeros for left by right. Of a triangle, only what is above the diagonal."""
        template, terms = unrolled(circuit).overlap_template, (outcome(0, range(circuit.n_qubits)),)
        prepared, shots = self.prepare(template, terms), self.spec.shots
        self.require_memory(prepared, _pair_bytes(prepared, len(left), len(right)))
        require_finite(left, right)
        noisy, factors = noisy_circuit(prepared), self.factors(prepared, terms)
        key = digest(template.digest, coarse(left), coarse(right), triangle, draw)
        rng, misses_rng = shot_stream(self.seed, key), shot_stream(self.seed, digest(key, "misses"))

        states = np.empty((len(left), size := density.vector_size(noisy.width)))
        for part in pieces("Simulating noisy states", len(left), _rows_a_piece(noisy, size)):
            states[part] = noisy.states(left[part])
        effect = noisy.outcome_effects[:1] if shots else noisy.effects_of(factors)
        # Filled a column at a time, in an order that the size of the pieces does not change.
        matrix = np.zeros((len(right), len(left)))
        for part in pieces("Simulating noisy overlaps", len(right), _rows_a_piece(noisy, size + len(left))):
            counts = np.arange(len(right))[part] if triangle else np.full(len(right[part]), len(left))
            wanted = np.arange(counts[-1]) < counts[:, None]
            chances = (noisy.pulled_back(right[part], effect) @ states[: counts[-1]].T)[wanted]
            matrix[part, : counts[-1]][wanted] = sample_fractions(chances, shots, rng) if shots else chances
            if shots and "readout" in self.spec.mitigation:
                worth = outcome_table(factors)[0]
                columns = _outcome_chances(noisy, states, left, right[part], counts)
                for fractions, count, outcomes in zip(matrix[part], counts, columns, strict=True):
                    fractions[:count] = _mitigated(fractions[:count], outcomes, worth, shots, misses_rng)
        self.record(template, prepared, len(left) * (len(left) - 1) // 2 if triangle else matrix.size)
        return matrix.T


def _outcome_chances(noisy: NoisyCircuit, states: Array, left: Array, right: Array, counts: Array) -> Iterator[Array]:
    """For each of `right`, the first `count` rows by outcomes."""
    effects = noisy.outcome_effects
    if len(effects) * states.shape[1] > _PIECE_VALUES:
        # Past seven qubits, pulling back every outcome saves little over running each pair.
        for row, count in zip(right, counts, strict=True):
            yield noisy.expect(np.hstack([left[:count], np.tile(row, (count, 1))]), effects)
        return
    at_once = max(1, _PIECE_VALUES // (len(effects) * max(states.shape)))
    for first in range(0, len(right), at_once):
        wanted = counts[first : first + at_once]
        chances = states[: wanted[-1]] @ noisy.pulled_back(right[first : first + at_once], effects).T
        for column, count in zip(np.hsplit(chances, len(wanted)), wanted, strict=True):
            yield column[:count]


def _mitigated(hits: Array, chances: Array, worth: Array, shots: int, rng: np.random.Generator) -> Array:
    """Keeps the fractions that read all zeros, as a run without mitigation saw them, and draws the rest."""
    others = np.maximum(chances[:, 1:], 1e-12)
    misses = sample_outcomes(others, np.rint((1 - hits) * shots).astype(int), rng)
    return hits * worth[0] + misses @ worth[1:] / shots


def _check_width(n_qubits: int, when: str) -> None:
    if n_qubits > limits.NOISY_QUBITS:
        raise InputError(
            f"The circuit uses {n_qubits} qubits{when}, and the simulator takes {limits.NOISY_QUBITS} with "
            "noise. Use `backend: aer` with shots, or fewer features (preprocess.pca)."
        )


def _rows_a_piece(noisy: NoisyCircuit, values_a_row: int) -> int:
    full_load = lanes.LANES * threads.thread_count()
    cost = density.vector_size(noisy.width) * (noisy.prepared.two_qubit_gates + noisy.width)
    return full_load * max(1, min(_PIECE_VALUES // values_a_row, _PIECE_COST // cost) // full_load)


def _working_bytes(prepared: Prepared) -> float:
    return density.working_bytes(len(prepared.used)) + 16 * 4 ** len(prepared.measured) + 32 * _PIECE_VALUES


def _pair_bytes(prepared: Prepared, n_rows: int, n_columns: int) -> float:
    in_flight = min(lanes.LANES * threads.thread_count(), max(n_rows, n_columns))
    vectors = (n_rows + in_flight) * density.vector_size(len(prepared.used))
    return _working_bytes(prepared) + 8 * (vectors + n_rows * n_columns)
