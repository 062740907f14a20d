import contextlib
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from qiskit.circuit.library import zz_feature_map
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector

from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, Gate, rotation
from qmlcli.circuits.custom import custom_encoding
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.export import to_qiskit
from qmlcli.circuits.expressions import feature
from qmlcli.circuits.terms import Term
from qmlcli.simulators import mps
from qmlcli.simulators.mps import pairs, preparation
from qmlcli.spec import limits
from qmlcli.spec.circuits import EncodingSpec
from qmlcli.support import checkpoints, progress
from qmlcli.support.errors import InputError


def encoding(n_features, kind, **keys):
    return build_encoding(TypeAdapter(EncodingSpec).validate_python({"kind": kind, **keys}), n_features)


def sample(n_rows, n_features, seed=0):
    return np.random.default_rng(seed).uniform(0, 2, (n_rows, n_features))


def vectors(circuit, rows, weights=NO_WEIGHTS):
    qc = to_qiskit(circuit)

    def state(row):
        values = {p: (row if p.vector.name == "x" else weights)[p.index] for p in qc.parameters}
        return Statevector(qc.assign_parameters(values))

    return [state(row) for row in rows]


def fidelities(left, right):
    return np.abs(np.array([a.data for a in left]).conj() @ np.array([b.data for b in right]).T) ** 2


def expectation(state, term):
    return state.expectation_value(Operator.from_label(term.letters[::-1]), list(term.qubits)).real


def one_qubit_terms(n_qubits):
    return tuple(Term(letter, (qubit,)) for qubit in range(n_qubits) for letter in "XYZ")


def schmidt_rank(state):
    cuts = range(1, state.num_qubits)
    return max((np.linalg.matrix_rank(state.data.reshape(-1, 2**cut), tol=1e-9) for cut in cuts), default=1)


def assert_matches_qiskit(circuit, n_rows=3, **options):
    n, weights = circuit.n_qubits, sample(1, circuit.n_weights, 2)[0]
    rows, others = sample(n_rows, circuit.n_features), sample(2, circuit.n_features, 1)
    states, other_states = (mps.prepare(circuit, weights, each, **options) for each in (rows, others))
    exact, other_exact = (vectors(circuit, each, weights) for each in (rows, others))
    np.testing.assert_allclose(mps.overlaps(states), fidelities(exact, exact), rtol=0, atol=1e-11)
    np.testing.assert_allclose(mps.overlaps(states, other_states), fidelities(exact, other_exact), rtol=0, atol=1e-11)
    terms = (*one_qubit_terms(n), Term(("Y0X1Z" * n)[:n], tuple(range(n))))
    terms += (Term("XY", (n - 1, 0)), Term("1Z", (0, 1)), Term("1X", (0, 1))) if n > 1 else ()
    expected = [[expectation(state, term) for term in terms] for state in exact]
    np.testing.assert_allclose(mps.expectations(states, terms), expected, rtol=0, atol=1e-11)
    assert schmidt_rank(exact[0]) <= mps.bond_bound(circuit)


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "z"},
        {"kind": "angle", "reps": 3, "entanglement": "circular"},
        {"kind": "zz", "reps": 1, "entanglement": "linear"},
        {"kind": "zz", "reps": 3, "entanglement": "linear", "trainable": ["scales", "layer"]},
        {"kind": "zz", "entanglement": "circular"},
        {"kind": "zz", "entanglement": "full"},
        {"kind": "iqp", "reps": 2, "entanglement": [[0, 2], [1, 3], [2, 4], [5, 3], [3, 4]]},
        {"kind": "iqp", "entanglement": [[qubit, 7] for qubit in range(7)]},
        {"kind": "pauli", "paulis": ["Y", "XY", "ZIYXZ"], "reps": 1, "entanglement": "linear"},
        {"kind": "ising", "coupling": 0.7},
        {"kind": "covariant"},
    ],
    ids=str,
)
def test_encodings_match_qiskit(keys):
    assert_matches_qiskit(encoding(8, **keys))


@st.composite
def circuits(draw):
    n = draw(st.integers(1, 7))
    # Few letters make long commuting layers likely.
    letters = draw(st.sampled_from(["Z", "X", "ZZZX", "XYZ"]))
    gates = [rotation("Y", [qubit], feature(qubit % 3)) for qubit in range(n)]
    for _ in range(draw(st.integers(0, 12))):
        qubits = tuple(draw(st.permutations(range(n)))[: draw(st.sampled_from([1, 1, 2, 2, 2, 3, 5]))])
        word = "".join(draw(st.sampled_from(letters)) for _ in qubits)
        choices = [rotation(word, qubits, feature(draw(st.integers(0, 2)))), rotation(word, qubits, 0.8)]
        choices += [Gate(name, qubits) for name in {1: ["h"], 2: ["cx", "cz"]}.get(len(qubits), [])]
        gates.append(draw(st.sampled_from(choices)))
    return Circuit(n, 3, tuple(gates))


