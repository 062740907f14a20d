import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlcli.circuits.encodings import build_encoding
from qmlcli.simulators.statevector import products
from qmlcli.simulators.statevector.engine import Engine, statevectors
from qmlcli.simulators.statevector.program import compile_circuit
from qmlcli.spec.circuits import ZZMap
from tests.strategies import (
    N_FEATURES,
    N_WEIGHTS,
    finite_differences,
    qiskit_expectations,
    qiskit_states,
    random_circuit,
    random_terms,
    seeds,
)


def check_against_qiskit(seed, n_qubits, n_rows, n_gates):
    rng = np.random.default_rng(seed)
    circuit, terms = random_circuit(rng, n_qubits, n_gates), random_terms(rng, n_qubits)
    rows, weights = rng.normal(size=(n_rows, N_FEATURES)) * 3, rng.normal(size=N_WEIGHTS)
    expected = qiskit_states(circuit, rows, weights)
    np.testing.assert_allclose(statevectors(circuit, rows, weights), [s.data for s in expected], atol=1e-10)

    engine, by_values = Engine(circuit, terms), rng.normal(size=(n_rows, len(terms)))
    values, pull_back = engine.run(weights, rows, gradient=True)
    np.testing.assert_allclose(values, qiskit_expectations(expected, terms), atol=1e-10)
    gradient = pull_back(by_values)
    numeric = finite_differences(lambda w: (engine.run(w, rows)[0] * by_values).sum(), weights)
    np.testing.assert_allclose(gradient, numeric, atol=1e-6)


@given(seeds, st.integers(1, 6), st.integers(1, 11), st.integers(0, 40))
def test_random_circuits_match_qiskit_and_finite_differences(seed, n_qubits, n_rows, n_gates):
    check_against_qiskit(seed, n_qubits, n_rows, n_gates)


@pytest.mark.parametrize("n_qubits", [7, 8, 9, 12, 13])
def test_states_that_span_several_caches(n_qubits):
    check_against_qiskit(n_qubits, n_qubits, n_rows=2, n_gates=120)


def test_a_repetition_of_the_zz_map_is_two_passes():
    assert len(compile_circuit(build_encoding(ZZMap(reps=3), 6)).passes) == 6


def test_large_angles_keep_their_precision():
    circuit, rows = build_encoding(ZZMap(), 2), np.array([[1234.5, -987.25]])
    expected = qiskit_states(circuit, rows, np.empty(0))[0].probabilities()
    np.testing.assert_allclose(np.abs(statevectors(circuit, rows)[0]) ** 2, expected, atol=1e-10)


@pytest.mark.parametrize(("n_left", "n_right"), [(1, 1), (3, 40), (40, 3), (37, 21), (45, None), (1, None)])
def test_every_kind_of_tile_gives_the_squared_inner_products(monkeypatch, n_left, n_right):
    for name, small in {"TILE_ROWS": 16, "_THIN_ROWS": 6, "_SLICE_VALUES": 200}.items():
        monkeypatch.setattr(products, name, small)
    left = np.random.default_rng(0).normal(size=(n_left, 128))
    right = left if n_right is None else np.random.default_rng(1).normal(size=(n_right, 128))
    out = np.zeros((n_left, len(right)))
    products.wide_products(left, right, out)
    first, second = (each[:, :64] + 1j * each[:, 64:] for each in (left, right))
    expected = abs(first.conj() @ second.T) ** 2
    np.testing.assert_allclose(out, np.triu(expected) if right is left else expected, atol=1e-9)
