import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qmlcli
from qmlcli.runs import provenance
from qmlcli.simulators.statevector.engine import Engine
from tests.conftest import ROOT

FILE = {"path": "rows.csv", "label": "label"}


@pytest.fixture(autouse=True)
def rows(qml):
    values = np.random.default_rng(0).random((40, 2)).round(3)
    Path("rows.csv").write_text("x,y,label\n" + "".join(f"{x},{y},{'ab'[int(x > y)]}\n" for x, y in values))


def edit(path, pattern, replacement):
    changed, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(changed)


def nudge(path, name):
    arrays = dict(np.load(path))
    arrays[name].flat[1] += 0.2
    np.savez(path, **arrays)


def pretend_another_machine(monkeypatch):
    monkeypatch.setattr(provenance, "machine", lambda: {"cpu": "another"})


TAMPERINGS = [
    ("qsvc", "metrics", lambda run: edit(run / "metrics.json", r'"accuracy": [\d.]+', '"accuracy": 0.123')),
    ("qsvc", "metrics", lambda run: edit(run / "metrics.json", r'"support": \[', '"support": [0, ')),
    ("qsvc", "predictions", lambda run: edit(run / "predictions.csv", "test,a,a", "test,a,b")),
    ("qsvc", "predictions", lambda run: edit(run / "predictions.csv", "test,a,a", "test,b,a")),
    ("qsvc", "split", lambda run: edit(run / "predictions.csv", ",train,", ",test,")),
    ("qsvc", "data", lambda run: edit(Path("rows.csv"), r"0\.", "1.")),
    ("qsvc", "data", lambda run: Path("rows.csv").unlink()),
    ("qsvc", "spec", lambda run: edit(run / "spec.yaml", "C: 1.0", "C: 2.0")),
    ("qsvc", "preprocessing", lambda run: edit(run / "preprocessing.json", '"offset": 0.0', '"offset": 0.1')),
    ("qsvc", "kernel", lambda run: nudge(run / "kernel.npz", "test")),
    ("qsvc", "weights|predictions", lambda run: nudge(run / "model.npz", "coef")),
    ("qsvc", "files", lambda run: (run / "kernel.npz").unlink()),
    ("vqc", "weights|predictions", lambda run: nudge(run / "model.npz", "weights")),
    ("vqc", "weights", lambda run: edit(run / "history.csv", r"\n50,0", "\n50,1")),
    ("vqc", "metrics", lambda run: edit(run / "metrics.json", '"steps": 200', '"steps": 20')),
]


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize(("model", "stage", "tamper"), TAMPERINGS)
def test_an_edit_fails_at_its_stage(qml, monkeypatch, model, stage, tamper, elsewhere):
    run = qml.run(dataset=FILE, model=model)
    if elsewhere:
        pretend_another_machine(monkeypatch)
    qml("verify", run.path)
    tamper(run.path)
    assert re.search(f"at the stage ({stage}):", qml("verify", run.path, expect=1).out)


def test_a_failure_names_changed_versions(qml):
    run = qml.run()
    edit(run.path / "provenance.json", r'"numpy": "[^"]*"', '"numpy": "1.0"')
    assert "numpy" not in qml("verify").out
    edit(run.path / "metrics.json", r'"f1": 0', '"f1": 1')
    assert f"numpy was 1.0, and is now {np.__version__}" in qml("verify", expect=1).out


def perturb_simulator(monkeypatch, size):
    run = Engine.run

    def perturbed(*arguments, **options):
        values, pull_back = run(*arguments, **options)
        return values * (1 + size), pull_back

    monkeypatch.setattr(Engine, "run", perturbed)


def test_training_that_blows_up_rounding_passes_only_on_another_machine(qml, monkeypatch):
    qml.run(dataset="circles", model={"kind": "reuploading", "layers": 8, "optimizer": {"kind": "lbfgs", "steps": 300}})
    perturb_simulator(monkeypatch, 1e-15)
    assert "stage weights" in qml("verify", expect=1).out
    pretend_another_machine(monkeypatch)
    assert "another path" in qml("verify").out
    perturb_simulator(monkeypatch, 1e-3)
    assert "stage weights" in qml("verify", expect=1).out


def test_the_reference_runs_verify_with_loops_compiled_for_the_plainest_cpu(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "qmlcli", "verify", ROOT / "results" / "reference"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("ok ") == 6 and "Compiling" in done.stderr


def test_the_reference_runs_are_those_of_the_experiments(qml):
    specs = sorted((ROOT / "experiments").glob("*_[qv][sq]*c.yaml"))
    plans = qml("plan", *specs, "--out", ROOT / "results" / "reference", "--json").out.splitlines()
    assert [json.loads(plan)["finished"] for plan in plans] == [True] * 6


def test_data_that_have_moved_can_be_pointed_to(qml):
    qml.run(dataset=FILE)
    Path("elsewhere").mkdir()
    shutil.move("rows.csv", "elsewhere")
    assert "--data" in qml("verify", expect=1).out
    qml("verify", "--data", "elsewhere")


def test_nothing_to_verify_is_no_success(qml):
    Path("results").mkdir()
    assert "no run" in qml("verify", expect=2).err


def test_a_newer_format_is_refused_by_name_and_left_alone(qml):
    run = qml.run()
    edit(run.path / "metrics.json", '"format": 1', '"format": 2')
    for command in (["verify"], ["run", "spec.yaml", "--force"], ["predict", run.path, "rows.csv"]):
        assert f"{run.path} has format 2" in qml(*command, expect=2).err


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests" / "format_1" / "results").iterdir()), ids=lambda path: path.name
)
def test_folders_of_format_1_open_whole(qml, folder):
    """These folders are never regenerated: every release must read them as they are."""
    qml("verify", folder)
    run = qmlcli.load(folder)
    assert (
        run.predict(ROOT / "tests" / "format_1" / "rows.csv")[run.predictions.row].astype(str)
        == run.predictions.predicted
    ).all()
    assert qml("compare", folder, "--json").out
    qml("report", folder)


@pytest.mark.parametrize(
    ("name", "old", "new", "stage"),
    [
        ("provenance.json", '"zz"', '"amplitude"', "spec"),
        ("provenance.json", '"split": "', '"split": "0', "split"),
        ("tuning.csv", "\n10,", "\n1000,", "tuning"),
        ("predictions.csv", "score_setosa,score_versicolor", "score_versicolor,score_setosa", "predictions"),
    ],
)
def test_relabelled_records_fail(qml, name, old, new, stage):
    run = qml.run(tune={"model.C": [1, 10]})
    edit(run.path / name, old, new)
    assert f"stage {stage}:" in qml("verify", expect=1).out


def test_moved_files_of_one_name_are_told_apart(qml):
    lines = Path("rows.csv").read_text().splitlines(keepends=True)
    for side, rows in {"train": lines[:-8], "test": lines[:1] + lines[-8:]}.items():
        Path("old", side).mkdir(parents=True)
        Path("old", side, "d.csv").write_text("".join(rows))
    qml.run(dataset=FILE | {"path": "old/train/d.csv", "test_path": "old/test/d.csv"})
    Path("old").rename("new")
    assert "ok" in qml("verify", "--data", "new").out
