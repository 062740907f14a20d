"""What every back end must do. To add one, give it a line in BACKENDS."""

from functools import partial

import numpy as np
import pytest
from pydantic import TypeAdapter

from qmlcli.backends import make_backend
from qmlcli.backends.contract import Backend, Request, Workspace
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, Gate, rotation
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.expressions import feature, weight
from qmlcli.circuits.terms import Term, outcome
from qmlcli.spec.backends import BackendSpec, IbmSpec
from qmlcli.spec.circuits import EncodingSpec
from tests.ibm.loopback import QUICK, loopback_service
from tests.strategies import finite_differences, qiskit_expectations, qiskit_states

SHOTS = 2000
NOISE = "fake_kolkata"

# Each back end's spec, or the name of a fixture that gives a function from a seed to a fresh back end;
# then how far its noise may move an expectation on the small circuits below.
BACKENDS = {
    "exact": ({"kind": "simulator"}, 0),
    "shots": ({"kind": "simulator", "shots": SHOTS}, 0),
    "noisy": ({"kind": "simulator", "noise": NOISE}, 0.15),
    "noisy-shots": ({"kind": "simulator", "noise": NOISE, "shots": SHOTS}, 0.15),
    "noisy-mitigated": ({"kind": "simulator", "noise": NOISE, "shots": SHOTS, "mitigation": ["readout"]}, 0.1),
    "zero-rates": ({"kind": "simulator", "noise": {}}, 0),
    "aer": ({"kind": "aer"}, 0),
    "aer-shots": ({"kind": "aer", "shots": SHOTS}, 0),
    "aer-noisy": ({"kind": "aer", "noise": NOISE}, 0.15),
    "aer-noisy-shots": ({"kind": "aer", "noise": NOISE, "shots": SHOTS}, 0.15),
    "ibm": ("ibm_on_loopback", 0),
}

X0, X1, W0, W1 = feature(0), feature(1), weight(0), weight(1)
# W0 is shared between gates, and the RZ of W1 at the end is one that a transpiler deletes.
CIRCUIT = Circuit(
    3,
    2,
    (
        rotation("Y", [0], X0 + W0),
        Gate("h", (1,)),
        rotation("ZZ", [0, 1], X1 * W1),
        Gate("cx", (1, 2)),
        rotation("X", [2], W0 * X0),
        rotation("Y", [1], X1),
        rotation("Z", [0], W1),
    ),
    (None, None),
)
TERMS = (Term("Z", (0,)), Term("XZ", (1, 2)), Term("10", (2, 0)), Term("Y", (1,)))
WEIGHTS = np.array([0.7, -1.1])
ROWS, OTHERS = np.split(np.random.default_rng(0).uniform(0, 3, (5, 2)), [3])


@pytest.fixture(params=BACKENDS)
def name(request):
    return request.param


@pytest.fixture
def ibm_on_loopback(tmp_path):
    spec = IbmSpec(**QUICK, shots=SHOTS, mitigation=["readout"])
    with loopback_service(tmp_path):
        yield partial(make_backend, spec, workspace=Workspace(shared_folder=tmp_path / ".shared"))


@pytest.fixture
def build(name, request):
    source = BACKENDS[name][0]
    if isinstance(source, str):
        return request.getfixturevalue(source)
    return partial(make_backend, TypeAdapter(BackendSpec).validate_python(source))


@pytest.fixture
def backend(build):
    return build(0)


@pytest.fixture
def chance(backend):
    """Five standard errors of a value between -1 and 1."""
    return 5 / backend.spec.shots**0.5 if backend.spec.shots else 1e-7


@pytest.fixture
def tolerance(name, chance):
    return chance + BACKENDS[name][1]


def general(backend):
    """The same back end without any route but `measure`."""

    class General(Backend):
        measure = staticmethod(backend.measure)

    return General(backend.spec)


def true_values(weights):
    return qiskit_expectations(qiskit_states(CIRCUIT, ROWS, weights), TERMS)


