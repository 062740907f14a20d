"""The jobs that noise.py times. Aer gets one transpiled template, and all its rows in one call."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from benchmarks.noise import AER_PAIRS, N_ROWS
from qmlcli.backends import make_backend
from qmlcli.backends.contract import Backend, Request, gate_angles
from qmlcli.backends.devices.device import fake_device
from qmlcli.backends.devices.prepared import prepare
from qmlcli.backends.devices.readout import bit_factors, outcome_table
from qmlcli.circuits.ansatze import build_ansatz
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.terms import Term, Terms, outcome
from qmlcli.spec.backends import AerSpec, SimulatorSpec
from qmlcli.spec.circuits import EfficientSU2, ZZMap
from qmlcli.support.arrays import Array

DEVICE = "fake_manila"
ROWS = np.random.default_rng(0).uniform(0, 1, (N_ROWS, 5))


class PlainAer(Backend):
    """Aer with its own model of the device. It is given our transpiled circuit, so that the answers can agree."""

    def __init__(self, shots: int | None, settings: dict[str, Any]) -> None:
        super().__init__(AerSpec(noise=DEVICE, shots=shots))
        noise = NoiseModel.from_backend(FakeManilaV2())
        self.simulator = AerSimulator(method="density_matrix", noise_model=noise, seed_simulator=0, **settings)

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        [(template, angles, terms, _)], shots = requests, self.spec.shots
        prepared, circuit, table = _for_aer(template, terms, shots)
        binds = dict(zip(circuit.parameters, prepared.values(angles).T.tolist(), strict=True))
        results = self.simulator.run(circuit, parameter_binds=[binds], shots=shots or 1).result().results
        if not shots:
            return [np.array([each.data.probabilities for each in results]) @ table]
        keys = [hex(value) for value in range(len(table))]
        return [np.array([[each.data.counts.get(key, 0) for key in keys] for each in results]) @ table / shots]


@cache
def _for_aer(template: Circuit, terms: Terms, shots: int | None) -> tuple[Any, Any, Array]:
    prepared, factors = prepare(fake_device(DEVICE), template, terms), bit_factors(terms)
    if shots:
        return prepared, prepared.circuit, outcome_table(factors).T
    circuit = prepared.circuit.remove_final_measurements(inplace=False)
    circuit.save_probabilities(list(prepared.measured))
    return prepared, circuit, outcome_table(np.einsum("btr,nbr->nbt", prepared.confusion, factors)).T


def our_backend(kind: str, shots: int | None) -> Backend:
    return make_backend({"simulator": SimulatorSpec, "aer": AerSpec}[kind](noise=DEVICE, shots=shots))


def _zz(n_qubits: int) -> Circuit:
    return build_encoding(ZZMap(entanglement="linear"), n_qubits)


def whole_kernel(backend: Backend) -> Callable[[], Array]:
    def kernel() -> Array:
        fake_device.cache_clear()  # so we also pay for loading the device and transpiling, which Aer does not
        matrix = make_backend(backend.spec).overlaps(_zz(5), NO_WEIGHTS, ROWS, None)
        return matrix[np.triu_indices(len(ROWS), 1)]

    return kernel


def pair_by_pair(backend: Backend) -> Callable[[], Array]:
    circuit = _zz(5)
    angles = gate_angles(circuit, NO_WEIGHTS, ROWS)
    pairs = np.hstack([angles[side[:AER_PAIRS]] for side in np.triu_indices(len(ROWS), 1)])
    return lambda: backend.measure([Request(circuit.overlap_template, pairs, (outcome(0, range(5)),))])[0]


def training_step(backend: Backend) -> Callable[[], Array]:
    """Three expectations for 32 rows, and the gradient of their mean square by 32 weights."""
    circuit = _zz(4).then(build_ansatz(EfficientSU2(), 4, 4))
    evaluate = backend.expectations(circuit, ROWS[:32, :4], tuple(Term("Z", (qubit,)) for qubit in range(3)))
    weights = np.random.default_rng(1).uniform(-1, 1, circuit.n_weights)

    def step() -> Array:
        values, pull_back = evaluate(weights, gradient=True)
        return np.append(values, pull_back(2 * values / values.size))

    return step
