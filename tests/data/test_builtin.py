import subprocess
import sys

import numpy as np
import pytest
from pydantic import TypeAdapter
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector
from sklearn import datasets
from sklearn.svm import SVC

from qmlcli.data import adhoc_regions, load_dataset
from qmlcli.spec.data import Adhoc, DatasetSpec
from qmlcli.support.errors import InputError

SPECS = TypeAdapter(DatasetSpec)


def load(kind, task="classification", run_seed=0, **keys):
    return load_dataset(SPECS.validate_python({"kind": kind, **keys}), task, run_seed)


def with_labels(dataset):
    return np.column_stack([dataset.features, dataset.labels.astype(int)])


def test_adhoc_gives_the_textbook_rows(shared_data):
    published = np.loadtxt(shared_data / "adhoc_textbook_train.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(with_labels(load("adhoc", seed=12345))[:40], published)


def test_adhoc_gives_the_textbook_support_vectors():
    dataset = load("adhoc", seed=12345)
    circuit = zz_feature_map(2)
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in dataset.features])
    kernel = np.abs(states.conj() @ states[:40].T) ** 2
    svm = SVC(kernel="precomputed").fit(kernel[:40], dataset.labels[:40])
    assert svm.n_support_.tolist() == [9, 10]
    assert svm.support_.tolist() == [3, 6, 7, 8, 9, 11, 12, 17, 19, 21, 22, 24, 25, 26, 27, 31, 33, 38, 39]
    assert svm.score(kernel[40:], dataset.labels[40:]) == 1.0


@pytest.mark.parametrize("features", [2, 3, 4, 6])
def test_adhoc_is_balanced_beyond_the_gap_and_never_repeats(features):
    spec = Adhoc(features=features, train_per_class=60, test_per_class=15, gap=0.25, seed=3)
    dataset = load_dataset(spec, "classification", 0)
    assert dataset.labels.tolist() == ["0"] * 60 + ["1"] * 60 + ["0"] * 15 + ["1"] * 15
    assert dataset.fixed_test.tolist() == list(range(120, 150))
    assert np.unique(dataset.features, axis=0).shape == (150, features)
    signs = np.where(dataset.labels == "0", 1, -1)
    assert (signs * adhoc_regions(spec, dataset.features) > 0.25).all()


def test_adhoc_regions_are_an_observable_of_the_zz_map():
    points = np.random.default_rng(0).uniform(0, 2 * np.pi, (200, 3))
    states = np.array([Statevector(zz_feature_map(3).assign_parameters(row)).data for row in points])
    densities = np.einsum("ri,rj->rij", states.conj(), states).reshape(200, -1)
    values = adhoc_regions(Adhoc(features=3, seed=1), points)
    np.testing.assert_allclose(densities @ np.linalg.lstsq(densities, values)[0], values, atol=1e-10)


@pytest.mark.parametrize("keys", [{"gap": 0.999, "features": n} for n in (2, 3, 4)] + [{"train_per_class": 6000}])
def test_unreachable_adhoc_data_are_an_error(keys):
    with pytest.raises(InputError, match=r"lower dataset\.gap"):
        load("adhoc", **keys)


def test_circle_gives_the_published_points(shared_data):
    files = [shared_data / f"circle_seed30_{side}.csv" for side in ("train", "test")]
    published = np.vstack([np.loadtxt(file, delimiter=",", skiprows=1) for file in files])
    dataset = load("circle", seed=30)
    np.testing.assert_array_equal(with_labels(dataset), published)
    assert dataset.fixed_test[0] == 200


def test_noiseless_circles_and_moons_are_scikit_learns():
    for kind, (points, labels) in {
        "circles": datasets.make_circles(51, factor=0.5, shuffle=False),
        "moons": datasets.make_moons(51, shuffle=False),
    }.items():
        np.testing.assert_allclose(with_labels(load(kind, rows=51, noise=0)), np.c_[points, labels], atol=1e-14)


def test_blobs_have_the_size_and_spacing_asked_for():
    dataset = load("blobs", rows=120, features=165, classes=12)
    assert dataset.features.shape == (120, 165)
    assert dataset.classes == tuple(map(str, range(12)))
    centres = load("blobs", rows=2, features=7, noise=0).features
    assert np.linalg.norm(centres[0] - centres[1]) == pytest.approx(2)


@pytest.mark.parametrize("kind", ["circles", "moons", "blobs", "circle", "adhoc"])
def test_a_sets_own_seed_overrides_the_runs(kind):
    assert load(kind, run_seed=1).digest == load(kind, run_seed=2, seed=1).digest
    assert load(kind, run_seed=1).digest != load(kind, run_seed=2).digest


@pytest.mark.parametrize("kind", ["iris", "wine", "breast_cancer", "digits"])
def test_bundled_classes_go_by_name(kind):
    dataset, source = load(kind), getattr(datasets, f"load_{kind}")()
    np.testing.assert_array_equal(dataset.features, source.data)
    assert dataset.labels.tolist() == [str(source.target_names[code]) for code in source.target]
    assert [column.name for column in dataset.columns] == list(source.feature_names)


def test_a_set_must_suit_the_task():
    np.testing.assert_array_equal(load("diabetes", "regression").labels, datasets.load_diabetes().target)
    assert load("diabetes", "unsupervised").labels is None
    with pytest.raises(InputError, match="regression model"):
        load("diabetes")
    with pytest.raises(InputError, match="Use a classifier"):
        load("iris", "regression")


def test_selection_keeps_row_ids_and_proportions():
    source = datasets.load_digits()
    dataset = load("digits", classes=[3, "5"], subsample=50, columns=["PIXEL_3_3", -2])
    np.testing.assert_array_equal(dataset.features, source.data[dataset.row_ids][:, [27, 62]])
    assert np.bincount(source.target[dataset.row_ids]).tolist() == [0, 0, 0, 25, 0, 25]
    assert "Drew 50 of 365 rows" in dataset.notes[-1]
    assert load("digits", subsample=50).digest != load("digits", subsample=50, run_seed=1).digest


def test_selection_mistakes_are_explained():
    with pytest.raises(InputError, match="Did you mean 'setosa'"):
        load("iris", classes=["setossa", "virginica"])
    with pytest.raises(InputError, match="two classes"):
        load("iris", classes="setosa")
    with pytest.raises(InputError, match="two of each of the 10 classes"):
        load("digits", subsample=15)


def test_generated_sets_and_text_files_need_no_heavy_library(write):
    script = f"""
import sys
from qmlcli.data import load_dataset
from qmlcli.spec.data import Adhoc, File
load_dataset(Adhoc(), "classification", 0)
load_dataset(File(path={str(write("1.5,a" + chr(10) + "2.5,b"))!r}, label=-1), "classification", 0)
print(sorted({{"openpyxl", "pandas", "pyarrow", "scipy", "sklearn"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
