"""Qiskit Aer, which really runs each circuit that a device would get."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from qiskit.circuit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error, thermal_relaxation_error

from qmlcli.backends.contract import Request
from qmlcli.backends.cost import Demand
from qmlcli.backends.devices.counts import Counts
from qmlcli.backends.devices.device import GateNoise
from qmlcli.backends.devices.prepared import Prepared
from qmlcli.backends.devices.readout import bit_factors, outcome_table
from qmlcli.backends.devices.simulated import SimulatedDevice, pieces, request_bytes
from qmlcli.backends.sampling import shot_stream
from qmlcli.support.arrays import Array, digest
from qmlcli.support.checkpoints import Checkpoint
from qmlcli.support.errors import RunError

# Aer seeds row i with seed + 2113 i, and where it runs shots one by one, shot j with that + j.
_ROW_SEED_STEP = 2113
# The sizes of calls decide the seeds, and so must not depend on the machine.
_CALL_ROWS = 1024
_CALL_VALUES = 2**22
_CALL_COST = 2**33
_SMALL_STATE = 2**16
_DENSITY_QUBITS = 12
_STATEVECTOR_QUBITS = 20

# A mitigated run is scored again without mitigation. Its last raw values wait here, or Aer would run twice.
_unmitigated: dict[tuple[Any, ...], Array] = {}
_KEPT_REQUESTS = 8


class AerBackend(SimulatedDevice):
    ways_out = "Use fewer features (preprocess.pca), linear entanglement or fewer rows, and give shots."

    def method(self, prepared: Prepared) -> str:
        width, shots = len(prepared.used), self.spec.shots
        if _gate_noise(prepared) and (shots is None or (width <= _DENSITY_QUBITS and 2**width <= shots)):
            return "density_matrix"
        if shots and width > _STATEVECTOR_QUBITS and _mps_values(prepared) < 2**width:
            return "matrix_product_state"
        return "statevector"

    def bytes_needed(self, prepared: Prepared, demand: Demand) -> float:
        return self._working_bytes(prepared) + request_bytes(demand)

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        return [self._measure(request) for request in requests]

    def _measure(self, request: Request) -> Array:
        prepared = self.prepare(request.template, request.terms)
        factors = self.factors(prepared, request.terms)
        shots_key = (self.device, self.seed, self.spec.shots, request.key)
        if "readout" in self.spec.mitigation:
            both = np.concatenate([factors, bit_factors(request.terms)])
            values, _unmitigated[shots_key] = np.hsplit(self._run_all(request, prepared, both), 2)
            if len(_unmitigated) > _KEPT_REQUESTS:
                del _unmitigated[next(iter(_unmitigated))]
        elif shots_key in _unmitigated:
            values = _unmitigated.pop(shots_key)
        else:
            values = self._run_all(request, prepared, factors)
        self.record(request.template, prepared, len(values))
        return values

    def _run_all(self, request: Request, prepared: Prepared, factors: Array) -> Array:
        self.require_memory(prepared, self._working_bytes(prepared))
        bound, rng = prepared.values(request.angles), shot_stream(self.seed, request.key)
        checkpoint = Checkpoint(self.workspace.checkpoints, digest(request.key, self.seed, self.spec))
        values = np.empty((len(bound), len(factors)))
        for part in pieces("Running on Aer", len(bound), self._rows_a_call(prepared)):
            seed = int(rng.integers(2**62))
            if (piece := next(checkpoint.saved, None)) is None:
                piece = self._values(prepared, self._run(prepared, bound[part], seed), factors)
                checkpoint.append(piece)
            values[part] = piece
        return values

    def _values(self, prepared: Prepared, results: list[Any], factors: Array) -> Array:
        if self.spec.shots:
            return Counts.of_tallies([each.counts for each in results], len(prepared.measured)).values(factors)
        chances = np.array([each.probabilities for each in results])
        as_read = np.einsum("btr,nbr->nbt", prepared.confusion, factors)
        return np.hstack([chances @ outcome_table(term[None]).T for term in as_read])

    def _run(self, prepared: Prepared, bound: Array, seed: int) -> list[Any]:
        simulator, circuit = _set_up(prepared, self.method(prepared), self.spec.shots is not None)
        options = {"shots": self.spec.shots or 1, "seed_simulator": seed}
        if self._state_values(prepared) <= _SMALL_STATE:
            options["max_parallel_experiments"] = 0  # a circuit on each core, which changes no result
        if circuit.parameters:
            binds = dict(zip(circuit.parameters, bound.T.tolist(), strict=True))
            result = simulator.run(circuit, parameter_binds=[binds], **options).result()
        else:
            result = simulator.run([circuit] * len(bound), **options).result()
        if not result.success:
            raise RunError(f"Aer could not run the circuit: {result.status}")
        return [each.data for each in result.results]

    def _state_values(self, prepared: Prepared) -> float:
        method = self.method(prepared)
        if method == "matrix_product_state":
            return _mps_values(prepared)
        return 2 ** min(len(prepared.used) * (2 if method == "density_matrix" else 1), 1000)

    def _working_bytes(self, prepared: Prepared) -> float:
        # Aer keeps each shot's bits as text until it has counted them.
        return 32.0 * self._state_values(prepared) + 100 * max(self.spec.shots or 0, _CALL_VALUES // 4)

    def _rows_a_call(self, prepared: Prepared) -> int:
        shots = self.spec.shots
        one_by_one = self.method(prepared) != "density_matrix" and bool(_gate_noise(prepared))
        runs = shots if shots and one_by_one else 1
        if runs > _ROW_SEED_STEP:
            return 1
        cost = runs * self._state_values(prepared) * (len(prepared.gates) + 1)
        outcomes = min(shots or np.inf, 2 ** len(prepared.measured))
        return max(1, int(min(_CALL_ROWS, _CALL_VALUES // 16 // outcomes, _CALL_COST // cost)))


@lru_cache(maxsize=16)
def _gate_noise(prepared: Prepared) -> dict[tuple[str, tuple[int, ...]], GateNoise]:
    noises = {gate[:2]: prepared.device.gate_noise(*gate[:2]) for gate in prepared.gates}
    return {gate: noise for gate, noise in noises.items() if noise != GateNoise()}


@lru_cache(maxsize=16)
def _mps_values(prepared: Prepared) -> float:
    """At most: each two-qubit gate doubles the bonds that it spans."""
    width = len(prepared.used)
    doublings = np.zeros(width + 1)
    for gate in prepared.gates:
        places = [prepared.used[qubit] for qubit in gate.qubits]
        doublings[min(places) + 1 : max(places) + 1] += 1
    cuts = np.arange(width + 1)
    bonds = 2 ** np.minimum(doublings, np.minimum(cuts, width - cuts))
    return float(2 * bonds[:-1] @ bonds[1:])


@lru_cache(maxsize=16)
def _set_up(prepared: Prepared, method: str, sampled: bool) -> tuple[AerSimulator, QuantumCircuit]:
    """The circuit and its noise on only the qubits used: a whole large device costs Aer seconds a call."""
    used, model = prepared.used, NoiseModel()
    measured = [used[qubit] for qubit in prepared.measured]
    circuit = QuantumCircuit(len(used), len(measured))
    for name, qubits, angle in prepared.gates:
        getattr(circuit, name)(*([] if angle is None else [angle]), *(used[qubit] for qubit in qubits))
    for (name, qubits), noise in _gate_noise(prepared).items():
        model.add_quantum_error(_quantum_error(noise, len(qubits)), name, [used[qubit] for qubit in qubits])
    if sampled:
        circuit.measure(measured, range(len(measured)))
        for qubit, confusion in zip(measured, prepared.confusion, strict=True):
            model.add_readout_error(ReadoutError(confusion), [qubit])
    else:
        circuit.save_probabilities(measured)
    return AerSimulator(method=method, noise_model=model), circuit


def _quantum_error(noise: GateNoise, n_qubits: int) -> Any:
    error = depolarizing_error(noise.depolarising, n_qubits)
    if not noise.relaxations:
        return error
    relaxations = (thermal_relaxation_error(*each) for each in noise.relaxations)
    return error.compose(reduce(lambda first, second: first.expand(second), relaxations))