def true_overlaps(weights, others=ROWS):
    left, right = ([s.data for s in qiskit_states(CIRCUIT, each, weights)] for each in (ROWS, others))
    return np.abs(np.conj(left) @ np.transpose(right)) ** 2


def test_expectations_and_their_gradient(backend, chance, tolerance):
    by_values = np.random.default_rng(1).normal(size=(len(ROWS), len(TERMS)))
    by_values /= np.linalg.norm(by_values)
    values, pull_back = backend.expectations(CIRCUIT, ROWS, TERMS)(WEIGHTS, gradient=True)
    gradient = pull_back(by_values)
    assert values == pytest.approx(true_values(WEIGHTS), abs=tolerance)
    expected = finite_differences(lambda weights: (true_values(weights) * by_values).sum(), WEIGHTS)
    assert gradient == pytest.approx(expected, abs=2 * tolerance)

    slow, pull_back = general(backend).expectations(CIRCUIT, ROWS, TERMS)(WEIGHTS, gradient=True)
    assert values == pytest.approx(slow, abs=chance)
    assert gradient == pytest.approx(pull_back(by_values), abs=2 * chance)


def test_a_batch_picks_rows(backend, tolerance):
    values, _ = backend.expectations(CIRCUIT, ROWS, TERMS)(WEIGHTS, batch=np.array([2, 0]))
    assert values == pytest.approx(true_values(WEIGHTS)[[2, 0]], abs=tolerance)


@pytest.mark.parametrize("others", [None, OTHERS], ids=["among", "between"])
def test_overlaps(backend, others, chance, tolerance):
    matrix = backend.overlaps(CIRCUIT, WEIGHTS, ROWS, others)
    assert matrix == pytest.approx(true_overlaps(WEIGHTS, ROWS if others is None else others), abs=tolerance)
    assert matrix == pytest.approx(general(backend).overlaps(CIRCUIT, WEIGHTS, ROWS, others), abs=chance)
    if others is None:
        assert np.array_equal(matrix, matrix.T)
        assert matrix.diagonal() == pytest.approx(1)


def test_one_row_has_no_pairs(backend):
    assert backend.overlaps(CIRCUIT, WEIGHTS, ROWS[:1], None) == pytest.approx(np.ones((1, 1)))
    assert backend.usage.circuits == 0


def test_self_overlaps(backend, chance, tolerance):
    values = backend.self_overlaps(CIRCUIT, WEIGHTS, ROWS)
    assert values == pytest.approx(1, abs=tolerance)
    assert values == pytest.approx(general(backend).self_overlaps(CIRCUIT, WEIGHTS, ROWS), abs=chance)


def test_gradient_of_overlaps(backend, chance, tolerance):
    by_matrix = np.random.default_rng(2).normal(size=(len(ROWS), len(ROWS)))
    by_matrix /= np.linalg.norm(by_matrix)
    matrix, pull_back = backend.overlaps_with_gradient(CIRCUIT, WEIGHTS, ROWS)
    gradient = pull_back(by_matrix)
    assert matrix == pytest.approx(true_overlaps(WEIGHTS), abs=tolerance)
    expected = finite_differences(lambda weights: (true_overlaps(weights) * by_matrix).sum(), WEIGHTS)
    assert gradient == pytest.approx(expected, abs=2 * tolerance)
    _, pull_back = general(backend).overlaps_with_gradient(CIRCUIT, WEIGHTS, ROWS)
    assert gradient == pytest.approx(pull_back(by_matrix), abs=2 * chance)


CALLS = [
    (Demand(CIRCUIT, 3, TERMS), lambda b: b.expectations(CIRCUIT, ROWS, TERMS)(WEIGHTS)),
    (
        Demand(CIRCUIT, 3, TERMS, gradient=True),
        lambda b: b.expectations(CIRCUIT, ROWS, TERMS)(WEIGHTS, gradient=True)[1](np.ones((3, 4))),
    ),
    (Demand(CIRCUIT, 3), lambda b: b.overlaps(CIRCUIT, WEIGHTS, ROWS, None)),
    (Demand(CIRCUIT, 3, others=2), lambda b: b.overlaps(CIRCUIT, WEIGHTS, ROWS, OTHERS)),
    (Demand(CIRCUIT, 3, others=1), lambda b: b.self_overlaps(CIRCUIT, WEIGHTS, ROWS)),
    (Demand(CIRCUIT, 3, gradient=True), lambda b: b.overlaps_with_gradient(CIRCUIT, WEIGHTS, ROWS)[1](np.ones((3, 3)))),
]


