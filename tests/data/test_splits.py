from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlcli.data import Column, Dataset, inner_folds, load_dataset, shuffled_labels, split_rows
from qmlcli.spec.data import Adhoc, Bundled, Evaluation
from qmlcli.support.errors import InputError

class_sizes = st.lists(st.integers(5, 40), min_size=2, max_size=5)
seeds = st.integers(0, 2**32 - 1)


def labelled(labels):
    rows = np.arange(len(labels))
    return Dataset(rows[:, None] * 1.0, (Column("x", 0),), np.array(labels), rows, source_width=2)


def of_sizes(sizes, names="abcde"):
    codes = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    return labelled([names[code] for code in codes])


def test_iris_splits_105_to_45_on_rows_that_never_move():
    iris = load_dataset(Bundled(kind="iris"), "classification", 0)
    train, test = split_rows(iris, Evaluation(), 0)
    assert len(train) == 105
    assert set(Counter(iris.labels[test]).values()) == {15}
    # Stored runs are verified against these rows, so a change here breaks every one of them.
    assert test[:8].tolist() == [10, 12, 13, 15, 20, 23, 24, 25]
    assert not np.array_equal(test, split_rows(iris, Evaluation(), 1).test)


@given(class_sizes, st.floats(0.2, 0.8), seeds)
def test_a_split_is_a_sorted_stratified_partition(sizes, share, seed):
    dataset = of_sizes(sizes)
    train, test = split_rows(dataset, Evaluation(test_size=share), seed)
    np.testing.assert_array_equal(train, np.setdiff1d(dataset.row_ids, test))
    np.testing.assert_array_equal(test, np.unique(test))
    assert -1e-6 < len(test) - share * sum(sizes) < 1
    for name, size in zip("abcde", sizes, strict=False):
        held_out = np.sum(dataset.labels[test] == name)
        assert 0 < held_out < size
        assert abs(held_out - size * len(test) / sum(sizes)) <= 1


@given(class_sizes, st.sampled_from([Evaluation(), Evaluation(folds=3, repeats=2, fold=4)]), seeds)
def test_renaming_labels_moves_no_row(sizes, evaluation, seed):
    first, second = of_sizes(sizes), of_sizes(sizes, "zyxwv")
    np.testing.assert_array_equal(*(split_rows(data, evaluation, seed).test for data in (first, second)))
    np.testing.assert_array_equal(
        *(inner_folds(data.labels, sum(sizes), 3, seed, True)[0].test for data in (first, second))
    )


@given(class_sizes, st.integers(2, 5), seeds)
def test_each_repeat_tests_every_row_once(sizes, folds, seed):
    dataset = of_sizes(sizes)
    for repeat in range(2):
        indices = range(repeat * folds, (repeat + 1) * folds)
        tests = [split_rows(dataset, Evaluation(folds=folds, repeats=2, fold=i), seed).test for i in indices]
        np.testing.assert_array_equal(np.sort(np.concatenate(tests)), dataset.row_ids)
        for name in dataset.classes:
            assert np.ptp([np.sum(dataset.labels[test] == name) for test in tests]) <= 1


def test_repeats_deal_afresh():
    tests = [split_rows(of_sizes([30, 30]), Evaluation(folds=3, repeats=2, fold=i), 0).test for i in (0, 3)]
    assert not np.array_equal(*tests)


def test_own_test_rows_are_used_unless_the_spec_asks_otherwise():
    adhoc = load_dataset(Adhoc(), "classification", 0)
    assert split_rows(adhoc, Evaluation(), 0).test.tolist() == list(range(40, 50))
    assert len(split_rows(adhoc, Evaluation(test_size=0.5), 0).test) == 25
    assert len(split_rows(adhoc, Evaluation(test_size=0), 0).train) == 50


def test_a_quantity_is_split_without_classes():
    assert len(split_rows(labelled(np.linspace(0, 1, 100)), Evaluation(test_size=0.07), 0).test) == 7


def test_a_rare_class_is_on_both_sides():
    dataset = of_sizes([98, 2])
    assert Counter(dataset.labels[split_rows(dataset, Evaluation(test_size=0.1), 0).test]) == {"a": 9, "b": 1}


@pytest.mark.parametrize(
    ("dataset", "evaluation", "message"),
    [
        (of_sizes([20, 1]), Evaluation(), r"Class 'b' has only 1 .* dataset\.classes"),
        (of_sizes([20, 3]), Evaluation(folds=5), "only 3 of the 5 rows .* fewer folds"),
        (of_sizes([5, 5, 5]), Evaluation(test_size=0.1), "each of the 3 classes"),
        (labelled([str(value / 7) for value in range(20)]), Evaluation(), "regression model"),
    ],
)
def test_an_impossible_split_is_explained(dataset, evaluation, message):
    with pytest.raises(InputError, match=message):
        split_rows(dataset, evaluation, 0)


def test_inner_folds_shrink_to_the_smallest_class_and_always_train_on_every_class():
    labels = of_sizes([20, 3, 1]).labels
    folds = inner_folds(labels, 24, 5, 0, stratify=True)
    assert [(set(labels[train]), set(labels[test])) for train, test in folds] == [(set("abc"), set("ab"))] * 3
    assert [len(test) for _, test in inner_folds(None, 24, 5, 0, stratify=False)] == [5, 5, 5, 5, 4]
    with pytest.raises(InputError, match="too few"):
        inner_folds(np.array(["a", "b"]), 2, 5, 0, stratify=True)


def test_shuffled_labels_stay_on_their_side():
    dataset = of_sizes([30, 20, 10])
    split = split_rows(dataset, Evaluation(), 0)
    shuffled = shuffled_labels(dataset, split, 0)
    for side in split:
        assert sorted(shuffled[side]) == sorted(dataset.labels[side])
        assert (shuffled[side] != dataset.labels[side]).any()
