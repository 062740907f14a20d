import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import qmlcli
from qmlcli.runs.verify import Verifier
from qmlcli.support.errors import InputError
from tests.strategies import seeds


def section(kinds, **optional):
    return st.fixed_dictionaries({"kind": st.sampled_from(kinds.split())}, optional=optional)


def one_of(*values):
    return st.sampled_from(values)


PAIRS = one_of("full", "linear", "circular", "none", [[0, 2]])
COMMON = {"bandwidth": one_of(1e-9, 0.5, 1e4), "separable": st.booleans(), "trainable": one_of(["scales"], ["layer"])}
OPTIMIZERS = section("gd adam spsa lbfgs cobyla").map(lambda optimizer: optimizer | {"steps": 3})
KERNELS = {
    "kernel": one_of("fidelity", "projected", {"kind": "nystroem", "landmarks": 3}, "nystroem"),
    "align": st.fixed_dictionaries({"loss": one_of("target", "svm", "hilbert_schmidt"), "optimizer": OPTIMIZERS}),
}
ANSATZE = section("real_amplitudes efficient_su2 circuit_centric", reps=one_of(0, 1), entanglement=PAIRS)
TRAINED = st.one_of(
    section("vqc", ansatz=ANSATZE, readout=one_of("parity", "qubit", "outcomes"), loss=one_of("squared_error")),
    section("qnn vqr", ansatz=ANSATZE, observable=one_of("Y0", "X0 Z2")),
    section("reuploading", qubits=one_of(1, 2), layers=one_of(1, 2)),
)
SPECS = st.fixed_dictionaries(
    {
        "dataset": st.one_of(
            section("blobs", features=st.integers(1, 4), classes=st.integers(2, 5)).map(lambda d: d | {"rows": 17}),
            section("iris diabetes").map(lambda d: d | {"subsample": 15, "columns": [0, 1, 2]}),
        ),
        "encoding": st.one_of(
            section("basis amplitude z", **COMMON),
            section("angle zz iqp ising covariant", entanglement=PAIRS, **COMMON),
            section("pauli", paulis=one_of(["X"], ["Y", "ZZX"]), **COMMON),
        ),
        "model": st.one_of(
            section("qsvc qsvr", **KERNELS),
            section("spectral", kernel=KERNELS["kernel"], clusters=one_of(1, 3, 30)),
            section("kpca", **KERNELS, components=one_of(1, 5, 30), classifier=one_of("logistic")),
            st.builds(lambda model, optimizer: model | {"optimizer": optimizer}, TRAINED, OPTIMIZERS),
            section("svc svr logistic mlp"),
        ),
    },
    optional={
        "preprocess": one_of({"pca": 2}, {"binarize": "median"}, {"scale": "none"}, {"scale": "standard"}),
        "backend": one_of(
            {"shots": 1}, {"shots": 50}, {"method": "mps"}, {"shots": 20, "mitigation": ["depolarising"]}
        ),
        "evaluation": one_of({"test_size": 0}, {"test_size": 0.6}, {"folds": 2, "fold": 1}, {"shuffle_labels": True}),
        "tune": one_of("auto", {"encoding.bandwidth": [1, 2]}),
    },
)


@settings(max_examples=150)
@given(SPECS)
def test_a_spec_is_refused_clearly_or_runs_verifies_and_keeps_its_id(qml, spec):
    with tempfile.TemporaryDirectory() as out:
        try:
            run = qmlcli.run(spec, out)
        except InputError as refusal:
            assert len(str(refusal).split()) >= 6
            return
        assert qmlcli.run(run.path / "spec.yaml", out).path == run.path
        assert Verifier(run).verdict().stage is None


def write(path, columns):
    rows = zip(*([name, *values] for name, values in columns.items()), strict=True)
    path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    return str(path)


@settings(max_examples=15)
@given(seeds, one_of("qsvc", "vqc", "mlp", {"kind": "qsvc", "kernel": "projected"}), st.permutations(["b", "a", "10"]))
def test_label_names_column_order_and_other_test_rows_change_no_prediction(qml, seed, model, names):
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, 45)).round(3)
    classes = np.r_[0, 1, 2, rng.integers(3, size=42)]

    def run(folder, labels, n_test):
        files = {
            key: write(
                folder / f"{key}{n_test}.csv", {"x": x[rows], "y": y[rows], "label": np.array(labels)[classes[rows]]}
            )
            for key, rows in {"path": slice(30), "test_path": slice(30, 30 + n_test)}.items()
        }
        return qmlcli.run({"dataset": files | {"label": "label"}, "encoding": "zz", "model": model}, folder)

    with tempfile.TemporaryDirectory() as folder:
        few, many = run(Path(folder), ["0", "1", "2"], 5), run(Path(folder), names, 15)
        assert [names[int(label)] for label in few.predictions.predicted] == many.predictions.predicted[:35].tolist()
        swapped = write(Path(folder) / "swapped.csv", {"y": y, "x": x})
        assert (many.predict(swapped) == many.predictions.predicted).all()
