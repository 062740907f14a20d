import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import qmlcli
from qmlcli.support.text import aligned

FOLDS = {"folds": 4, "repeats": 2}
NOISY = {"kind": "moons", "rows": 80, "noise": 0.35, "seed": 1}


def compared(qml, *options):
    return json.loads(qml("compare", "--json", *options).out)


def is_right(run):
    test = run.predictions.side(test=True)
    return test.label == test.predicted


def test_only_differing_settings_get_a_column(qml):
    qml.runs(sweep={"encoding.reps": [1, 2], "model.C": [1, 10]}, controls=["rbf"])
    assert compared(qml)["differing"] == ["encoding.reps", "model.C"]
    lines = qml("compare").out.splitlines()
    assert lines[0].split()[:4] == ["#", "name", "encoding.reps", "model.C"]
    assert len(lines) == 1 + 6 + 1


def test_a_shared_split_gets_mcnemar_and_holm(qml):
    runs = qml.runs(dataset=NOISY | {"rows": 300}, sweep={"encoding.bandwidth": [0.5, 3, 9]})
    first, *others = compared(qml)["rows"]
    assert first["verdict"] == "baseline"
    expected = []
    for run in runs[1:]:
        wins, losses = (is_right(run) > is_right(runs[0])).sum(), (is_right(run) < is_right(runs[0])).sum()
        expected.append(stats.binomtest(wins, wins + losses).pvalue)
    assert [row["contrast"]["p"] for row in others] == pytest.approx(expected)
    assert min(row["contrast"]["p_holm"] for row in others) == pytest.approx(2 * min(expected))
    assert others[-1]["verdict"] == "worse accuracy than #1"
    assert compared(qml, "--baseline", "3")["rows"][0]["verdict"] == "better accuracy than #3"
    assert [*first["metrics"]["accuracy"].values()][1:] == pytest.approx(runs[0].metrics["test"]["accuracy_interval"])


def test_shared_folds_get_the_corrected_test_and_interval(qml):
    runs = qml.runs(dataset=NOISY, evaluation=FOLDS, controls=["rbf"])
    ours, theirs = np.reshape([run.metrics["test"]["accuracy"] for run in runs], (2, 8))
    row, control = compared(qml)["rows"]
    assert (len(row["runs"]), control["verdict"]) == (8, "baseline")
    widening = np.sqrt(1 + 8 / 3)
    t = stats.ttest_rel(ours, theirs).statistic / widening
    assert row["contrast"]["p"] == pytest.approx(2 * stats.t.sf(abs(t), 7))
    low, _ = stats.t.interval(0.95, 7, ours.mean(), stats.sem(ours) * widening)
    assert (row["metrics"]["accuracy"]["mean"], row["metrics"]["accuracy"]["low"]) == pytest.approx((ours.mean(), low))


def test_seeds_on_one_split_add_no_evidence(qml):
    sections = {"dataset": {"kind": "adhoc", "seed": 3}, "controls": ["rbf"]}
    qml.runs("--out", "one", **sections)
    qml.runs("--out", "many", **sections, sweep={"seed": [0, 1, 2, 3, 4, 5]})
    one, many = (compared(qml, folder)["rows"][0] for folder in ("one", "many"))
    assert len(many["runs"]) == 6
    assert (many["metrics"], many["contrast"]["p"]) == (one["metrics"], one["contrast"]["p"])


def test_a_perfect_score_on_every_fold_keeps_an_interval(qml):
    qml.runs(dataset={"kind": "iris", "classes": ["setosa", "virginica"]}, model="svc", evaluation=FOLDS)
    accuracy = compared(qml)["rows"][0]["metrics"]["accuracy"]
    wilson = stats.binomtest(100, 100).proportion_ci(method="wilson")
    assert accuracy == pytest.approx({"mean": 1, "low": wilson.low, "high": 1})


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"dataset": "wine", "preprocess.pca": 4},
        {"evaluation.test_size": 0.2},
        {"evaluation.shuffle_labels": True},
    ],
)
def test_runs_on_different_rows_are_never_paired(qml, change):
    qml.runs(cases={"a": {}, "b": change | {"model.C": 3}})
    for options in ((), ("--baseline", "spec-a")):
        assert [row["contrast"] for row in compared(qml, *options)["rows"]] == [None, None]