def test_usage_is_what_was_planned(backend):
    for count, (_, call) in enumerate(CALLS, 1):
        call(backend)
        cost = backend.estimate([demand for demand, _ in CALLS[:count]])
        assert (backend.usage.circuits, backend.usage.shots) == (cost.circuits, cost.shots)
    assert backend.provenance()["circuits"] == cost.circuits == 6 + 54 + 3 + 6 + 3 + 51


def test_bit_order_and_every_shot_counted(backend, tolerance):
    flips = Circuit(2, 2, (rotation("X", [0], X0), rotation("X", [1], X1)))
    outcomes = tuple(outcome(value, [0, 1]) for value in range(4))
    angles = np.array([[0, np.pi], [np.pi, 0]])
    both, alone = backend.measure([Request(flips, angles, outcomes), Request(flips, angles, (outcome(1, [1]),))])
    assert both == pytest.approx(np.eye(4)[[0b10, 0b01]], abs=tolerance)
    assert both.sum(axis=1) == pytest.approx(1)
    assert alone[:, 0] == pytest.approx([1, 0], abs=tolerance)


def test_columns_keep_their_gates_past_ten(backend, tolerance):
    gates = tuple(rotation("Y", [index % 3], feature(index)) for index in range(12))
    angles = np.eye(12)[[1, 2, 9, 10, 11]] * np.pi
    [values] = backend.measure([Request(Circuit(3, 12, gates), angles, tuple(outcome(1, [q]) for q in range(3)))])
    assert values == pytest.approx(np.eye(3)[[1, 2, 0, 1, 2]], abs=tolerance)


def test_a_circuit_whose_angles_all_vanish(backend, tolerance):
    phases = Circuit(1, 1, (rotation("Z", [0], X0),))
    [values] = backend.measure([Request(phases, ROWS[:, :1], (Term("Z", (0,)),))])
    assert values == pytest.approx(np.ones((3, 1)), abs=tolerance)


def test_amplitude_encoding(backend, tolerance):
    circuit = build_encoding(TypeAdapter(EncodingSpec).validate_python("amplitude"), 3)
    matrix = backend.overlaps(circuit, NO_WEIGHTS, np.array([[1.0, 2, 2], [2, 1, 2], [-2, 0, 1]]), None)
    assert matrix[0, 1:] == pytest.approx([64 / 81, 0], abs=tolerance)


def test_seeds_and_draws_decide_the_shots(name, build, backend):
    if not backend.spec.shots or isinstance(BACKENDS[name][0], str):
        pytest.skip("no seeded shots")
    rows = np.vstack([ROWS, OTHERS])
    for call in (
        lambda backend, draw: backend.overlaps(CIRCUIT, WEIGHTS, rows, None, draw),
        lambda backend, draw: backend.expectations(CIRCUIT, rows, TERMS)(WEIGHTS, draw=draw)[0],
    ):
        first = call(backend, 0)
        assert not np.array_equal(first, call(backend, 1))
        assert np.array_equal(first, call(backend, 0))
        assert np.array_equal(first, call(build(0), 0))
        assert not np.array_equal(first, call(build(1), 0))


def test_equal_rows_get_independent_shots(backend):
    if not (shots := backend.spec.shots):
        pytest.skip("no shots")
    coin = Circuit(1, 1, (rotation("Y", [0], X0),))
    [values] = backend.measure([Request(coin, np.full((60, 1), np.pi / 2), (outcome(0, [0]),))])
    assert values.std() == pytest.approx(0.5 / shots**0.5, rel=0.4)
