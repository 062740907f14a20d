import numpy as np
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from sklearn.datasets import load_diabetes, load_iris, make_blobs
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, minmax_scale
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from qmlcli import (
    QNN,
    QSVC,
    QSVR,
    VQC,
    VQR,
    QuantumKernel,
    QuantumKernelPCA,
    QuantumSpectralClustering,
    ReuploadingClassifier,
)
from qmlcli.models.classical import Logistic, Mlp
from qmlcli.models.svm import ClassicalSVC
from qmlcli.support.arrays import derived_seed
from qmlcli.support.errors import InputError

IRIS, SPECIES = load_iris(return_X_y=True)
ROWS = minmax_scale(IRIS) / 2
BRIEF = {"steps": 20}


@parametrize_with_checks(
    [
        QSVC(),
        QSVC(kernel="projected"),
        QSVR(),
        VQC(optimizer=BRIEF),
        VQR(optimizer=BRIEF),
        QNN(optimizer=BRIEF),
        ReuploadingClassifier(optimizer={"kind": "lbfgs", "steps": 100}),
        QuantumKernel(),
        QuantumKernelPCA(),
        QuantumSpectralClustering(),
    ]
)
def test_scikit_learn_accepts_them(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [QSVC(), VQC()], ids=repr)
def test_a_search_over_a_pipeline(estimator):
    pipeline = make_pipeline(MinMaxScaler((0, 0.5)), estimator)
    step = pipeline.steps[-1][0]
    encodings = [{"kind": "zz", "bandwidth": 40}, {"kind": "zz", "reps": 1}]
    search = GridSearchCV(pipeline, {f"{step}__encoding": encodings}, cv=3).fit(IRIS, SPECIES)
    assert search.best_params_[f"{step}__encoding"] == encodings[1]
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_qsvc_is_scikit_learns_svc_on_the_kernel(kernel, n_classes):
    rows, labels = make_blobs(120, 3, centers=n_classes, cluster_std=0.2, center_box=(0, 1), random_state=0)
    labels = np.array(list("fedcba"))[labels]
    ours = QSVC(C=3, kernel=kernel, class_weight="balanced").fit(rows[:80], labels[:80])
    theirs = SVC(C=3, kernel=QuantumKernel(kernel=kernel), class_weight="balanced", break_ties=True).fit(
        rows[:80], labels[:80]
    )
    np.testing.assert_allclose(ours.decision_function(rows[80:]), theirs.decision_function(rows[80:]), atol=1e-6)
    assert (ours.predict(rows[80:]) == theirs.predict(rows[80:])).all()
    assert (ours.support_ == theirs.support_).all()


def test_qsvr_is_scikit_learns_svr_on_standardised_targets():
    rows, values = load_diabetes(return_X_y=True)
    rows, standardised = rows[:, :3] * 5, (values - values.mean()) / values.std()
    expected = SVR(kernel=QuantumKernel()).fit(rows, standardised).predict(rows[:50]) * values.std() + values.mean()
    np.testing.assert_allclose(QSVR().fit(rows, values).predict(rows[:50]), expected, rtol=1e-6)


def test_kernel_pca_is_scikit_learns():
    kernel = QuantumKernel()
    expected = KernelPCA(3, kernel="precomputed").fit(kernel(ROWS[::2])).transform(kernel(ROWS[1::2], ROWS[::2]))
    np.testing.assert_allclose(QuantumKernelPCA(components=3).fit(ROWS[::2]).transform(ROWS[1::2]), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_rows", [100, 150])
def test_classical_models_predict_as_scikit_learn_does(n_rows):
    rows, labels = IRIS[:n_rows], SPECIES[:n_rows]
    network = MLPClassifier([7, 5], learning_rate_init=0.01, max_iter=30, random_state=derived_seed(0, "weights"))
    for ours, theirs in [
        (Logistic(), LogisticRegression(max_iter=10_000)),
        (Mlp([7, 5], 1e-4, 0.01, 30, None, 0), network),
    ]:
        expected = theirs.fit(rows, labels).predict_proba(rows)
        np.testing.assert_allclose(ours.fit(rows, labels).outputs(rows).scores, expected, atol=1e-3)
    for kernel in ("linear", "poly", "rbf"):
        expected = SVC(kernel=kernel, coef0=1).fit(rows, labels).decision_function(rows)
        np.testing.assert_allclose(
            ClassicalSVC(kernel=kernel).fit(rows, labels).decision_function(rows), expected, atol=1e-8
        )


def test_nystroem_with_every_row_as_a_landmark_is_the_kernel():
    rows = ROWS[::5]
    approximate = QuantumKernel(kernel={"kind": "nystroem", "landmarks": 30}).fit(rows)
    np.testing.assert_allclose(approximate(ROWS[1::5], rows), QuantumKernel()(ROWS[1::5], rows), atol=1e-4)
    assert QSVC(kernel={"kind": "nystroem", "landmarks": 20}).fit(ROWS, SPECIES).score(ROWS, SPECIES) > 0.9


def test_the_projected_kernel_of_one_qubit_has_a_closed_form():
    angles = np.array([[0.0], [0.4], [2.0]])
    kernel = QuantumKernel("angle", kernel={"kind": "projected", "gamma": 0.7})
    np.testing.assert_allclose(kernel(angles), np.exp(-0.7 * (2 - 2 * np.cos(angles - angles.T))), atol=1e-12)


def test_a_projected_prediction_ignores_the_other_test_rows():
    model = QSVC(kernel="projected").fit(ROWS[::2], SPECIES[::2])
    crowded = model.decision_function(np.vstack([ROWS[1:2], 9 * ROWS]))
    np.testing.assert_allclose(model.decision_function(ROWS[1:2]), crowded[:1], atol=1e-12)


def test_qiskit_circuits_serve_as_encoding_and_ansatz():
    theirs = VQC(zz_feature_map(4), real_amplitudes(4, entanglement="linear"), optimizer=BRIEF).fit(ROWS, SPECIES)
    ours = VQC("zz", "real_amplitudes", optimizer=BRIEF).fit(ROWS, SPECIES)
    np.testing.assert_allclose(theirs.predict_proba(ROWS), ours.predict_proba(ROWS), atol=1e-8)


def test_a_wrong_argument_is_explained():
    with pytest.raises(InputError, match=r"encoding\.rep: unknown key for zz\. Did you mean 'reps'"):
        QSVC({"kind": "zz", "rep": 2}).fit(ROWS, SPECIES)
    with pytest.raises(InputError, match="needs labels"):
        QuantumKernel("covariant", align="target")(ROWS)


def test_nested_keys_and_whole_numbers_as_float_labels():
    rows, labels = np.random.default_rng(0).random((20, 2)), np.arange(20) % 2
    nested = QSVC("zz", class_weight={0: 5}).set_params(encoding__reps=1).fit(rows, labels.astype(float))
    whole = QSVC({"kind": "zz", "reps": 1}, class_weight={0: 5}).fit(rows, labels)
    np.testing.assert_allclose(nested.decision_function(rows), whole.decision_function(rows))
