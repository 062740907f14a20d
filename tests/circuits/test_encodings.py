import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import Statevector

from qmlcli import QuantumKernel
from qmlcli.circuits.amplitudes import unrolled, unrolled_rows
from qmlcli.circuits.ansatze import build_ansatz
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.export import to_qiskit
from qmlcli.circuits.structure import independent_parts, light_cone
from qmlcli.circuits.terms import Term
from qmlcli.models.arguments import Placement, parse
from qmlcli.simulators.statevector.engine import Engine, statevectors
from qmlcli.spec.circuits import CircuitCentric, EfficientSU2, RealAmplitudes
from qmlcli.support.errors import InputError
from tests.strategies import N_FEATURES, N_WEIGHTS, random_circuit, random_terms, seeds

PATTERNS = ["full", "linear", "reverse_linear", "circular", [[0, 2], [2, 1]]]


def encoded(encoding, n_features):
    return build_encoding(parse(Placement, {"encoding": encoding}).encoding, n_features)


def assert_like_qiskit(encoding, rows, reference):
    """`reference(row)` is a bound Qiskit circuit. Global phases must agree too."""
    expected = np.array([Statevector(reference(row)).data for row in rows])
    circuit = encoded(encoding, rows.shape[1])
    np.testing.assert_allclose(statevectors(circuit, rows, np.array(circuit.initial_weights)), expected, atol=1e-10)
    np.testing.assert_allclose(QuantumKernel(encoding)(rows), np.abs(expected @ expected.conj().T) ** 2, atol=1e-10)


def some_rows(n_features, n_rows=3):
    return np.random.default_rng(n_features).uniform(-3, 3, (n_rows, n_features))


@pytest.mark.parametrize("n", [2, 3, 7])
@pytest.mark.parametrize("kind", ["z", "zz", "pauli"])
def test_defaults_are_those_of_qiskit(kind, n):
    assert_like_qiskit(kind, some_rows(n), getattr(library, f"{kind}_feature_map")(n).assign_parameters)


@pytest.mark.parametrize("entanglement", PATTERNS, ids=str)
@pytest.mark.parametrize("reps", [1, 3])
def test_zz_with_any_pairs_and_bandwidth(entanglement, reps):
    pairs = entanglement if isinstance(entanglement, str) else {1: [(q,) for q in range(4)], 2: entanglement}
    reference = library.zz_feature_map(4, reps=reps, entanglement=pairs)
    encoding = {"kind": "zz", "reps": reps, "entanglement": entanglement, "bandwidth": 0.3}
    assert_like_qiskit(encoding, some_rows(4), lambda row: reference.assign_parameters(0.3 * row))


@pytest.mark.parametrize("entanglement", PATTERNS[:4])
@pytest.mark.parametrize("paulis", [["Y", "XY"], ["X", "ZXY"], ["Z", "YZ", "XIZ"]], ids=str)
def test_pauli_words(paulis, entanglement):
    reference = library.pauli_feature_map(4, paulis=paulis, entanglement=entanglement)
    encoding = {"kind": "pauli", "paulis": paulis, "entanglement": entanglement}
    assert_like_qiskit(encoding, some_rows(4), reference.assign_parameters)


def test_iqp():
    def reference(x):
        circuit = QuantumCircuit(3)
        for _ in range(2):
            circuit.h(range(3))
            for q in range(3):
                circuit.rz(x[q], q)
            for i, j in [(0, 1), (0, 2), (1, 2)]:
                circuit.rzz(x[i] * x[j], i, j)
        return circuit

    assert_like_qiskit({"kind": "iqp", "reps": 2}, some_rows(3), reference)


@pytest.mark.parametrize("axis", "xyz")
def test_angle(axis):
    def reference(x):
        circuit = QuantumCircuit(3)
        if axis == "z":
            circuit.h(range(3))
        for rep in range(2):
            if rep:
                circuit.cz([0, 1], [1, 2])
            for q in range(3):
                getattr(circuit, f"r{axis}")(x[q], q)
        return circuit

    encoding = {"kind": "angle", "rotation": axis, "reps": 2, "entanglement": "linear"}
    assert_like_qiskit(encoding, some_rows(3), reference)


def test_ising():
    def reference(x):
        circuit = QuantumCircuit(3)
        circuit.h(range(3))
        for _ in range(2):
            for q in range(3):
                circuit.rz(0.2 * x[q], q)
            for q in range(2):
                circuit.rxx(np.pi * 0.01 * (1 - x[q]) * (1 - x[q + 1]), q, q + 1)
        return circuit

    assert_like_qiskit("ising", some_rows(3), reference)


