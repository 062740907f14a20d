import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import qmlcli
from qmlcli.backends.simulator import Simulator
from qmlcli.runs.problem import Datasets, Problem
from qmlcli.runs.stored import FEATURES, KERNEL
from tests.conftest import ROOT

SIX = [f"{data}_{model}" for data in ("circles", "adhoc", "iris") for model in ("qsvc", "vqc")]
EXAMPLES = sorted(path.stem for path in (ROOT / "experiments").glob("*.yaml"))


@pytest.fixture
def measured(monkeypatch):
    """The shape of each matrix that the simulator computes."""
    shapes, compute = [], Simulator.exact_overlaps

    def recording(*arguments):
        shapes.append((matrix := compute(*arguments)).shape)
        return matrix

    monkeypatch.setattr(Simulator, "exact_overlaps", recording)
    return shapes


def test_the_textbook_case(qml):
    run = qmlcli.run(ROOT / "experiments" / "adhoc_qsvc.yaml")
    assert run.metrics["model"]["n_support"] == [9, 10]
    assert run.metrics["model"]["support"] == [3, 6, 7, 8, 9, 11, 12, 17, 19, 21, 22, 24, 25, 26, 27, 31, 33, 38, 39]
    assert run.metrics["test"]["accuracy"] == 1.0


@pytest.mark.parametrize("name", SIX)
def test_mean_accuracy_over_ten_seeds(qml, name):
    seeds = ["--set", f"sweep.seed={[*range(10)]}", "--set", "dataset.seed=null"][: 2 if "iris" in name else 4]
    lines = qml("run", ROOT / "experiments" / f"{name}.yaml", *seeds, "--json").out.splitlines()
    assert len(lines) == 10
    assert np.mean([json.loads(line)["metrics"]["test"]["accuracy"] for line in lines]) >= 0.93


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in (*SIX, "hardware", "study", "wide")])
def test_every_example_runs_and_verifies(qml, name):
    assert name in qml("run", ROOT / "experiments" / f"{name}.yaml").out
    assert "differs" not in qml("verify").out


def test_rings_separate_only_once_lifted(qml):
    scores = {run.name: run.metrics["test"]["accuracy"] for run in qmlcli.run(ROOT / "experiments" / "classical.yaml")}
    assert scores["classical-linear"] < 0.65 and scores["classical-lifted"] > 0.95


def test_the_folder_agrees_with_scikit_learn(qml):
    run = qml.run(dataset="wine", preprocess={"pca": 2})
    train, test, kernel = run.predictions.side(test=False), run.predictions.side(test=True), run.arrays(KERNEL)
    features = run.arrays(FEATURES)
    np.testing.assert_allclose(kernel["test"], qmlcli.QuantumKernel()(features["test"], features["train"]), atol=1e-12)
    machine = SVC(kernel="precomputed", break_ties=True).fit(kernel["train"], train.label)
    assert (machine.predict(kernel["test"]) == test.predicted).all()
    assert machine.support_.tolist() == run.metrics["model"]["support"]

    right = int((test.label == test.predicted).sum())
    one_hot = test.label[:, None] == np.array(run.metrics["classes"])
    assert run.metrics["test"] == {
        "rows": 54,
        "accuracy": pytest.approx(metrics.accuracy_score(test.label, test.predicted)),
        "accuracy_interval": pytest.approx([*binomtest(right, 54).proportion_ci(method="wilson")]),
        "balanced_accuracy": pytest.approx(metrics.balanced_accuracy_score(test.label, test.predicted)),
        "f1": pytest.approx(metrics.f1_score(test.label, test.predicted, average="macro")),
        "auc": pytest.approx(metrics.roc_auc_score(one_hot, test.scores)),
        "majority_accuracy": pytest.approx(np.mean(test.label == "class_1")),
        "confusion": metrics.confusion_matrix(test.label, test.predicted).tolist(),
    }


