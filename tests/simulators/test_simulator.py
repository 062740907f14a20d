"""The noiseless back end's shortcuts: factors, panels, light cones and the choice of method."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qmlcli
from qmlcli.backends import Workspace, make_backend
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import NO_WEIGHTS
from qmlcli.circuits.encodings import build_encoding
from qmlcli.simulators.statevector import expectations, overlaps, products
from qmlcli.simulators.statevector.engine import Engine, statevectors
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.spec.circuits import ZZMap
from qmlcli.support import checkpoints
from qmlcli.support.checkpoints import Checkpoint
from qmlcli.support.errors import InputError
from tests.strategies import N_FEATURES, N_WEIGHTS, finite_differences, random_circuit, random_terms, seeds


def plain_overlaps(circuit, weights, rows, others):
    return np.abs(statevectors(circuit, rows, weights) @ statevectors(circuit, others, weights).conj().T) ** 2


@given(seeds, st.integers(1, 10), st.integers(0, 60), st.integers(1, 70), st.sampled_from([0, 3e6, 1e9]))
def test_overlaps_in_any_factors_and_panels(seed, n_qubits, n_gates, n_rows, max_bytes):
    rng = np.random.default_rng(seed)
    circuit, weights = random_circuit(rng, n_qubits, n_gates), rng.normal(size=N_WEIGHTS)
    rows, others = rng.normal(size=(n_rows, N_FEATURES)), rng.normal(size=(19, N_FEATURES))
    among, between = (
        overlaps.overlaps(circuit, weights, rows, side, max_bytes, lambda _: Checkpoint(None, ""))
        for side in (None, others)
    )
    np.testing.assert_allclose(among, plain_overlaps(circuit, weights, rows, rows), atol=1e-12)
    np.testing.assert_allclose(between, plain_overlaps(circuit, weights, rows, others), atol=1e-12)
    assert (among == among.T).all()


def test_overlaps_across_tiles_and_slices(monkeypatch):
    monkeypatch.setattr(products, "TILE_ROWS", 16)
    monkeypatch.setattr(products, "_SLICE_VALUES", 800)
    rows, circuit = np.random.default_rng(0).random((45, 7)), build_encoding(ZZMap(), 7)
    expected = plain_overlaps(circuit, NO_WEIGHTS, rows, rows)
    np.testing.assert_allclose(qmlcli.QuantumKernel()(rows), expected, atol=1e-12)
    np.testing.assert_allclose(qmlcli.QuantumKernel()(rows, rows[:20]), expected[:, :20], atol=1e-12)


@given(seeds, st.integers(1, 12), st.sampled_from([0, 1e9]))
def test_expectations_by_cones_pieces_and_batches(seed, n_qubits, max_bytes):
    rng = np.random.default_rng(seed)
    circuit, terms = random_circuit(rng, n_qubits, 25), random_terms(rng, n_qubits, 4)
    rows, weights, batch = rng.normal(size=(60, N_FEATURES)), rng.normal(size=N_WEIGHTS), rng.permutation(60)[:37]
    by_values = rng.normal(size=(37, 4))
    values, pull_back = expectations.expectations(circuit, rows, terms, max_bytes)(weights, batch, True)
    expected, expected_pull_back = Engine(circuit, terms).run(weights, rows[batch], gradient=True)
    np.testing.assert_allclose(values, expected, atol=1e-12)
    np.testing.assert_allclose(pull_back(by_values), expected_pull_back(by_values), atol=1e-10)


@given(seeds, st.integers(1, 5))
def test_the_gradient_of_overlaps(seed, n_qubits):
    rng = np.random.default_rng(seed)
    circuit, rows, weights = random_circuit(rng, n_qubits), rng.normal(size=(5, N_FEATURES)), rng.normal(size=N_WEIGHTS)
    by_matrix = rng.normal(size=(5, 5))
    numeric = finite_differences(lambda w: (plain_overlaps(circuit, w, rows, rows) * by_matrix).sum(), weights)
    np.testing.assert_allclose(
        overlaps.overlaps_with_gradient(circuit, weights, rows)[1](by_matrix), numeric, atol=1e-6
    )


def test_the_z_map_on_150_qubits_matches_its_closed_form_in_relative_terms():
    rows = np.random.default_rng(1).uniform(0, 3, (6, 150))
    expected = np.prod(np.cos(rows[:, None] - rows) ** 2, axis=2)
    assert expected.min() < 1e-70
    for method in ("auto", "mps"):
        kernel = qmlcli.QuantumKernel({"kind": "z", "reps": 1}, {"method": method})
        np.testing.assert_allclose(kernel(rows), expected, rtol=1e-9)


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("shots", [None, 200])
@pytest.mark.parametrize("encoding", ["ising", {"kind": "zz", "entanglement": "circular"}, "amplitude"], ids=str)
def test_every_method_gives_the_same_kernel(encoding, shots, kernel):
    rows = np.random.default_rng(2).random((9, 6))
    by_vectors, by_chains = (
        qmlcli.QuantumKernel(encoding, {"method": method, "shots": shots}, kernel=kernel)(rows)
        for method in ("statevector", "mps")
    )
    np.testing.assert_allclose(by_chains, by_vectors, atol=1e-10)


@pytest.mark.parametrize(
    ("n_qubits", "entanglement", "method"),
    [(8, "full", "state vectors"), (60, "none", "60 independent groups"), (60, "linear", "matrix product states")],
)
def test_the_method_follows_the_structure(n_qubits, entanglement, method):
    demand = Demand(build_encoding(ZZMap(entanglement=entanglement), n_qubits), 100)
    assert method in make_backend(SimulatorSpec()).estimate([demand]).method


def test_forty_entangled_qubits_are_refused_with_the_ways_out():
    with pytest.raises(InputError, match=r"40 qubits.*needs .* [TP]B of memory.*pca.*amplitude.*linear"):
        qmlcli.QuantumKernel()(np.zeros((50, 40)))


def test_a_shallow_classifier_trains_on_a_hundred_qubits():
    rows = np.random.default_rng(3).uniform(0, 3, (60, 100))
    labels = rows[:, 0] > 1.5
    assert qmlcli.VQC("angle", {"reps": 2}, optimizer={"steps": 60}).fit(rows, labels).score(rows, labels) > 0.95


def test_a_broken_off_kernel_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    circuit, rows = build_encoding(ZZMap(), 13), np.random.default_rng(4).random((40, 13))
    spec, multiply, calls = SimulatorSpec(memory=262_000_000), products.wide_products, []

    def kernel(fail_at, folder):
        def counting(*arguments):
            calls.append(1)
            if len(calls) == fail_at:
                raise KeyboardInterrupt
            multiply(*arguments)

        calls.clear()
        monkeypatch.setattr(products, "wide_products", counting)
        return make_backend(spec, 0, Workspace(checkpoints=folder)).overlaps(circuit, NO_WEIGHTS, rows, None)

    unbroken, n_calls = kernel(None, None), len(calls)
    with pytest.raises(KeyboardInterrupt):
        kernel(n_calls - 1, tmp_path)
    assert (kernel(None, tmp_path) == unbroken).all()
    assert len(calls) < n_calls / 2
