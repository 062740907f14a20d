"""Which rows train and which test. Plain NumPy, so that no library update can move a row."""

import math
from typing import NamedTuple

import numpy as np

from qmlcli.data.dataset import Dataset
from qmlcli.data.names import quoted
from qmlcli.data.notation import is_number
from qmlcli.spec.data import DEFAULT_TEST_SIZE, Evaluation
from qmlcli.support.arrays import Array, random_stream
from qmlcli.support.errors import InputError


class Split(NamedTuple):
    """Sorted positions of rows."""

    train: Array
    test: Array


def split_rows(dataset: Dataset, evaluation: Evaluation, seed: int) -> Split:
    rows = len(dataset.row_ids)
    if evaluation.folds is not None:
        return _fold(dataset, evaluation.folds, evaluation.fold or 0, seed)
    if evaluation.test_size is None and dataset.fixed_test is not None:
        return _holding_out(dataset.fixed_test, rows)
    if evaluation.test_size == 0:
        return _holding_out(np.arange(0), rows)
    return _random_split(dataset, evaluation.test_size or DEFAULT_TEST_SIZE, seed)


def inner_folds(labels: Array | None, n_rows: int, folds: int, seed: int, stratify: bool) -> list[Split]:
    """Folds for tuning, fewer than asked if a class is small. A class of one row always trains."""
    groups = group_rows(labels if stratify else None, n_rows, random_stream(seed, "tune"))
    if not (groups := [group for group in groups if len(group) > 1]):
        raise InputError("There are too few training rows to tune on. Add rows, or remove tune.")
    folds = min(folds, *map(len, groups))
    dealt = np.concatenate(groups)
    return [_holding_out(dealt[fold::folds], n_rows) for fold in range(folds)]


def shuffled_labels(dataset: Dataset, split: Split, seed: int) -> Array:
    """The labels of all rows, permuted within the training rows and within the test rows."""
    if dataset.labels is None:
        raise InputError("There are no labels to shuffle. Set dataset.label, or drop the shuffled control.")
    labels = dataset.labels.copy()
    random = random_stream(seed, "shuffled labels")
    for side in split:
        labels[side] = labels[random.permutation(side)]
    return labels


def group_rows(labels: Array | None, rows: int, random: np.random.Generator) -> list[Array]:
    """Each class's rows in random order. Classes go by first appearance, so their names play no part."""
    order = random.permutation(rows)
    if labels is None:
        return [order]
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    first_of_class = first[inverse]
    order = order[np.argsort(first_of_class[order], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(first_of_class[order])) + 1)


def draw_in_proportion(groups: list[Array], total: int, fewest: Array, most: Array) -> Array:
    """The first rows of each group: `total` in all, as near to proportion as the bounds allow."""
    sizes = np.array([len(group) for group in groups])
    # Scaled by the number of rows, so that ties are exact.
    due, unit = sizes * total, sizes.sum()
    counts = np.clip(due // unit, fewest, most)
    while step := np.sign(total - counts.sum()):
        free = np.flatnonzero(counts < most if step > 0 else counts > fewest)
        counts[free[np.argmax(step * (due - counts * unit)[free])]] += step
    return np.concatenate([group[:count] for group, count in zip(groups, counts, strict=True)])


def _holding_out(test: Array, rows: int) -> Split:
    is_test = np.zeros(rows, bool)
    is_test[test] = True
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _random_split(dataset: Dataset, share: float, seed: int) -> Split:
    rows = len(dataset.row_ids)
    groups = _groups_of_at_least(2, "a split", dataset, random_stream(seed, "split"))
    # Rounded first, or 0.07 of 100 rows would be 8.
    size = math.ceil(round(share * rows, 6))
    if min(size, rows - size) < len(groups):
        needed = f"a row of each of the {len(groups)} classes" if dataset.has_classes else "a row"
        raise InputError(
            f"evaluation.test_size {share} leaves {rows - size} training and {size} test rows, but each side "
            f"needs {needed}. Move it towards 0.5, or add rows."
        )
    sizes = np.array([len(group) for group in groups])
    return _holding_out(draw_in_proportion(groups, size, np.ones_like(sizes), sizes - 1), rows)


def _fold(dataset: Dataset, folds: int, index: int, seed: int) -> Split:
    repeat, fold = divmod(index, folds)
    random = random_stream(seed, "folds", repeat)
    groups = _groups_of_at_least(folds, f"evaluation.folds: {folds}", dataset, random)
    return _holding_out(np.concatenate(groups)[fold::folds], len(dataset.row_ids))


def _groups_of_at_least(fewest: int, purpose: str, dataset: Dataset, random: np.random.Generator) -> list[Array]:
    rows = len(dataset.row_ids)
    labels = dataset.labels if dataset.has_classes else None
    groups = group_rows(labels, rows, random)
    smallest = min(groups, key=len)
    if len(smallest) >= fewest:
        return groups
    if labels is None:
        raise InputError(f"{purpose} needs at least {fewest} rows, and the data set has {rows}.")
    if len(groups) > rows / 3 or (len(groups) > 20 and all(is_number(labels[group[0]]) for group in groups)):
        remedy = (
            f"There are {len(groups)} different labels in {rows} rows: check dataset.label, "
            "or use a regression model if it is a quantity."
        )
    else:
        fewer_folds = ", use fewer folds" if len(smallest) > 1 else ""
        remedy = f"Correct the label if it is a slip{fewer_folds}, or leave it out with dataset.classes."
    raise InputError(
        f"Class {quoted(str(labels[smallest[0]]))} has only {len(smallest)} of the {fewest} rows that "
        f"{purpose} needs (see {dataset.locate(smallest.min())}). {remedy}"
    )