@settings(max_examples=100)
@given(circuits(), st.sampled_from([None, None, 1e-30]))
def test_random_circuits_match_qiskit(circuit, truncation):
    assert_matches_qiskit(circuit, truncation=truncation)


def test_a_custom_circuit_matches_qiskit():
    layer = zz_feature_map(5, 1)
    qc = layer.compose(random_circuit(5, 3, seed=4)).compose(layer)
    rows = sample(3, 5)
    exact = [Statevector(qc.assign_parameters(row)) for row in rows]
    states = mps.prepare(custom_encoding(qc, 5, None), NO_WEIGHTS, rows)
    np.testing.assert_allclose(mps.overlaps(states), fidelities(exact, exact), rtol=0, atol=1e-11)


def test_rows_in_many_batches_strips_and_pieces(monkeypatch):
    monkeypatch.setattr(preparation, "BATCH_BYTES", 1)
    monkeypatch.setattr(pairs, "_PIECE", 1)
    assert_matches_qiskit(encoding(3, "ising", coupling=0.7), n_rows=75)


def test_later_rows_may_need_larger_bonds(monkeypatch):
    monkeypatch.setattr(preparation, "BATCH_BYTES", 1)
    circuit, rows = encoding(6, "iqp", reps=2), sample(19, 6)
    rows[:9, 2:] = 0
    exact = vectors(circuit, rows)
    narrow, states = (mps.prepare(circuit, NO_WEIGHTS, each) for each in (rows[:9], rows))
    assert (narrow.bond, states.bond) == (2, 8)
    np.testing.assert_allclose(mps.overlaps(narrow, states), fidelities(exact[:9], exact), rtol=0, atol=1e-11)


def test_no_rows():
    none, some = (mps.prepare(encoding(3, "ising"), NO_WEIGHTS, sample(n, 3)) for n in (0, 2))
    assert [mps.overlaps(*each).shape for each in ((none,), (none, some), (some, none))] == [(0, 0), (0, 2), (2, 0)]
    assert mps.expectations(none, one_qubit_terms(3)).shape == (0, 9)


def test_the_z_map_at_300_qubits_in_relative_terms():
    rows = sample(9, 300)
    states = mps.prepare(encoding(300, "z", reps=1), NO_WEIGHTS, rows)
    expected = np.prod(np.cos(rows[:, None] - rows) ** 2, axis=2)
    assert 0 < expected.min() < 1e-100
    np.testing.assert_allclose(mps.overlaps(states), expected, rtol=1e-9)


@pytest.mark.parametrize("truncation", [None, 1e-30])
@pytest.mark.parametrize("entanglement", ["linear", "circular"])
def test_iqp_at_120_qubits_is_an_ising_partition_function(entanglement, truncation):
    rows, spins = 1.5 * sample(3, 120), np.array([1, -1])
    states = mps.prepare(encoding(120, "iqp", entanglement=entanglement), NO_WEIGHTS, rows, truncation)
    matrix = mps.overlaps(states)
    for (i, a), (j, b) in itertools.combinations(enumerate(rows), 2):
        couplings = a * np.roll(a, -1) - b * np.roll(b, -1)
        couplings[-1] *= entanglement == "circular"
        transfers = [
            np.exp(0.5j * (field * spins[:, None] + coupling * np.outer(spins, spins))) / 2
            for field, coupling in zip(a - b, couplings, strict=True)
        ]
        expected = abs(np.trace(np.linalg.multi_dot(transfers))) ** 2
        assert expected < 1e-30
        assert matrix[i, j] == pytest.approx(expected, rel=1e-9, abs=0)


def test_one_qubit_expectations_at_150_qubits():
    rows = sample(10, 150)
    states = mps.prepare(encoding(150, "iqp", entanglement="circular"), NO_WEIGHTS, rows)
    length = np.cos(rows * np.roll(rows, 1, axis=1)) * np.cos(rows * np.roll(rows, -1, axis=1))
    expected = np.stack([length * np.cos(rows), length * np.sin(rows), 0 * rows], axis=2)
    np.testing.assert_allclose(mps.expectations(states, one_qubit_terms(150)), expected.reshape(10, -1), atol=1e-11)


@pytest.mark.parametrize(
    ("keys", "bound"),
    [
        ({"kind": "z"}, 1),
        *(({"kind": "zz", "entanglement": "linear", "reps": reps}, 2**reps) for reps in (1, 2, 3)),
        ({"kind": "zz", "entanglement": "circular"}, 16),
        ({"kind": "zz"}, 2**20),
        ({"kind": "ising"}, 4),
        ({"kind": "iqp", "entanglement": [[i, i + step] for step in (1, 2) for i in range(38)]}, 4),
        ({"kind": "iqp", "entanglement": [[i, 39] for i in range(39)]}, 2),
    ],
)
def test_bond_bounds(keys, bound):
    assert mps.bond_bound(encoding(40, **keys)) == bound