def test_covariant():
    def reference(x):
        circuit = QuantumCircuit(3)
        circuit.ry(0.7, range(3))
        circuit.cz(0, 2)
        for q in range(3):
            circuit.rz(-2 * x[2 * q + 1], q)
            circuit.rx(-2 * x[2 * q], q)
        return circuit

    assert_like_qiskit({"kind": "covariant", "entanglement": [[0, 2]], "initial": 0.7}, some_rows(6), reference)


def test_a_row_of_bits_is_that_basis_state():
    assert_like_qiskit("basis", np.array([[0.0, 1, 0, 0, 1]]), lambda row: Statevector.from_label("10010"))
    with pytest.raises(InputError, match=r"Row 1 .* 0\.5.*binarize"):
        QuantumKernel("basis")([[0, 1], [0.5, 1]])


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ([3, 4], [4, 3], 0.9216),
        ([3, 4], [-6, -8], 1),
        ([1, 2, 2], [2, 1, 2], 64 / 81),
        ([3e200, 4e200], [4e-200, 3e-200], 0.9216),
    ],
)
def test_amplitude_overlaps(first, second, overlap):
    assert QuantumKernel("amplitude")([first], [second])[0, 0] == pytest.approx(overlap, abs=1e-12)
    assert QuantumKernel({"kind": "amplitude", "copies": 2})([first], [second]) == pytest.approx(overlap**2)


def test_a_row_of_zeros_is_named():
    with pytest.raises(InputError, match=r"Row 2 .*all zeros"):
        QuantumKernel("amplitude")([[1, 0], [0, 1], [0, 0]])


@given(seeds, st.integers(1, 17))
def test_the_amplitude_tree_prepares_the_normalised_row(seed, n_features):
    rows = np.random.default_rng(seed).normal(size=(1, n_features))
    circuit = encoded("amplitude", n_features)
    expected = np.pad(rows[0], (0, 2**circuit.n_qubits - n_features)) / np.linalg.norm(rows)
    bound = to_qiskit(unrolled(circuit)).assign_parameters(unrolled_rows(circuit, rows)[0, n_features:])
    np.testing.assert_allclose(Statevector(bound).data, expected, atol=1e-12)
    np.testing.assert_allclose(statevectors(circuit, rows)[0], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("section", "reference"), [(RealAmplitudes, library.real_amplitudes), (EfficientSU2, library.efficient_su2)]
)
@pytest.mark.parametrize("entanglement", PATTERNS[:4])
def test_ansatze_match_qiskit(section, reference, entanglement):
    circuit = build_ansatz(section(reps=2, entanglement=entanglement), 4, 1)
    weights = some_rows(circuit.n_weights)[0]
    expected = Statevector(reference(4, reps=2, entanglement=entanglement).assign_parameters(weights))
    np.testing.assert_allclose(statevectors(circuit, np.zeros((1, 1)), weights)[0], expected.data, atol=1e-10)


def test_circuit_centric_has_general_and_controlled_general_gates():
    circuit = build_ansatz(CircuitCentric(reps=1), 2, 1)
    weights = some_rows(circuit.n_weights)[0]
    reference, angles = QuantumCircuit(2), iter(weights)
    for layer in range(2):
        for axis in "zyz" * layer:
            getattr(reference, f"cr{axis}")(next(angles), 0, 1)
        for axis, qubit in [(axis, qubit) for axis in "zyz" for qubit in range(2)]:
            getattr(reference, f"r{axis}")(next(angles), qubit)
    np.testing.assert_allclose(statevectors(circuit, np.zeros((1, 1)), weights)[0], Statevector(reference), atol=1e-10)


@given(seeds, st.integers(2, 7), st.integers(0, 25))
def test_a_light_cone_keeps_the_expectation(seed, n_qubits, n_gates):
    rng = np.random.default_rng(seed)
    circuit, terms = random_circuit(rng, n_qubits, n_gates), random_terms(rng, n_qubits, 1)
    rows, weights = rng.normal(size=(2, N_FEATURES)), rng.normal(size=N_WEIGHTS)
    cone = light_cone(circuit, terms)
    narrowed = Engine(cone.circuit, (cone.renumbered(terms[0]),))
    np.testing.assert_allclose(narrowed.run(weights, rows)[0], Engine(circuit, terms).run(weights, rows)[0], atol=1e-12)


def test_structure_is_found_from_the_gates():
    paired = encoded({"kind": "zz", "entanglement": [[0, 3], [3, 4]]}, 5)
    assert [part.qubits for part in independent_parts(paired)] == [(0, 3, 4), (1,), (2,)]
    chain = encoded({"kind": "zz", "entanglement": "linear"}, 100).then(build_ansatz(EfficientSU2(reps=2), 100, 100))
    assert light_cone(chain, [Term("Z", (0,))]).circuit.n_qubits <= 5