def test_regression_scores_agree_with_scikit_learn(qml):
    run = qml.run(dataset="diabetes", preprocess={"pca": 3}, encoding="angle", model="qsvr")
    test = run.predictions.side(test=True)
    truth, predicted = test.label.astype(float), test.predicted.astype(float)
    assert run.metrics["test"]["r2"] == pytest.approx(metrics.r2_score(truth, predicted))
    assert run.metrics["test"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, predicted))


def test_tuning_is_a_grid_search_within_the_training_rows(qml):
    run = qml.run(preprocess={"scale": [0, 1]}, tune={"encoding.bandwidth": [0.1, 2], "model.C": [0.1, 10]})
    problem = Problem.of(run.spec, Datasets())
    assert not {*np.concatenate([np.concatenate(fold) for fold in problem.tuning_splits()])} & {*problem.split.test}
    grid = [{"qsvc__encoding": [{"kind": "zz", "bandwidth": each}], "qsvc__C": [0.1, 10]} for each in (0.1, 2)]
    search = GridSearchCV(make_pipeline(MinMaxScaler(), qmlcli.QSVC()), grid, cv=problem.tuning_splits(), refit=False)
    search.fit(problem.dataset.features, problem.dataset.labels)
    with (run.path / "tuning.csv").open() as file:
        scores = [float(row["score"]) for row in csv.DictReader(file)]
    np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"])
    best = search.best_params_
    assert run.metrics["tuned"] == {
        "encoding.bandwidth": best["qsvc__encoding"]["bandwidth"],
        "model.C": best["qsvc__C"],
    }


def test_a_finished_run_is_shown_and_not_repeated(qml, measured):
    first, again = qml("run", qml.spec()), qml("run", qml.spec())
    assert "already finished" in again.err and again.out == first.out and len(measured) == 2
    (folder,) = Path("results").glob("spec-*")
    (folder / "notes.txt").write_text("mine")
    qml("run", qml.spec(), "--force")
    assert len(measured) == 4 and (folder / "notes.txt").read_text() == "mine"


def test_a_kernel_is_computed_once_for_all_penalties_and_folds(qml, measured):
    qml.runs(sweep={"model.C": [1, 2, 3]})
    assert measured == [(105, 105), (45, 105)]
    measured.clear()
    runs = qml.runs(preprocess={"scale": "none"}, evaluation={"folds": 3, "repeats": 2}, tune={"model.C": [1, 2]})
    assert len(runs) == 6 and measured == [(150, 150)]
    qml("verify")


def test_changing_only_the_penalty_measures_nothing_again(qml):
    first, second = (qml.run("--set", f"model.C={penalty}", backend={"shots": 100}) for penalty in (1, 2))
    assert (first.provenance["backend"]["circuits"], second.provenance["backend"]["circuits"]) == (10_185, 0)
    assert (first.arrays(KERNEL)["train_raw"] == second.arrays(KERNEL)["train_raw"]).all()
    for change in ("encoding=z", "encoding.reps=1", "encoding.bandwidth=2", "backend.shots=99", "seed=1"):
        assert qml.run("--set", change, backend={"shots": 100}).provenance["backend"]["circuits"] == 10_185


def test_an_estimated_kernel_is_repaired_and_the_raw_one_kept(qml):
    run = qml.run(dataset={"kind": "iris", "subsample": 55}, backend={"shots": 100})
    kernel = run.arrays(KERNEL)
    assert kernel["train"].shape == (38, 38) and (kernel["train"] == kernel["train"].T).all()
    assert np.linalg.eigvalsh(kernel["train_raw"])[0] < 0 <= np.linalg.eigvalsh(kernel["train"])[0] + 1e-10
    change = np.linalg.norm(kernel["train"] - kernel["train_raw"]) / np.linalg.norm(kernel["train_raw"])
    assert run.metrics["model"]["correction"] == pytest.approx(change)