def test_cost_covers_the_memory_used_and_stays_finite():
    circuit = encoding(30, "ising")
    stored = mps.prepare(circuit, NO_WEIGHTS, sample(100, 30)).data.nbytes
    assert stored <= mps.cost(circuit, 100, 4950)[1] <= 5 * stored
    seconds, size = mps.cost(encoding(220, "iqp"), 100, 4950)
    assert 1e15 < min(seconds, size) <= max(seconds, size) < math.inf


def test_gates_that_cancel_leave_the_bond_small():
    ladder = [Gate("cx", (qubit, qubit + 1)) for qubit in range(29)]
    gates = [*(rotation("Y", [q], feature(q)) for q in range(30)), *(ladder + ladder[::-1]) * 6]
    rows = sample(2, 30)
    states = mps.prepare(Circuit(30, 30, tuple(gates)), NO_WEIGHTS, rows)
    assert (states.bond, states.discarded_weight) == (1, 0)
    assert mps.overlaps(states)[0, 1] == pytest.approx(np.prod(np.cos((rows[0] - rows[1]) / 2) ** 2), rel=1e-10)


def test_truncation_drops_the_smaller_schmidt_weight():
    circuit = Circuit(2, 1, (rotation("XX", (0, 1), feature(0)),))
    states = mps.prepare(circuit, NO_WEIGHTS, np.array([[0.1], [0.15], [1.0]]), truncation=0.01)
    assert states.discarded_weight == pytest.approx(math.sin(0.075) ** 2)
    np.testing.assert_allclose(mps.expectations(states, (Term("Z", (0,)),))[:, 0], [1, 1, math.cos(1)])


def test_a_truncated_state_is_close_and_independent_of_other_rows():
    circuit, rows, terms = encoding(9, "ising", reps=5, coupling=0.3), sample(10, 9), one_qubit_terms(9)
    states = mps.prepare(circuit, NO_WEIGHTS, rows, truncation=1e-5)
    assert states.bond < mps.bond_bound(circuit)
    assert 0 < states.discarded_weight < 40e-5
    exact = vectors(circuit, rows)
    assert 1e-8 < np.abs(mps.overlaps(states) - fidelities(exact, exact)).max() < states.discarded_weight**0.5
    alone = [mps.prepare(circuit, NO_WEIGHTS, row[None], truncation=1e-5) for row in rows]
    assert max(each.discarded_weight for each in alone) == pytest.approx(states.discarded_weight)
    np.testing.assert_allclose(
        np.vstack([mps.expectations(each, terms) for each in alone]), mps.expectations(states, terms), atol=1e-10
    )


def test_equal_schmidt_weights_are_not_split():
    bell = Circuit(2, 1, (Gate("h", (0,)), Gate("cx", (0, 1))))
    assert mps.prepare(bell, NO_WEIGHTS, sample(1, 1), truncation=0.6).discarded_weight == 0


@pytest.mark.parametrize("entanglement", ["linear", "full"])
def test_states_that_outgrow_the_memory_are_refused(entanglement):
    with pytest.raises(InputError, match=r"bond dimension \d+.* 1 MB is left"):
        mps.prepare(encoding(40, "zz", entanglement=entanglement), NO_WEIGHTS, sample(500, 40), max_bytes=1e6)


def test_a_bond_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "BOND", 16)
    with pytest.raises(InputError, match="too entangled"):
        mps.prepare(encoding(40, "zz"), NO_WEIGHTS, sample(500, 40))


@pytest.mark.parametrize("symmetric", [True, False])
def test_an_interrupted_matrix_resumes(symmetric, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    states = mps.prepare(encoding(5, "ising"), NO_WEIGHTS, sample(100, 5))
    others = None if symmetric else states
    expected, compute, starts = mps.overlaps(states, others), pairs._strip, []

    def interrupted_once(*arguments):
        starts.append(arguments[2])
        if len(starts) == 3:
            raise KeyboardInterrupt
        return compute(*arguments)

    monkeypatch.setattr(pairs, "_strip", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        mps.overlaps(states, others, checkpoints.Checkpoint(tmp_path, "key"))
    np.testing.assert_array_equal(mps.overlaps(states, others, checkpoints.Checkpoint(tmp_path, "key")), expected)
    assert starts == [0, 32, 64, 64, 96]


def test_progress_adds_up():
    left = {}

    @contextlib.contextmanager
    def listener(description, total):
        amounts = []
        yield lambda amount=1, note="": amounts.append(amount)
        left[description] = total - sum(amounts)

    with progress.listening(listener):
        states = mps.prepare(encoding(5, "ising"), NO_WEIGHTS, sample(43, 5))
        mps.overlaps(states)
        mps.expectations(states, one_qubit_terms(5))
    assert list(left.values()) == pytest.approx([0, 0, 0])
