import base64
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import sqrtm

import qmlcli
from qmlcli.analysis import diagnostics
from qmlcli.analysis.evidence import Evidence
from qmlcli.analysis.report.regions import data_panels

SMALL = {"kind": "moons", "rows": 40}
QUICK_VQC = {"kind": "vqc", "optimizer": {"kind": "adam", "steps": 3}}


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.tags, self.links, self.texts, self.figures = set(), [], [], {}
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.add(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attributes["src"].partition(",")[2]))
            self.figures[attributes["alt"]] = [text.strip() for text in svg.itertext()]

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_a_kernel_run_gets_its_figures_and_diagnostics_offline(qml):
    run = qml.run(dataset="adhoc")
    assert qml("report", run.path).out.strip() == "report.html"
    page = Page()
    drawn = {"Data and decision regions", "Confusion matrix", "Kernel matrices", "Circuit"}
    assert set(page.figures) == drawn | {"Spectrum", "Concentration", "Accuracy against shots"}
    assert {"Target alignment", "Geometric difference", "Model complexity", "Rows shared by train and test"} < {
        *page.texts
    }
    assert {"support vector", "true classes (white: the gap between them)"} < {
        *page.figures["Data and decision regions"]
    }
    assert all(link.startswith(("data:", "#")) for link in page.links) and not page.tags & {"script", "link"}


@pytest.mark.parametrize(
    ("sections", "titles"),
    [
        ({"model": QUICK_VQC}, {"Loss", "Gradient variance", "Accuracy against shots"}),
        ({"model": {"kind": "qsvc", "kernel": "projected"}, "backend": {"shots": 50}}, {"Concentration"}),
        ({"model": {"kind": "qsvc", "kernel": {"kind": "nystroem", "landmarks": 5}}}, {"Accuracy against shots"}),
        ({"encoding": "basis", "preprocess": {"binarize": "median"}}, {"Data"}),
        ({"preprocess": {"pca": 1}, "encoding": "angle"}, {"Data and decision regions"}),
        ({"model": "spectral"}, {"Data and decision regions", "Spectrum"}),
        ({"model": "kpca"}, {"Components"}),
        ({"model": "mlp"}, {"Loss", "Confusion matrix"}),
        ({"evaluation": {"test_size": 0}}, {"Confusion matrix"}),
        (
            {"dataset": "diabetes", "preprocess": {"pca": 2}, "model": QUICK_VQC | {"kind": "vqr"}},
            {"Predicted against true"},
        ),
    ],
)
def test_every_kind_of_run_is_drawn(qml, sections, titles):
    qml.run(**{"dataset": SMALL} | sections)
    assert not qml("report").err
    assert titles < {*Page().texts}


def test_a_study_is_drawn_against_each_swept_value_and_exported(qml):
    qml.runs(dataset=SMALL, sweep={"encoding.reps": [1, 2], "backend.shots": [10, None]}, controls=["rbf"])
    qml("report", "--details", "0", "--figures", "pdf")
    figures = Page().figures
    assert [*figures] == ["Test accuracy", "Test accuracy against encoding.reps", "Test accuracy against backend.shots"]
    assert {"10", "exact", "reps 2", "rbf"} < {*figures["Test accuracy against backend.shots"]}
    assert [path.read_bytes()[:5] for path in Path("pdf").iterdir()] == [b"%PDF-"] * 3
    written = qmlcli.report(details=0, figures="svg", figure_format="svg")
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in written.figures] == ["svg"] * 3


def test_labels_stay_text_and_the_data_file_is_not_needed(qml):
    labels = ["<script>", r"$\frac$", "_量子 & co"]
    rows = np.random.default_rng(0).random((30, 2))
    Path("rows.csv").write_text(
        "<i>,$b$,y\n" + "".join(f"{a},{b},{labels[i % 3]}\n" for i, (a, b) in enumerate(rows)), "utf-8"
    )
    qml.run("--set", "name=<img>x", dataset={"path": "rows.csv", "label": "y"})
    Path("rows.csv").unlink()
    assert not qml("report").err
    page = Page()
    assert "<img>x" in page.texts and "script" not in page.tags
    assert {*labels, "<i>", "$b$"} < {*page.figures["Data and decision regions"]}
    assert {*labels} < {*page.figures["Confusion matrix"]}


def test_someone_elses_file_is_not_overwritten(qml):
    qml.run(dataset=SMALL)
    Path("report.html").write_text("my notes")
    assert "not a qmlcli report" in qml("report", expect=2).err
    assert Path("report.html").read_text() == "my notes"
    pages = [qml("report", "-o", "ours.html") and Path("ours.html").read_bytes() for _ in range(2)]
    assert pages[0] == pages[1]


