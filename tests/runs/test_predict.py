import csv
import io
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3, qpy
from qiskit.quantum_info import Statevector

import qmlcli
from qmlcli.runs.stored import FEATURES, KERNEL
from tests.conftest import ROOT

VALUES = np.random.default_rng(0).uniform(1, 9, (40, 3)).round(2)
LABELS = ["=1+1", "-1", "no"]
CLASSES = {"path": "rows.csv", "label": "label", "drop": ["amount"]}
AMOUNTS = {"path": "rows.csv", "label": "amount", "drop": ["label"]}


def write_rows(path, columns=("x", "y", "amount", "label")):
    rows = [{"x": x, "y": y, "amount": amount, "label": LABELS[int(x // 3)]} for x, y, amount in VALUES]
    Path(path).write_text(
        "\n".join(",".join(map(str, line)) for line in [columns, *([row[c] for c in columns] for row in rows)])
    )


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize(
    "sections",
    [
        *({"model": model} for model in ("qsvc", "vqc", "reuploading", "svc", "logistic", "mlp")),
        *({"model": {"kind": "qsvc", "kernel": kernel}} for kernel in ("projected", "nystroem")),
        {"model": {"kind": "kpca", "classifier": "logistic"}},
        {"model": "qnn", "dataset": CLASSES | {"classes": LABELS[:2]}},
        {"encoding": {"kind": "custom", "path": "mine.qasm"}, "model": {"kind": "qsvc", "align": "svm"}},
        {"tune": {"encoding": ["z", "angle"], "preprocess.pca": [1, 2]}},
        *({"model": model, "dataset": AMOUNTS} for model in ("qsvr", "vqr", "svr")),
    ],
    ids=str,
)
def test_a_moved_folder_alone_gives_the_stored_predictions(qml, sections):
    write_rows("rows.csv")
    shutil.copy(ROOT / "experiments" / "custom.qasm", "mine.qasm")
    run = qml.run(**{"dataset": CLASSES} | sections)
    shutil.move(run.path, "moved")
    Path("rows.csv").unlink(), Path("mine.qasm").unlink()
    write_rows("new.csv", columns=("label", "y", "x"))

    printed = table(qml("predict", "moved", "new.csv").out)
    for stored in table(Path("moved/predictions.csv").read_text()):
        for name, value in printed[int(stored["row"])].items():
            assert value == stored[name] or float(value) == pytest.approx(float(stored[name]), abs=1e-8)


def test_labels_stay_text_in_spreadsheets_and_exact_in_python(qml):
    write_rows("rows.csv")
    run = qml.run(dataset=CLASSES, model={"kind": "svc", "C": 100})
    done = subprocess.run(
        [sys.executable, "-m", "qmlcli", "predict", run.path, "rows.csv"], capture_output=True, text=True
    )
    assert {row["predicted"] for row in table(done.stdout)} == {"'=1+1", "-1", "no"}
    assert set(run.predictions.label) == set(qmlcli.load(run.path).predict(VALUES[:, :2])) == set(LABELS)


def test_predict_refuses_what_it_cannot_do(qml):
    write_rows("rows.csv"), write_rows("short.csv", columns=("x", "amount"))
    run = qml.run(dataset=CLASSES)
    assert "'y'" in qml("predict", run.path, "short.csv", expect=2).err
    assert "max_qpu_seconds" in qml("predict", run.path, "rows.csv", "--set", "backend=ibm", expect=2).err
    assert "overwrite" in qml("predict", run.path, "rows.csv", "-o", "rows.csv", expect=2).err


@pytest.mark.parametrize("name", ["circuit.qasm", "circuit.qpy"])
def test_the_exported_circuit_gives_the_runs_kernel(qml, name):
    run = qml.run(encoding={"kind": "iqp", "trainable": ["scales", "layer"]}, model={"kind": "qsvc", "align": "target"})
    qml("export", run.path, "-o", name)
    circuit = qasm3.load(name) if name.endswith("qasm") else qpy.load(io.BytesIO(Path(name).read_bytes()))[0]
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in run.arrays(FEATURES)["train"][:4]])
    np.testing.assert_allclose(np.abs(states @ states.conj().T) ** 2, run.arrays(KERNEL)["train"][:4, :4], atol=1e-10)


@pytest.mark.parametrize(
    ("name", "dataset", "preprocess", "least"),
    [
        ("iris.data", {"label": -1}, {}, 0.85),
        ("banknote_authentication.csv", {"label": -1}, {}, 0.95),
        (
            "penguins.csv",
            {"label": "species", "drop": ["year"]},
            {"missing": "median", "text": "one_hot", "pca": 4},
            0.9,
        ),
        ("winequality-red.csv", {"label": "quality"}, {"pca": 6}, 0.5),
    ],
)
def test_real_files_run_from_a_short_spec(qml, shared_data, name, dataset, preprocess, least):
    path = shared_data / "real" / name
    run = qml.run(dataset={"path": str(path), **dataset}, preprocess=preprocess)
    assert run.metrics["test"]["accuracy"] > least
    assert (run.predict(path)[run.predictions.row] == run.predictions.predicted).all()


def test_a_set_key_keeps_the_rest_of_the_back_end_and_out_spares_the_run(qml):
    write_rows("rows.csv")
    run = qml.run(dataset=CLASSES, backend={"noise": {"readout": 0.2}})
    noisy, exact = (qml("predict", run.path, "rows.csv", *more).out for more in ([], ["--set", "backend=simulator"]))
    assert qml("predict", run.path, "rows.csv", "--set", "backend.memory=2GB").out == noisy != exact
    assert (
        "belongs to the run" in qml("predict", run.path, "rows.csv", "-o", run.path / "predictions.csv", expect=2).err
    )
    assert "not a folder" in qml("predict", "spec.yaml", "rows.csv", expect=2).err
