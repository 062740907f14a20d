import json
import math
from pathlib import Path

import jsonschema
import pytest
import yaml

from qmlcli.spec.document import Document
from qmlcli.spec.grids import grid_size
from qmlcli.spec.identity import run_id
from qmlcli.spec.study import expand
from qmlcli.support.errors import InputError
from tests.conftest import ROOT

BASE = "dataset: iris\nencoding: zz\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, *settings):
        Path("s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return expand(Document.read(Path("s.yaml")).with_settings(settings))

    return read


def test_all_mistakes_are_reported_at_once_with_lines_and_suggestions(qml):
    Path("s.yaml").write_text(
        "dataset: irs\n"
        "encoding:\n"
        "  kind: zz\n"
        "  entanglement: lineer\n"
        "  rep: 2\n"
        "model: {kind: vqc, steps: 5, loss: crossentropy}\n"
        "seed: -1\n"
        "seed: 2\n"
        "sweeep: {}\n"
    )
    assert qml("run", "s.yaml", expect=2).err.replace("error: ", "").splitlines() == [
        "s.yaml:1: dataset: unknown kind 'irs'. Did you mean 'iris'?",
        "s.yaml:4: encoding.entanglement: 'lineer' is not a pattern of pairs. Did you mean 'linear'?",
        "s.yaml:5: encoding.rep: unknown key for zz. Did you mean 'reps'?",
        "s.yaml:6: model.loss: 'crossentropy' is not allowed. Did you mean 'cross_entropy'?",
        "s.yaml:6: model.steps: unknown key here. It belongs under 'optimizer'.",
        "s.yaml:7: seed: expected greater than or equal to 0, not -1",
        "s.yaml:8: seed: already given on line 7. Keep one of the two.",
        "s.yaml:9: sweeep: unknown key. Did you mean 'sweep'?",
    ]
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "should hold keys"),
        (BASE, "s.yaml:1: model: missing"),
        (BASE + "modle: qsvc", "^s.yaml:3: modle: unknown key. Did you mean 'model'\\?$"),
        ("dataset: iris\nmodel: qsvc", "needs an encoding"),
        (BASE + "model: {C: 1}", "say which kind: qsvc"),
        (BASE + "model: {kind: qsvc, C: true}", "expected a number, not true"),
        (BASE + "model: {kind: qsvc, C: .nan}", "model.C: expected a valid number"),
        (BASE + "model:\n\tkind: qsvc", "s.yaml:4: YAML allows no tabs"),
        (BASE + "model: {kind: qsvc", "s.yaml:3: .*brackets"),
        (BASE + "model: !!python/object/apply:os.getcwd []", "plain values only"),
        (BASE + "model: qsvc\nbackend: ibm", "backend.max_qpu_seconds: missing"),
        (BASE + "model: qsvc\ntune: {model.c: [1]}", "s.yaml:4: tune.model.c: .*Did you mean 'C'"),
        (BASE + "model: qsvc\ntune: {seed: [1, 2]}", "only preprocess, encoding, model can be tuned"),
        (BASE + "model: qsvc\nsweep:\n  encoding.reps: [1, 0]", "s.yaml:5: encoding.reps: expected greater"),
        (BASE + "model: qsvc\nsweep: {seed: 3}", "expected a list"),
        ("dataset: {path: a.csv}\nmodel: svc", "dataset.label: say which column"),
        ("x: " + "[" * 5000, "nest deeper"),
        ("a: &a [*a]", "aliases expand"),
        (
            "a0: &a0 [1, 2]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "aliases expand",
        ),
        ("#" * 200_000, "larger than the limit"),
        (
            BASE
            + "model: qsvc\nsweep: {"
            + "".join(f"{key}: {[*range(1, 99)]}, " for key in ("seed", "model.C", "encoding.reps"))
            + "}",
            "20,000 runs",
        ),
        (b"\xff\x00\x80", "UTF-8"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_mistakes(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_scalars_are_read_as_people_mean_them(read):
    (spec,) = read(
        "name: 2024\n"
        "dataset: {kind: iris, classes: [no, 007]}\n"
        "preprocess: {scale: [-pi/2, 2pi]}\n"
        "encoding: ZZ\n"
        "model: {kind: vqc, optimizer: {learning_rate: 1e-3}}\n"
        "backend:\n"
    )
    assert (spec.name, spec.dataset.classes, spec.model.optimizer.learning_rate) == ("2024", ("no", "007"), 0.001)
    assert spec.preprocess.scale == (-math.pi / 2, 2 * math.pi)


@pytest.mark.parametrize("charset", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows(read, charset):
    text = BASE + "model: qsvc  # é\n"
    assert read(text.replace("\n", "\r\n").encode(charset)) == read(text)


def test_set_reaches_into_bare_words_and_overrides_a_sweep(read):
    text = BASE + "model: vqc\nsweep: {encoding.reps: [1, 2]}"
    (spec,) = read(text, "model.optimizer.steps=5", "backend.shots=8", "encoding.reps=3")
    assert (spec.model.optimizer.steps, spec.backend.shots, spec.encoding.reps) == (5, 8, 3)
    with pytest.raises(InputError, match=r"^--set: model\.lose: .*'loss'"):
        read(text, "model.lose=x")


def test_the_id_follows_what_decides_the_answer(read):
    def id_with(*settings):
        return run_id(read(BASE + "model: qsvc", *settings)[0])

    assert id_with() == id_with("name=other") == id_with("model.C=1") == id_with("backend.memory=3GB")
    changes = [
        "encoding=z",
        "encoding.reps=1",
        "encoding.bandwidth=2",
        "backend.shots=9",
        "backend.noise=fake_lima",
        "seed=1",
    ]
    assert len({id_with(), *map(id_with, changes)}) == len(changes) + 1


def test_a_file_counts_by_its_bytes_and_not_its_place(read):
    for name, cell in [("a", 1), ("b", 1), ("c", 2)]:
        Path(f"{name}.csv").write_text(f"x,y\n{cell},0\n")
    a, b, c = (run_id(read(f"dataset: {{path: {name}.csv, label: y}}\nmodel: svc")[0]) for name in "abc")
    assert a == b != c


def test_auto_tuning_leaves_given_values_alone(read):
    assert list(read(BASE + "model: qsvc\ntune: auto")[0].grid) == ["encoding.bandwidth", "model.C"]
    assert list(read(BASE + "model: {kind: qsvc, C: 1.0}\ntune: auto")[0].grid) == ["encoding.bandwidth"]


def test_cases_sweeps_controls_and_folds_multiply(read):
    specs = read(
        BASE + "cases: {kernel: {model: qsvc}, circuit: {model: vqc}}\nsweep: {encoding.reps: [1, 2]}\n"
        "controls: [rbf, separable, shuffled]\nevaluation: {folds: 3, repeats: 2}\ntune: auto"
    )
    assert len(specs) == 2 * 2 * 4 * 6
    named = {spec.name: spec for spec in specs}
    for case in ("s-kernel", "s-circuit"):
        assert grid_size(named[f"{case}-rbf"].grid) == grid_size(named[case].grid) > 1
        assert named[f"{case}-separable"].encoding.separable
        assert named[f"{case}-shuffled"].evaluation.shuffle_labels
    assert named["s-circuit-separable"].model.ansatz.separable


def test_the_schema_accepts_every_example_and_refuses_a_misspelling(qml):
    schema = json.loads(qml("schema").out)
    qml("init")
    for path in [Path("spec.yaml"), *(ROOT / "experiments").glob("*.yaml")]:
        jsonschema.validate(yaml.safe_load(path.read_text(encoding="utf-8")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"encoding": {"kind": "zz", "rep": 2}}, schema)
