"""The noisy simulator and our Aer back end, against Aer's own model of a whole device."""

import json
from functools import cache, reduce

import numpy as np
import pytest
from hypothesis import given, settings
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import fake_provider

from qmlcli.backends import make_backend, noisy
from qmlcli.backends.contract import Backend, Request, gate_angles
from qmlcli.backends.cost import Demand
from qmlcli.backends.devices.calibration import Calibration
from qmlcli.backends.devices.device import calibrated_device
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, Gate, rotation
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.expressions import feature
from qmlcli.circuits.terms import Term, outcome
from qmlcli.spec.backends import AerSpec, SimulatorSpec
from qmlcli.spec.circuits import ZZMap
from qmlcli.support import progress
from qmlcli.support.errors import InputError, RunError
from tests.strategies import N_FEATURES, N_WEIGHTS, random_circuit, random_terms, seeds

FAKES = {
    "fake_nairobi": ("FakeNairobiV2", "cx"),
    "fake_peekskill": ("FakePeekskill", "ecr"),
    "fake_prague": ("FakePrague", "cz"),
}


def simulator(noise, seed=0, **keys):
    return make_backend(SimulatorSpec(noise=noise, **keys), seed)


def zz(n_qubits, entanglement="linear"):
    return build_encoding(ZZMap(reps=1, entanglement=entanglement), n_qubits)


def rows(n_rows, n_features):
    return np.random.default_rng(n_rows).uniform(0, 0.6, (n_rows, n_features))


@cache
def whole_device(name):
    backend = getattr(fake_provider, FAKES[name][0])()
    return backend.target, AerSimulator(method="density_matrix", noise_model=NoiseModel.from_backend(backend))


def aer_outcomes(name, prepared, angles):
    """Uses nothing of ours but the transpiled circuit."""
    target, aer = whole_device(name)
    circuit = prepared.circuit.copy_empty_like()
    sources = {}
    for each in prepared.circuit.data:
        if each.name == "measure":
            sources[circuit.find_bit(each.clbits[0]).index] = circuit.find_bit(each.qubits[0]).index
        else:
            circuit.append(each)
    qubits = [sources[bit] for bit in sorted(sources)]
    circuit.save_probabilities(qubits)
    bound = [circuit.assign_parameters({p: row[p.index] for p in circuit.parameters}) for row in angles]
    chances = [each.data.probabilities for each in aer.run(bound, shots=1).result().results]
    errors = [target["measure"][qubit,].error for qubit in reversed(qubits)]
    return chances @ reduce(np.kron, [np.array([[1 - e, e], [e, 1 - e]]) for e in errors])


@pytest.mark.parametrize("kind", [SimulatorSpec, AerSpec])
@pytest.mark.parametrize("name", FAKES)
def test_probabilities_equal_aers_with_routing_and_readout_error(name, kind):
    backend, circuit = make_backend(kind(noise=name)), zz(4, "full")
    left, right = (gate_angles(circuit, NO_WEIGHTS, rows(n, 4)) for n in (2, 3))
    angles = np.array([[*a, *b] for a in left for b in right])
    outcomes = tuple(outcome(value, range(4)) for value in range(16))
    prepared = backend.prepare(circuit.overlap_template, outcomes)
    assert prepared.circuit.count_ops()[FAKES[name][1]] > 24  # what it would need without routing

    expected = aer_outcomes(name, prepared, angles)
    [values] = backend.measure([Request(circuit.overlap_template, angles, outcomes)])
    assert values == pytest.approx(expected, abs=1e-7)
    matrix = backend.overlaps(circuit, NO_WEIGHTS, rows(2, 4), rows(3, 4))
    assert matrix.ravel() == pytest.approx(expected[:, 0], abs=1e-7)


@settings(max_examples=12)
@given(seeds)
def test_random_circuits_agree_with_aer_and_by_both_routes(seed):
    rng = np.random.default_rng(seed)
    n_qubits, name = int(rng.integers(1, 6)), str(rng.choice(list(FAKES)))
    circuit, terms = random_circuit(rng, n_qubits, 14), random_terms(rng, n_qubits)
    x, weights = rng.normal(size=(3, N_FEATURES)), rng.normal(size=N_WEIGHTS)
    ours, aer = simulator(name), make_backend(AerSpec(noise=name))
    values = [each.expectations(circuit, x, terms)(weights)[0] for each in (ours, aer)]
    assert values[0] == pytest.approx(values[1], abs=1e-7)
    by_pairs = Backend.overlaps(ours, circuit, weights, x, x[:2])
    assert ours.overlaps(circuit, weights, x, x[:2]) == pytest.approx(by_pairs, abs=1e-12)


@given(seeds)
def test_routing_keeps_each_bit(seed):
    """On a line without errors, whichever qubits are measured and wherever they end."""
    rng = np.random.default_rng(seed)
    circuit, terms = random_circuit(rng, 5, 20), random_terms(rng, 5)
    x, weights = rng.normal(size=(2, N_FEATURES)), rng.normal(size=N_WEIGHTS)
    routed = simulator("fake_manila")
    routed.device = flawless("fake_manila")
    exact = make_backend(SimulatorSpec()).expectations(circuit, x, terms)(weights)[0]
    assert routed.expectations(circuit, x, terms)(weights)[0] == pytest.approx(exact, abs=1e-6)


@cache
def flawless(name):
    plain = Calibration.of_fake(name).model_dump()
    for gate in plain["gates"]:
        gate.update(error=0, seconds=0)
    for qubit in plain["qubits"]:
        qubit.update(misread=(0, 0))
    return calibrated_device(Calibration(**plain))