def test_mitigation_brings_the_kernel_closer_and_keeps_the_raw_scores(qml):
    noisy = {"noise": {"two_qubit": 0.02, "readout": 0.03}}
    exact, raw, mitigated = (
        qml.run(dataset="moons", backend=each)
        for each in ({}, noisy, noisy | {"mitigation": ["readout", "depolarising"]})
    )
    raw_error, error = (
        np.abs(run.arrays(KERNEL)["test"] - exact.arrays(KERNEL)["test"]).mean() for run in (raw, mitigated)
    )
    assert error < raw_error / 5
    assert mitigated.metrics["unmitigated"] == {side: raw.metrics[side] for side in ("train", "test")}


BRIEF = {"optimizer": {"steps": 3, "batch_size": 4}}
TRAINABLE = {"kind": "angle", "trainable": ["scales"]}
METHODS = {
    "qsvc": {},
    "tuned": {"tune": {"encoding.bandwidth": [1, 2], "model.C": [1, 2]}, "evaluation": {"tune_folds": 2}},
    "pooled": {"tune": {"model.C": [1, 2]}, "preprocess": {"scale": "none"}, "evaluation": {"tune_folds": 2}},
    "projected": {"model": {"kind": "qsvc", "kernel": "projected"}},
    "nystroem": {"model": {"kind": "qsvc", "kernel": {"kind": "nystroem", "landmarks": 4}}},
    "aligned": {"encoding": TRAINABLE, "model": {"kind": "qsvc", "align": BRIEF}},
    "aligned projected": {"encoding": TRAINABLE, "model": {"kind": "qsvc", "kernel": "projected", "align": BRIEF}},
    "spectral": {"model": "spectral"},
    "kpca": {"model": {"kind": "kpca", "classifier": "logistic"}},
    "vqc": {"model": {"kind": "vqc", "ansatz": {"reps": 1}, **BRIEF}},
    "tuned spsa": {
        "model": {"kind": "vqc", "optimizer": {"kind": "spsa", "steps": 2}},
        "tune": {"encoding.reps": [1, 2]},
        "evaluation": {"tune_folds": 2},
    },
    "qnn": {"encoding": "amplitude", "model": {"kind": "qnn", "observable": {"X0": 1, "Z0": 1}, **BRIEF}},
    "reuploading": {"model": {"kind": "reuploading", "layers": 1, **BRIEF}},
    "qsvr": {"dataset": {"kind": "diabetes", "columns": [2, 8], "subsample": 12}, "model": "qsvr"},
    "vqr": {"dataset": {"kind": "diabetes", "columns": [2, 8], "subsample": 12}, "model": {"kind": "vqr", **BRIEF}},
}
BACKENDS = {
    "exact": {},
    "shots": {"shots": 64},
    "noise": {"shots": 64, "noise": "fake_manila", "mitigation": ["readout"]},
    "aer": {"kind": "aer", "shots": 64},
    "evaluating only": {"shots": 64, "train_on": "simulator"},
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_on_every_back_end_as_planned(qml, method, backend):
    sections = {"dataset": {"kind": "moons", "rows": 12}, "backend": BACKENDS[backend]} | METHODS[method]
    planned = json.loads(qml("plan", qml.spec(**sections), "--json").out)
    assert not Path("results").exists()
    run = qml.run(**sections)
    assert (planned["id"], planned["circuits"], planned["shots"]) == (
        run.id,
        *map(run.provenance["backend"].get, ("circuits", "shots")),
    )
    qml("verify")


def test_the_plan_says_how_many_shots_a_kernel_needs(qml):
    sections = {"dataset": "wine", "preprocess": {"pca": 10, "scale": [0, 3]}}
    lost = json.loads(qml("plan", qml.spec(**sections, backend={"shots": 100}), "--json").out)["resolution"]
    enough = json.loads(qml("plan", qml.spec(**sections, backend={"shots": lost["shots_needed"]}), "--json").out)
    assert not lost["resolved"] and enough["resolution"]["resolved"]
    assert enough["resolution"]["spread"] == pytest.approx(3 * enough["resolution"]["shot_noise"], rel=0.01)


def test_a_constant_model_says_so(qml):
    printed = qml("run", qml.spec(dataset="breast_cancer", preprocess={"pca": 2}, model={"kind": "qsvc", "C": 1e-6}))
    assert "predicts one class" in printed.err and "majority  accuracy 0.626" in printed.out


def test_default_scaling_makes_no_zero_row_and_wraps_no_feature(qml):
    Path("ends.csv").write_text("x,y,label\n" + "1,1,a\n2,1,b\n1,2,b\n" * 4)
    dataset = {"path": "ends.csv", "label": "label"}
    for encoding in ("z", {"kind": "z", "reps": 1}, "zz", "iqp", "angle", {"kind": "angle", "reps": 2}, "amplitude"):
        run = qml.run(dataset=dataset, encoding=encoding)
        labels = run.predictions.side(test=False).label
        assert run.arrays(KERNEL)["train"][labels[:, None] != labels].max() < 0.95


def test_a_row_that_cannot_be_encoded_is_named_by_its_line(qml):
    Path("rows.csv").write_text("x,y,label\n" + "1,2,a\n2,1,b\n" * 3 + "0,0,a\n")
    spec = qml.spec(dataset={"path": "rows.csv", "label": -1}, encoding="amplitude")
    assert "rows.csv, line 8 is all zeros" in qml("run", spec, expect=2).err


def test_one_failed_run_does_not_stop_the_others(qml):
    printed = qml("run", qml.spec(sweep={"encoding": ["basis", "zz"]}), "--json", expect=3)
    assert len(printed.out.splitlines()) == 1 and "binarize" in printed.err and "1 of 2 runs failed" in printed.err


@pytest.mark.parametrize("name", ["../../out", "/etc/x", "..", "[red]a\x1b[2J", "é" * 200])
def test_a_name_stays_inside_the_results_folder_and_stays_text(qml, name):
    printed = qml("run", qml.spec(), "--set", f"name={json.dumps(name)}")
    (folder,) = Path("results").glob("[!.]*")
    assert qmlcli.load(folder).name == name and {path.name for path in Path().iterdir()} == {"results", "spec.yaml"}
    assert printed.out.startswith(name.replace("\x1b", "\\x1b"))


def test_the_starter_spec_runs_and_is_never_overwritten(qml):
    qml("init")
    assert len(qml("run", "spec.yaml", "--json").out.splitlines()) == 2
    assert "exists" in qml("init", expect=2).err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic"}),
        (["run", "wrong.yaml"], {"numpy"}),
        (["run", "spec.yaml"], {"qiskit", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(qml, arguments, unwanted):
    qml.spec(), qml.spec("wrong", model="qsv")
    script = "import sys; from qmlcli.cli import invoke; invoke(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    ).stdout
    assert "qmlcli.cli" in loaded.split() and not unwanted & {*loaded.split()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["sweep={model.C: [1, 2]}", "tune={model.C: [3, 4]}"], "tuning would override"),
        (["dataset=rows.csv"], "{path: FILE"),
        (["dataset={path: rows.csv, target: y}"], "Did you mean 'label'"),
        (["encoding={kind:zz}"], "space after each colon"),
        (["preprocess.scale=[1, 0]"], "--set: preprocess"),
        (["dataset={path: absent.csv, label: y}", "dataset.decimal=,"], "no file"),
    ],
)
def test_usual_slips_name_their_remedy(qml, options, message):
    assert message in qml("run", qml.spec(), *(f"--set={option}" for option in options), expect=2).err


def test_a_case_keeps_its_value_in_a_sweep_and_numpy_values_serve(qml):
    spec = {"dataset": "iris", "model": "svc", "cases": {"a": {"model.C": 7}, "b": {}}}
    runs = qmlcli.run(spec | {"sweep": {"model.C": np.arange(1, 3)}, "tune": {"preprocess.pca": list(np.arange(1, 3))}})
    assert [run.spec.model.C for run in runs] == [7, 1, 2]


def test_training_that_explodes_is_no_result(qml):
    model = {"kind": "vqr", "optimizer": {"kind": "gd", "learning_rate": 5}}
    assert "diverged" in qml("run", qml.spec(dataset="diabetes", preprocess={"pca": 2}, model=model), expect=3).err