@pytest.mark.parametrize("name", ["kernel.npz", "model.npz", "features.npz", "spec.yaml", "preprocessing.json"])
def test_a_damaged_run_is_named_and_the_rest_drawn(qml, name):
    first, second = qml.runs(dataset=SMALL, sweep={"model.C": [1, 2]})
    shutil.copy(first.path / "predictions.csv", first.path / name)
    assert first.path.name in qml("report").err
    assert second.path.name in Page().texts


def test_shading_is_the_models_prediction(qml):
    run = qml.run(dataset={"kind": "circles", "noise": 0.02}, model="svc")
    (panel,) = data_panels(Evidence(run))
    axes = panel.figure.axes[0]
    image, (left, right, bottom, top) = axes.images[0].get_array(), axes.images[0].get_extent()
    x, y = axes.collections[0].get_offsets().T
    under = image[
        ((y - bottom) / (top - bottom) * len(image)).astype(int), ((x - left) / (right - left) * len(image)).astype(int)
    ]
    assert np.allclose(under, 1 - 0.27 * (1 - axes.collections[0].get_facecolors()[:, :3]))


@given(st.integers(0, 1000), st.integers(2, 12))
def test_kernel_diagnostics_follow_their_formulas(seed, size):
    random = np.random.default_rng(seed)
    classical, quantum = (each @ each.T for each in random.normal(size=(2, size, 2 * size)))
    scaled_c, scaled_q = (each * size / each.trace() for each in (classical, quantum))
    signs = (-1.0) ** np.arange(size)
    plain = np.linalg.norm(sqrtm(scaled_q) @ np.linalg.inv(scaled_c) @ sqrtm(scaled_q), 2) ** 0.5
    assert diagnostics.geometric_difference(classical, quantum, 0) == pytest.approx(plain)
    inverse = np.linalg.inv(scaled_c + 0.01 * np.eye(size))
    ridged = np.linalg.norm(sqrtm(scaled_q) @ sqrtm(scaled_c) @ inverse, 2)
    assert diagnostics.geometric_difference(classical, quantum) == pytest.approx(ridged)
    assert diagnostics.model_complexity(classical, np.arange(size) % 2) == pytest.approx(signs @ inverse @ signs)
    assert diagnostics.spectrum(quantum)[1] == pytest.approx(quantum.trace() ** 2 / np.sum(quantum**2))


def test_alignment_and_shared_rows_are_those_of_the_run(qml):
    rows = np.random.default_rng(0).random((24, 2)).round(3)
    for name, chosen in (("train", range(20)), ("test", range(17, 24))):
        Path(f"{name}.csv").write_text(
            "a,b,y\n" + "".join(f"{rows[i, 0]},{rows[i, 1]},{'pq'[i % 2]}\n" for i in chosen)
        )
    run = qml.run(dataset={"path": "train.csv", "test_path": "test.csv", "label": "y"})
    qml("report")
    matrix, signs = run.arrays("kernel.npz")["train"], (-1.0) ** np.arange(20)
    texts = [text for text in Page().texts if text]
    assert texts[texts.index("Target alignment") + 1].startswith(
        f"{signs @ matrix @ signs / 20 / np.linalg.norm(matrix):.3f}"
    )
    assert texts[texts.index("Rows shared by train and test") + 1] == "3 of 7"


@pytest.mark.parametrize("model", ["qsvc", {"kind": "qsvc", "kernel": "projected"}, "vqc"])
def test_accuracy_approaches_the_runs_own_as_shots_grow(qml, model):
    run = qml.run(model=model)
    curve = diagnostics.accuracy_against_shots(Evidence(run))
    assert curve.exact == pytest.approx(run.metrics["test"]["accuracy"])
    assert curve.accuracies[-1].mean() == pytest.approx(curve.exact, abs=0.03)
    assert len(set(curve.accuracies[0])) > 1


def test_gradient_variance_shows_a_barren_plateau(qml):
    def variance(n_qubits):
        model = QUICK_VQC | {
            "readout": "parity",
            "loss": "squared_error",
            "ansatz": {"kind": "efficient_su2", "reps": 8},
        }
        run = qml.run(dataset={"kind": "blobs", "features": n_qubits, "rows": 30}, encoding="angle", model=model)
        return diagnostics.gradient_variance(Evidence(run)).anywhere

    assert variance(8) < variance(2) / 10


def test_a_run_too_large_for_a_kernel_file_is_drawn_from_a_sample(qml):
    qml.run(dataset={"kind": "moons", "rows": 3000})
    qml("report")
    assert re.search("random sample of 400 training rows", " ".join(Page().texts))