@pytest.mark.parametrize("kind", [SimulatorSpec, AerSpec])
def test_rates_mean_what_they_say(kind):
    backend = make_backend(kind(noise={"one_qubit": 0.1, "two_qubit": 0.2, "readout": 0.05}))
    flip_both = Circuit(2, 0, (rotation("X", [0], np.pi), Gate("cx", (0, 1))))
    [values] = backend.measure([Request(flip_both, np.empty((1, 0)), (Term("Z", (1,)), Term("ZZ", (0, 1))))])
    assert values[0] == pytest.approx([-0.9 * 0.8 * 0.9, 0.8 * 0.9**2])


@pytest.mark.parametrize("kind", [SimulatorSpec, AerSpec])
@pytest.mark.parametrize("shots", [None, 20_000])
def test_lopsided_readout_and_its_mitigation(kind, shots, tmp_path):
    plain = flawless("fake_manila").calibration.model_dump()
    for qubit in plain["qubits"]:
        qubit.update(misread=(0.02, 0.2))
    (path := tmp_path / "calibration.json").write_text(json.dumps(plain))
    raw, mitigated = (
        make_backend(kind(noise={"calibration": path}, shots=shots, mitigation=m)) for m in ([], ["readout"])
    )
    request = Request(Circuit(1, 1, (rotation("Y", [0], feature(0)),)), np.array([[0], [np.pi]]), (outcome(1, [0]),))
    near = {"abs": 0.02 if shots else 1e-9}
    assert raw.measure([request])[0][:, 0] == pytest.approx([0.02, 0.8], **near)
    assert mitigated.measure([request])[0][:, 0] == pytest.approx([0, 1], **near)
    exact = make_backend(SimulatorSpec()).overlaps(zz(3), NO_WEIGHTS, rows(4, 3), None)
    assert mitigated.overlaps(zz(3), NO_WEIGHTS, rows(4, 3), None) == pytest.approx(exact, **near)


@pytest.mark.parametrize("kind", [SimulatorSpec, AerSpec])
def test_mitigation_corrects_the_same_shots(kind):
    raw, mitigated = (
        make_backend(kind(noise={"readout": 0.1}, shots=100, mitigation=m)).overlaps(
            zz(1), NO_WEIGHTS, rows(6, 1) * 2, rows(5, 1)
        )
        for m in ([], ["readout"])
    )
    assert mitigated == pytest.approx((raw - 0.1) / 0.8)


@pytest.mark.parametrize("keys", [{}, {"shots": 100}, {"shots": 100, "mitigation": ["readout"]}])
def test_the_size_of_pieces_changes_nothing(keys, monkeypatch):
    def results():
        backend, x = simulator("fake_manila", **keys), rows(70, 3)
        matrices = [backend.overlaps(zz(3), NO_WEIGHTS, x, others) for others in (None, x[:41])]
        return np.hstack([*matrices, backend.self_overlaps(zz(3), NO_WEIGHTS, x)[:, None]])

    whole, reported = results(), []
    monkeypatch.setattr(noisy, "_PIECE_VALUES", 1)
    monkeypatch.setattr(noisy.threads, "thread_count", lambda: 1)
    with progress.listening(lambda *task: reported.append(task) or progress._unheard(*task)):
        assert results() == pytest.approx(whole, abs=1e-12)
    assert ("Simulating noisy overlaps", 41) in reported


def test_a_kernel_takes_one_simulation_for_each_row_and_column(monkeypatch):
    evolve, simulated = noisy.density.Program.evolve, []
    monkeypatch.setattr(noisy.density.Program, "evolve", lambda *a: simulated.append(len(out := evolve(*a))) or out)
    backend = simulator("fake_manila", shots=100)
    backend.overlaps(zz(3), NO_WEIGHTS, rows(50, 3), None)
    assert (sum(simulated), backend.usage.circuits) == (100, 1225)


def test_the_plan_describes_the_transpiled_circuit():
    backend = simulator("fake_manila", shots=10)
    cost = backend.estimate([Demand(zz(3), 5)])
    assert (cost.circuits, cost.shots, cost.two_qubit_gates) == (10, 100, 8)
    assert "fake_manila" in cost.device
    backend.overlaps(zz(3), NO_WEIGHTS, rows(5, 3), None)
    [template] = json.loads(json.dumps(backend.provenance()))["templates"]
    assert (template["depth"], template["method"], len(template["qubits"])) == (cost.depth, cost.method, 3)


@pytest.mark.parametrize(
    ("keys", "demand", "message"),
    [
        ({"noise": "fake_fez"}, Demand(zz(13), 5), "13 qubits.*`backend: aer`"),
        ({"noise": {}, "memory": "1 GB"}, Demand(zz(10), 500), "memory.*`backend: aer`"),
        ({"noise": "fake_manila"}, Demand(zz(6), 5), "6 qubits.*fake_manila.*has 5"),
        ({"noise": {"readout": 0.5}, "mitigation": ["readout"]}, Demand(zz(2), 5), "cannot be mitigated"),
    ],
)
def test_refusals(keys, demand, message):
    with pytest.raises(InputError, match=message):
        simulator(**keys).estimate([demand])


@pytest.mark.parametrize("kind", [SimulatorSpec, AerSpec])
def test_angles_must_be_finite(kind):
    with pytest.raises(RunError, match="finite"):
        make_backend(kind(noise={})).overlaps(zz(2), NO_WEIGHTS, np.array([[0, 1], [np.nan, 0]]), None)
