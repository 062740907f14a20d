import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, PolynomialFeatures, StandardScaler

from qmlcli.data import Column, Dataset, Preprocessor, load_dataset
from qmlcli.spec.data import Bundled, Preprocess
from qmlcli.support.errors import InputError

WINE = load_dataset(Bundled(kind="wine"), "classification", 0)
TRAIN = np.arange(0, 178, 2)
MIXED = """size,colour,ripe,kind
1.5,red,yes,a
,green,no,b
4.5,blue,yes,a
9.5,,yes,b
2.5,red,no,a
7.5,amber,maybe,b
"""

specs = st.builds(
    Preprocess,
    missing=st.sampled_from(["mean", "median"]),
    text=st.sampled_from(["one_hot", "ordinal"]),
    pca=st.sampled_from([None, 1, 2]),
    polynomial=st.sampled_from([None, 2]),
    scale=st.sampled_from(["none", "standard", (0, 1)]),
    binarize=st.sampled_from([None, "median", 0.5]),
)


def numbers(values):
    values = np.array(values, dtype=float)
    columns = tuple(Column(f"x{position}", position) for position in range(values.shape[1]))
    return Dataset(values, columns, None, np.arange(len(values)), len(columns))


def transformed(dataset, train=slice(None), **keys):
    return Preprocessor.fit(Preprocess(**keys), dataset, dataset.row_ids[train]).transform(dataset.features)


def mixed(seed):
    random = np.random.default_rng(seed)
    values = np.column_stack([random.normal(size=(40, 3)), random.integers(4, size=40)])
    values[random.random(values.shape) < 0.1] = np.nan
    dataset = numbers(values)
    return replace(dataset, columns=(*dataset.columns[:3], Column("word", 3, tuple("abcd"))))


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        ({"scale": (-1, 2)}, [MinMaxScaler((-1, 2))]),
        ({"scale": "standard"}, [StandardScaler()]),
        ({"pca": 4, "scale": (0, 1)}, [StandardScaler(), PCA(4), MinMaxScaler()]),
        ({"pca": 3, "pca_standardize": False, "scale": "none"}, [PCA(3, svd_solver="full")]),
        ({"pca": 2, "polynomial": 3}, [StandardScaler(), PCA(2), PolynomialFeatures(3, include_bias=False)]),
        ({"scale": "standard", "binarize": 0.1}, [StandardScaler(), Binarizer(threshold=0.1)]),
    ],
)
def test_steps_equal_scikit_learns(keys, steps):
    expected = make_pipeline(*steps).fit(WINE.features[TRAIN]).transform(WINE.features)
    np.testing.assert_allclose(transformed(WINE, TRAIN, **keys), expected, atol=1e-9)


@pytest.mark.parametrize("how", ["mean", "median"])
def test_filling_equals_scikit_learns(how):
    dataset = numbers(mixed(0).features)
    expected = SimpleImputer(strategy=how).fit(dataset.features[:25]).transform(dataset.features)
    np.testing.assert_allclose(transformed(dataset, slice(25), missing=how), expected)


@given(specs, st.integers(0, 100))
def test_nothing_is_learnt_from_test_rows(spec, seed):
    dataset = mixed(seed)
    other = replace(dataset, features=np.vstack([dataset.features[:25], mixed(seed + 1).features * [9, 9, 9, 1]]))
    first, second = (Preprocessor.fit(spec, data, np.arange(25)) for data in (dataset, other))
    assert first.to_json() == second.to_json()
    np.testing.assert_allclose(first.transform(other.features)[:3], first.transform(other.features[:3]), atol=1e-12)


@given(specs)
def test_json_holds_the_whole_preprocessor(spec):
    dataset = mixed(0)
    fitted = Preprocessor.fit(spec, dataset, np.arange(25))
    stored = Preprocessor.from_json(json.loads(json.dumps(fitted.to_json(), allow_nan=False)))
    np.testing.assert_array_equal(stored.transform(dataset.features), fitted.transform(dataset.features))
    assert stored.feature_names == fitted.feature_names
    assert len(stored.feature_names) == stored.transform(dataset.features).shape[1]


def test_damaged_json_is_named():
    with pytest.raises(InputError, match="damaged"):
        Preprocessor.from_json({"spec": {}})


@pytest.mark.parametrize("values", [np.random.default_rng(0).normal(size=(30, 2)), list(product([-1, 0, 1], repeat=3))])
def test_pca_survives_last_bits_where_loadings_or_variances_tie(values):
    expected = transformed(numbers(values), pca=2)
    for seed in range(10):
        nudged = values + np.random.default_rng(seed).normal(0, 1e-15, np.shape(values))
        np.testing.assert_allclose(transformed(numbers(nudged), pca=2), expected, atol=1e-9)


def test_pca_ignores_units():
    in_other_units = replace(WINE, features=WINE.features * np.logspace(-6, 6, 13))
    np.testing.assert_allclose(transformed(in_other_units, pca=3), transformed(WINE, pca=3), atol=1e-9)


def test_rounding_noise_never_becomes_a_feature():
    with pytest.raises(InputError, match="only 1 directions"):
        transformed(numbers([[1, 2], [2, 4], [4, 8]]), pca=2)
    values = numbers([[0.3, 1], [0.1 + 0.2, 2], [0.3, 3], [50, 5]])
    assert transformed(values, slice(3), scale=(0, 1)).tolist() == [[0, 0], [0, 0.5], [0, 1], [0, 2]]


def test_median_bits_use_both_values_even_in_a_lopsided_column():
    values = numbers([[1, 1, 5], [2, 1, 5], [3, 1, 5], [4, 0, 5]])
    assert transformed(values, binarize="median").T.tolist() == [[0, 0, 1, 1], [1, 1, 1, 0], [0, 0, 0, 0]]


def test_text_is_encoded_by_the_training_rows_alone(load):
    dataset = load(MIXED)
    fitted = Preprocessor.fit(Preprocess(text="one_hot", missing="median"), dataset, np.arange(5))
    assert fitted.feature_names == ["size", "colour=blue", "colour=green", "colour=red", "ripe"]
    assert fitted.transform(dataset.features)[[1, 3, 5]].tolist() == [
        [3.5, 0, 1, 0, 0],
        [9.5, 0, 0, 1, 1],
        [7.5, 0, 0, 0, 1],
    ]
    assert transformed(dataset, slice(5), text="ordinal", missing="mean")[:, 1].tolist() == [2, 1, 0, 2, 2, 2]


def test_text_and_gaps_are_refused_together_with_column_and_line(load):
    with pytest.raises(InputError, match=r"(?s)'colour', 'ripe' .*line 2.*line 3 has no value for 'size'"):
        transformed(load(MIXED), slice(1))


def test_a_lift_past_the_limits_is_refused():
    with pytest.raises(InputError, match="25,000 columns"):
        transformed(WINE, polynomial=20)
    with pytest.raises(InputError, match="overflows"):
        transformed(numbers([[1e90], [2]]), polynomial=4)


@pytest.mark.parametrize(
    "keys", [{"scale": "none"}, {"polynomial": 2}, {"binarize": 3}, {"binarize": "median"}, {"scale": (0, 1)}]
)
def test_stateless_says_whether_the_training_rows_matter(keys):
    same = np.array_equal(transformed(WINE, slice(50), **keys), transformed(WINE, **keys))
    assert Preprocessor.fit(Preprocess(**keys), WINE, TRAIN).stateless == same