def test_each_row_meets_the_control_with_its_own_settings_and_budget(qml):
    tunings = {"small": {"tune": {"model.C": [1, 10]}}, "large": {"tune": "auto"}}
    qml.runs(dataset=NOISY, cases=tunings, controls=["rbf", "separable"])
    for control in ("rbf", "separable"):
        rows = {row["row"]: row for row in compared(qml, "--baseline", control)["rows"]}
        own = [row for row in rows.values() if "control" not in row["settings"]]
        assert [rows[row["contrast"]["baseline"]]["name"] for row in own] == [f"{r['name']}-{control}" for r in own]


def test_tuned_scores_on_shuffled_labels_sit_at_chance(qml):
    sections = {"evaluation": {"folds": 5, "shuffle_labels": True}, "tune": "auto", "sweep": {"seed": [0, 1, 2, 3]}}
    qml.runs(dataset={"kind": "circles", "rows": 100}, **sections)
    (row,) = compared(qml)["rows"]
    assert row["metrics"]["accuracy"]["mean"] == pytest.approx(0.5, abs=3 * np.sqrt(0.25 / 400))


def test_regression_is_tested_on_its_errors(qml):
    runs = qml.runs(dataset="diabetes", model="svr", sweep={"model.C": [0.001, 1]})
    tests = [run.predictions.side(test=True) for run in runs]
    errors = [(test.label.astype(float) - test.predicted.astype(float)) ** 2 for test in tests]
    row = compared(qml)["rows"][1]
    assert row["contrast"]["p"] == pytest.approx(stats.ttest_rel(*errors).pvalue)
    assert (row["verdict"], row["contrast"]["difference"] < 0) == ("better RMSE than #1", True)


def test_back_ends_are_set_against_the_exact_one(qml):
    sampled, exact = qml.runs(sweep={"backend.shots": [8, None]})
    result = compared(qml)
    (found,) = result["backends"]
    errors = np.concatenate(
        [sampled.arrays("kernel.npz")[s] - exact.arrays("kernel.npz")[s] for s in ("train", "test")]
    )
    assert (found["kernel_rms"], found["kernel_max"]) == pytest.approx((np.sqrt(np.mean(errors**2)), abs(errors).max()))
    ours, theirs = (run.predictions.side(test=True) for run in (sampled, exact))
    assert [each["row"] for each in found["changed"]] == ours.row[ours.predicted != theirs.predicted].tolist() != []
    assert [(row["circuits"], row["shots"]) for row in result["rows"]] == [(10_185, 0), (10_185, 8 * 10_185)]
    assert "predictions changed" in qml("compare").out


def test_cost_does_not_depend_on_which_run_measured_a_shared_kernel(qml):
    qml.runs(backend={"shots": 10}, sweep={"model.C": [1, 2]})
    assert {row["shots"] for row in compared(qml)["rows"]} == {101_850}


def test_filtering_and_sorting(qml):
    qml.runs(sweep={"encoding": ["zz", "angle"], "model.C": [0.01, 1, 100], "seed": [0, 1]})

    def column(key, *options):
        return [row["settings"][key] for row in compared(qml, *options)["rows"]]

    assert column("model.C", "--where", "encoding=zz", "--where", "model.C>=1") == [1, 100]
    assert column("model.C", "--where", "model.C=0.01,1e2", "--where", "encoding.kind!=a*") == [0.01, 100]
    assert column("model.C", "--sort", "-model.C") == [100, 100, 1, 1, 0.01, 0.01]
    assert column("seed", "--each", "--where", "model.C=1") == [0, 1, 0, 1]
    scores = [row["metrics"]["auc"]["mean"] for row in compared(qml, "--sort", "auc")["rows"]]
    assert scores == sorted(scores, reverse=True)
    assert "AUC" not in qml("compare", "--metrics", "accuracy,F1").out
    assert qmlcli.compare(where="seed=1", sort="auc").to_json() == compared(qml, "--where", "seed=1", "--sort", "auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--where", "modl.C=1"], "Did you mean 'model.C'?"),
        (["--where", "model"], "as in model=qsvc"),
        (["--where", "model.C>big"], "needs a number"),
        (["--where", "model=vqc"], "No run has model=vqc"),
        (["--sort", "acuracy"], "Did you mean 'accuracy'?"),
        (["--baseline", "rbf"], "matches no row"),
        (["--metrics", "r2"], "no 'r2'"),
        (["--csv", "--md"], "only one"),
        (["nowhere"], "not a folder"),
    ],
)
def test_mistakes_name_their_remedy(qml, options, message):
    qml.run()
    assert message in qml("compare", *options, expect=2).err


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("metrics.json", lambda text: text[:40]),
        ("metrics.json", lambda text: text.replace('"accuracy": ', '"accuracy": "high", "was": ')),
        ("metrics.json", lambda text: text.replace('"format": 1', '"format": 99')),
        ("metrics.json", lambda text: text.replace('"confusion"', '"confusing"')),
        ("provenance.json", lambda text: text.replace('"split"', '"splat"')),
        ("predictions.csv", lambda text: text[: text.rindex("\n", 0, -1) + 1]),
    ],
)
def test_a_damaged_folder_is_named_and_hides_no_other(qml, name, damage):
    runs = qml.runs(sweep={"model.C": [1, 2, 3]})
    path = runs[1].path / name
    path.write_text(damage(path.read_text()))
    result = qml("compare", "--json")
    assert runs[1].path.name in result.err
    assert json.loads(result.out)["rows"][-1]["contrast"]["baseline"] == 1


