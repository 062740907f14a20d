"""Figures from the literature. Those that need outside data files skip where the files are absent."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from qmlcli import QSVC, QuantumKernelPCA, QuantumSpectralClustering, ReuploadingClassifier


@pytest.fixture
def table(shared_data):
    def read(name, header=True):
        values = np.loadtxt(shared_data / name, delimiter=",", skiprows=int(header))
        return values[:, :-1], values[:, -1]

    return read


def test_training_the_covariant_kernel_on_graph7(table):
    rows, labels = table("dataset_graph7.csv", header=False)
    encoding = {"kind": "covariant", "entanglement": [[0, 2], [3, 4], [2, 5], [1, 4], [2, 3], [4, 6]], "initial": 0.1}
    untrained, trained = (QSVC(encoding, align=align).fit(rows[:20], labels[:20]) for align in (None, "svm"))
    assert untrained.score(rows[20:40], labels[20:40]) == 0.55
    assert trained.score(rows[20:40], labels[20:40]) == 1.0
    loss, _ = trained.alignment_objective(rows[:20], (labels[:20] > 0).astype(int))
    losses = [loss(np.array([angle]), None, False, 0)[0] for angle in (0.1, np.pi / 2)]
    assert losses == pytest.approx([11.9959, 3.3588], abs=1e-3)


@pytest.mark.parametrize(("layers", "least"), [(2, 0.93), (8, 0.96)])
def test_one_qubit_reuploading_on_the_circle(table, layers, least):
    train, test = table("circle_seed30_train.csv"), table("circle_seed30_test.csv")
    scores = [ReuploadingClassifier(layers, seed=seed).fit(*train).score(*test) for seed in range(5)]
    assert np.median(scores) >= least


def test_spectral_clustering(table):
    rows, labels = table("adhoc_tutorial_cluster.csv")
    clusters = QuantumSpectralClustering("zz").fit_predict(rows)
    assert normalized_mutual_info_score(labels, clusters) == pytest.approx(0.72870088, abs=1e-8)


def test_kernel_pca_feeding_logistic_regression(table, qml, shared_data):
    train, test = (f"adhoc_tutorial_kpca_{side}.csv" for side in ("train", "test"))
    assert make_pipeline(QuantumKernelPCA(), LogisticRegression()).fit(*table(train)).score(*table(test)) == 0.95
    dataset = {"path": str(shared_data / train), "test_path": str(shared_data / test), "label": "label"}
    run = qml.run(dataset=dataset, preprocess={"scale": "none"}, model={"kind": "kpca", "classifier": "logistic"})
    assert run.metrics["test"]["accuracy"] == 0.95


def separable(n_features, layers):
    circuit = QuantumCircuit(n_features)
    for qubit, x in [*enumerate(ParameterVector("x", n_features))] * layers:
        circuit.rx(np.pi / 4, qubit)
        circuit.ry(x, qubit)
    return circuit


@pytest.mark.parametrize(
    ("name", "layers", "penalty", "accuracy"),
    [
        ("linearly_separable_4d", None, 10, 49 / 60),
        ("hidden_manifold-6manifold-4d", None, 1, 35 / 60),
        ("mnist_3-5_2d-250", None, 1, 0.728),
        ("linearly_separable_4d", 1, 1, 1.0),
        ("hidden_manifold-6manifold-4d", 3, 1, 0.7),
        ("mnist_3-5_2d-250", 1, 0.1, 0.736),
    ],
)
def test_the_iqp_and_separable_kernels_of_qml_benchmarks(table, name, layers, penalty, accuracy):
    train, test = (table(f"qmlbench/{name}_{side}.csv", header=False) for side in ("train", "test"))
    encoding = separable(train[0].shape[1], layers) if layers else "iqp"
    model = make_pipeline(MinMaxScaler((-np.pi / 2, np.pi / 2)), QSVC(encoding, C=penalty))
    assert model.fit(*train).score(*test) == pytest.approx(accuracy, abs=1e-12)
