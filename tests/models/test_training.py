import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.datasets import load_iris
from sklearn.preprocessing import minmax_scale

from qmlcli import QNN, QSVC, VQC, VQR, QuantumKernel, ReuploadingClassifier
from qmlcli.backends import Workspace, make_backend
from qmlcli.backends.simulator import Simulator
from qmlcli.models.alignment import hilbert_schmidt_cost, target_misalignment
from qmlcli.models.corrections import repaired, survival_rate, without_depolarising
from qmlcli.models.readouts import class_readout
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.spec.training import Parity
from qmlcli.support import checkpoints
from qmlcli.support.errors import InputError, RunError
from tests.strategies import finite_differences

IRIS, SPECIES = load_iris(return_X_y=True)
ROWS = minmax_scale(IRIS) / 2
OPTIMIZERS = ["gd", "adam", "spsa", "lbfgs", "cobyla"]


def assert_gradient_is_right(objective, point, batch=None, tolerance=1e-6):
    numeric = finite_differences(lambda other: objective(other, batch, False, 0)[0], point, step=1e-5)
    assert np.abs(numeric).max() > 1e-3
    np.testing.assert_allclose(objective(point, batch, True, 0)[1], numeric, atol=tolerance)


@pytest.mark.parametrize(
    ("model", "n_outputs"),
    [
        *[
            (VQC(ansatz={"reps": 1}, readout=readout, loss=loss), n_classes)
            for readout, n_classes in [
                ("parity", 2),
                ("qubit", 2),
                ("outcomes", 3),
                ("observables", 3),
                ("observables", 5),
            ]
            for loss in ("cross_entropy", "squared_error")
        ],
        (VQC("amplitude", "circuit_centric", readout={"observables": ["X0", {"Y1": 1, "ZZ": 2}]}), 2),
        (VQC({"kind": "pauli", "paulis": ["Y", "XZ"], "trainable": ["scales", "layer"]}, {"reps": 0}), 2),
        (QNN(observable={"X0 Y1": 0.5, "Z3": 1}), 2),
        (VQR(), 1),
        (ReuploadingClassifier(2, qubits=2), 4),
    ],
    ids=str,
)
def test_gradients_equal_finite_differences(model, n_outputs):
    rng = np.random.default_rng(0)
    targets = np.eye(n_outputs)[rng.integers(n_outputs, size=11)]
    objective, start = model.objective(ROWS[::14], targets, rng.uniform(0.5, 2, 11))
    assert_gradient_is_right(objective, start + rng.normal(0, 0.05, len(start)), batch=np.array([7, 2, 3, 9]))


@pytest.mark.parametrize("loss", ["target", "svm", "hilbert_schmidt"])
@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
def test_alignment_gradients_equal_finite_differences(kernel, loss):
    model = QuantumKernel({"kind": "iqp", "trainable": ["scales", "layer"]}, kernel=kernel, align=loss)
    objective, start = model.alignment_objective(4 * ROWS[::10], SPECIES[::10])
    assert_gradient_is_right(objective, start + 0.3, tolerance=2e-2 if loss == "svm" else 1e-6)


def test_alignment_losses_follow_their_definitions():
    rows, labels = ROWS[40:65], SPECIES[40:65]
    matrix, signs = QuantumKernel()(rows), np.where(labels == 0, 1 / 10, -1 / 15)
    alignment = signs @ matrix @ signs / (signs @ signs * np.linalg.norm(matrix))
    assert target_misalignment(matrix, labels)[0] == pytest.approx(1 - alignment)

    states = np.column_stack([np.cos(rows[:, 0]), np.sin(rows[:, 0])])
    rho, sigma = (states[labels == c].T @ states[labels == c] / (labels == c).sum() for c in (0, 1))
    expected = 1 - np.trace((rho - sigma) @ (rho - sigma)) / 2
    assert hilbert_schmidt_cost((states @ states.T) ** 2, labels)[0] == pytest.approx(expected)


def test_the_default_classifier_reaches_every_class():
    model = VQC().fit(ROWS, SPECIES)
    assert set(model.predict(ROWS)) == {0, 1, 2}
    assert model.score(ROWS, SPECIES) > 0.95
    np.testing.assert_allclose(model.predict_proba(ROWS).sum(axis=1), 1)


@pytest.mark.parametrize("readout", ["outcomes", "observables"])
def test_five_classes_on_four_outcomes_are_refused(readout):
    with pytest.raises(InputError, match=r"5 classes need 3 qubits.*4 outcomes"):
        VQC(readout=readout).fit(ROWS[:20, :2], np.arange(20) % 5)


def test_a_batch_need_not_hold_every_class():
    rows, labels = np.r_[np.linspace(0, 0.5, 18), 2.9, 3][:, None], ["a"] * 18 + ["b"] * 2
    assert VQC("angle", optimizer={"batch_size": 2}).fit(rows, labels).predict(rows).tolist() == labels