def test_a_copy_of_a_run_counts_once(qml):
    run = qml.run()
    shutil.copytree(run.path, Path("backup", run.path.name))
    assert [len(row["runs"]) for row in compared(qml, "results", "backup")["rows"]] == [1]


def test_names_stay_text_in_every_format(qml):
    qml.run("--set", r"name='=A1|<b>_50% & \input{x} [red]$'")
    assert r"=A1|<b>_50% & \input{x} [red]$" in qml("compare").out
    (record,) = csv.DictReader(io.StringIO(qml("compare", "--csv").out))
    assert record["name"].startswith("'=A1") and 0 < float(record["auc_low"]) < float(record["auc"])
    assert r"=A1\|\<b\>\_50% \& \\input{x} \[red\]\$" in qml("compare", "--md").out
    latex = qml("compare", "--latex").out
    assert r"\_50\% \& {\textbackslash}input\{x\} [red]\$" in latex and r"\input" not in latex


def test_a_narrow_terminal_gets_whole_cells():
    assert aligned([["#", "name", "score"], ["1", "量子", "0.95"]], 10) == [
        "#  name",
        "1  量子",
        "",
        "#  score",
        "1  0.95",
    ]


def test_folds_can_be_tested_on_another_metric(qml):
    qml.runs(dataset=NOISY, evaluation=FOLDS, sweep={"encoding.bandwidth": [1, 30]})
    first, second = compared(qml, "--test", "auc")["rows"]
    gap = second["metrics"]["auc"]["mean"] - first["metrics"]["auc"]["mean"]
    assert (second["contrast"]["metric"], second["contrast"]["difference"]) == ("auc", pytest.approx(gap))
    assert "accuracy gap" in qml("compare", "--metrics", "auc").out


def test_a_test_on_some_of_the_folds_says_so(qml):
    runs = qml.runs(dataset=NOISY, evaluation={"folds": 3}, controls=["rbf"])
    shutil.rmtree(runs[-1].path)
    assert compared(qml)["rows"][0]["verdict"].endswith("on 2 of 3 splits")


def test_a_truncated_or_noisier_back_end_is_not_the_reference(qml):
    backends = [{"truncation": 0.2}, {"noise": {"readout": 0.3}}, {"noise": {"one_qubit": 1e-4}}]
    qml.runs(dataset=NOISY, sweep={"backend": backends})
    result = compared(qml)
    (reference,) = {each["reference"] for each in result["backends"]}
    assert result["rows"][reference - 1]["settings"]["backend.noise.one_qubit"] == 1e-4


def test_other_data_and_other_grids_are_shown(qml):
    qml.runs(cases={"low": {"tune": {"model.C": [0.1, 1]}}, "high": {"tune": {"model.C": [10, 100]}}})
    qml.runs("--set", "name=other", dataset=NOISY, controls=["rbf"])
    assert compared(qml, "--where", "name!=other")["differing"] == ["dataset", "tune.model.C"]


def test_the_rbf_control_is_not_handicapped(qml):
    sections = {"encoding": "amplitude", "preprocess": {"scale": "none"}, "tune": {"encoding.copies": [1, 2]}}
    _, control = qml.runs(dataset="wine", model={"kind": "qsvc", "C": 1000}, controls=["rbf"], **sections)
    assert (control.spec.preprocess.scale, control.tuned_spec.model.C) == ("standard", 1000)
