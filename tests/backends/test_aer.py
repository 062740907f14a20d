import numpy as np
import pytest

from qmlcli.backends import aer, make_backend
from qmlcli.backends.contract import Request, Workspace
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, Gate, rotation
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.expressions import feature
from qmlcli.circuits.terms import Term, outcome
from qmlcli.spec.backends import AerSpec, SimulatorSpec
from qmlcli.spec.circuits import ZZMap
from qmlcli.support import checkpoints
from qmlcli.support.errors import InputError

RATES = {"one_qubit": 0.02, "two_qubit": 0.05, "readout": 0.03}


def zz(n_qubits, entanglement="linear"):
    return build_encoding(ZZMap(reps=1, entanglement=entanglement), n_qubits)


@pytest.mark.parametrize(
    ("n_qubits", "keys", "method"),
    [
        (4, {}, "statevector"),
        (4, {"noise": {"readout": 0.1}, "shots": 1000}, "statevector"),
        (4, {"noise": RATES}, "density_matrix"),
        (4, {"noise": RATES, "shots": 1000}, "density_matrix"),
        (14, {"noise": RATES, "shots": 1000}, "statevector"),
        (60, {"noise": "fake_fez", "shots": 1000}, "matrix_product_state"),
    ],
)
def test_the_method_is_chosen_in_advance(n_qubits, keys, method):
    assert make_backend(AerSpec(**keys)).estimate([Demand(zz(n_qubits), 3)]).method == method


@pytest.mark.parametrize(("entanglement", "shots"), [("full", 100), ("linear", None)])
def test_what_cannot_fit_is_refused(entanglement, shots):
    with pytest.raises(InputError, match="memory"):
        make_backend(AerSpec(shots=shots)).estimate([Demand(zz(44, entanglement), 3)])


@pytest.mark.parametrize("shots", [1000, 2200])
def test_shots_run_one_by_one_are_right_and_never_reused(shots, monkeypatch):
    monkeypatch.setattr(aer, "_DENSITY_QUBITS", 0)
    run, seeds = aer.AerSimulator.run, []

    def spy(*arguments, **options):
        job = run(*arguments, **options)
        seeds.extend(each.seed_simulator for each in job.result().results)
        return job

    monkeypatch.setattr(aer.AerSimulator, "run", spy)
    x = np.array([[0.1, 0.2], [0.3, 0.1], [0.2, 0.4]])
    matrix = make_backend(AerSpec(noise=RATES, shots=shots)).overlaps(zz(2), NO_WEIGHTS, x, None)
    expected = make_backend(SimulatorSpec(noise=RATES)).overlaps(zz(2), NO_WEIGHTS, x, None)
    assert matrix == pytest.approx(expected, abs=2.5 / shots**0.5)
    assert len(seeds) == 3
    assert np.diff(np.sort(seeds)).min() >= shots


def test_a_hundred_qubits_with_mitigation():
    copies = (Gate("cx", (qubit, qubit + 1)) for qubit in range(99))
    circuit = Circuit(100, 1, (rotation("X", [0], feature(0)), *copies))
    terms = (Term("Z", (99,)), outcome(2**100 - 1, range(100)))
    request = Request(circuit, np.array([[np.pi]]), terms)
    raw, mitigated = (
        make_backend(AerSpec(noise={"readout": 0.01}, shots=500, mitigation=m)).measure([request])[0][0]
        for m in ([], ["readout"])
    )
    assert raw == pytest.approx([-0.98, 0.99**100], abs=0.08)
    assert mitigated == pytest.approx([-1, 1], abs=0.25)


def test_an_interrupted_kernel_resumes_with_the_same_shots(tmp_path, monkeypatch):
    monkeypatch.setattr(aer, "_CALL_ROWS", 2)
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    run, calls = aer.AerSimulator.run, []

    def kernel(folder):
        backend = make_backend(AerSpec(noise=RATES, shots=100), 0, Workspace(checkpoints=folder))
        return backend.overlaps(zz(2), NO_WEIGHTS, np.linspace(0, 1, 10).reshape(5, 2), None)

    def stop_at_the_fourth(*arguments, **options):
        calls.append(options)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return run(*arguments, **options)

    unbroken = kernel(None)
    monkeypatch.setattr(aer.AerSimulator, "run", stop_at_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        kernel(tmp_path)
    assert np.array_equal(kernel(tmp_path), unbroken)
    assert len(calls) == 6


def test_scores_without_mitigation_need_no_second_run(monkeypatch):
    def kernel(seed=0, **keys):
        backend = make_backend(AerSpec(noise=RATES, shots=100, **keys), seed)
        return backend.overlaps(zz(2), NO_WEIGHTS, np.linspace(0, 1, 8).reshape(4, 2), None)

    raw = kernel()
    assert not np.array_equal(kernel(mitigation=["readout"]), raw)
    assert not np.array_equal(kernel(seed=1), raw)
    monkeypatch.setattr(aer.AerSimulator, "run", None)
    assert np.array_equal(kernel(), raw)