def test_two_ones_are_even():
    readout = class_readout(Parity(), 2, 2)
    circuit = VQC("basis")._encoding(2)
    values, _ = Simulator(SimulatorSpec()).expectations(circuit, np.array([[1.0, 1], [0, 1]]), readout.terms)(
        np.empty(0)
    )
    np.testing.assert_allclose(readout(values, np.empty(0))[0], [[1, 0], [0, 1]], atol=1e-12)


def test_dead_weights_are_reported():
    ansatz, weights = QuantumCircuit(4), ParameterVector("w", 4)
    for qubit, weight in enumerate(weights):
        ansatz.rz(weight, qubit)
    ansatz.cx(1, 0)
    with pytest.raises(InputError, match="No weight affects the loss"):
        VQC(ansatz=ansatz).fit(ROWS, SPECIES)


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_each_step_has_a_loss_and_evaluations_are_counted_apart(kind):
    model = VQC(optimizer={"kind": kind, "steps": 5}).fit(ROWS, SPECIES)
    assert len(model.history_) == 5
    assert model.evaluations_ > 5 if kind in ("spsa", "lbfgs") else model.evaluations_ == 5


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_each_optimiser_learns(kind):
    model = VQC("angle", {"reps": 1}, optimizer={"kind": kind, "steps": 150}).fit(6 * ROWS, SPECIES)
    assert model.score(6 * ROWS, SPECIES) > 0.85


def test_gradient_descent_steps_by_the_learning_rate():
    model = VQC(optimizer={"kind": "gd", "steps": 1, "learning_rate": 0.25})
    objective, start = model.objective(ROWS, np.eye(3)[SPECIES], np.ones(150))
    model.fit(ROWS, SPECIES)
    np.testing.assert_allclose(
        np.r_[model.weights_, model.readout_weights_], start - 0.25 * objective(start, None, True, 0)[1]
    )


@pytest.mark.parametrize("kind", ["adam", "spsa"])
def test_a_whole_step_is_one_batch(kind, monkeypatch):
    batches, measure = [], Simulator.measure
    monkeypatch.setattr(Simulator, "measure", lambda self, requests: batches.append(1) or measure(self, requests))
    VQC(optimizer={"kind": kind, "steps": 4, "batch_size": 3}, backend={"shots": 50}).fit(ROWS, SPECIES)
    assert len(batches) == 4


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_a_broken_off_training_ends_as_an_unbroken_one(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    calls, measure = [], Simulator.measure

    def fitted(fail_at, folder):
        def counting(self, requests):
            calls.append(1)
            if len(calls) == fail_at:
                raise KeyboardInterrupt
            return measure(self, requests)

        calls.clear()
        monkeypatch.setattr(Simulator, "measure", counting)
        backend = make_backend(SimulatorSpec(shots=10**5), 0, Workspace(checkpoints=folder))
        return VQC("angle", {"reps": 0}, optimizer={"kind": kind, "steps": 8}, backend=backend).fit(
            ROWS[::9], SPECIES[::9]
        )

    unbroken, n_calls = fitted(None, None), len(calls)
    with pytest.raises(KeyboardInterrupt):
        fitted(6, tmp_path)
    resumed = fitted(None, tmp_path)
    assert len(calls) == n_calls - 5
    assert (resumed.weights_ == unbroken.weights_).all()
    assert (resumed.history_ == unbroken.history_).all()
    assert resumed.backend.usage == unbroken.backend.usage


def test_class_weights_shift_the_boundary():
    rows, labels = ROWS[50:, :2], SPECIES[50:]
    for model in (QSVC, VQC):
        plain, weighted = (model(class_weight=each).fit(rows, labels).predict(rows) for each in (None, {2: 20}))
        assert (weighted == 2).sum() > (plain == 2).sum() + 10


@pytest.mark.parametrize("method", ["clip", "shift"])
def test_repair_gives_a_positive_semidefinite_matrix(method):
    raw = QuantumKernel(backend={"shots": 100}, kernel={"repair": "none"})(ROWS[::4])
    fixed = QuantumKernel(backend={"shots": 100}, kernel={"repair": method})(ROWS[::4])
    assert np.linalg.eigvalsh(raw)[0] < -0.01
    assert abs(np.linalg.eigvalsh(fixed)[0]) <= 1e-10
    assert (fixed == fixed.T).all()
    assert (fixed == repaired(raw, method)).all()


def test_depolarising_mitigation_inverts_its_model():
    exact = QuantumKernel()(ROWS[:6, :2])
    measured = 0.6 * exact + 0.4 / 4
    np.testing.assert_allclose(without_depolarising(measured, survival_rate(measured.diagonal(), 2, None), 2), exact)
    with pytest.raises(RunError, match="pure noise"):
        survival_rate(np.full(10, 0.25), 2, 1024)
