"""Choosing the columns and rows that a spec asks for."""

from collections.abc import Sequence

import numpy as np

from qmlcli.data.dataset import Dataset
from qmlcli.data.names import find_columns, listed, quoted, spelling_key, tidy
from qmlcli.data.splits import draw_in_proportion, group_rows
from qmlcli.spec.data import TabularSet
from qmlcli.support.arrays import random_stream
from qmlcli.support.errors import InputError, suggestion


def feature_positions(spec: TabularSet, names: Sequence[str], source: str, label: int | None = None) -> list[int]:
    if spec.columns is None:
        chosen = [position for position in range(len(names)) if position != label]
    else:
        chosen = find_columns(spec.columns, names, source)
        if label in chosen:
            raise InputError("dataset.columns includes the label, which would give the answer away.")
        if len(set(chosen)) < len(chosen):
            raise InputError("dataset.columns names a column twice.")
    dropped = set(find_columns(spec.drop, names, source))
    if label in dropped:
        raise InputError("dataset.drop includes the label. Remove it there: the label is never a feature.")
    if not (positions := [position for position in chosen if position not in dropped]):
        raise InputError(
            f"{source} has no column left to learn from. Check dataset.columns and dataset.drop, "
            "and for a text file dataset.delimiter."
        )
    return positions


def keep_classes(dataset: Dataset, wanted: Sequence[object]) -> Dataset:
    if dataset.labels is None or not dataset.has_classes:
        raise InputError("dataset.classes needs labels that are classes, and this run has none.")
    kept = dataset.keeping(np.isin(dataset.labels, [_find_class(value, dataset.classes) for value in wanted]))
    return kept.noting(f"Kept the {len(kept.row_ids):,} of {len(dataset.row_ids):,} rows in dataset.classes.")


def _find_class(value: object, classes: Sequence[str]) -> str:
    word = tidy(str(value))
    alike = [name for name in classes if spelling_key(name) == spelling_key(word)]
    if isinstance(value, float) and len(alike) > 1:  # YAML has forgotten whether it read 1.1 or 1.10
        raise InputError(f"dataset.classes: the number {word} fits {listed(alike)}. Put the label in quotes.")
    if word in classes:
        return word
    if len(alike) != 1:
        raise InputError(f"dataset.classes: no row has the label {quoted(word)}. {suggestion(word, classes)}")
    return alike[0]


def subsample(dataset: Dataset, size: int, seed: int) -> Dataset:
    """A set's own test rows all stay."""
    keep = np.zeros(len(dataset.row_ids), bool) if dataset.is_test is None else dataset.is_test.copy()
    pool = np.flatnonzero(~keep)
    if size >= len(pool):
        return dataset.noting(f"dataset.subsample is {size:,}, so all {len(pool):,} rows are used.")
    labels = dataset.labels[pool] if dataset.labels is not None and dataset.has_classes else None
    groups = group_rows(labels, len(pool), random_stream(seed, "subsample"))
    sizes = np.array([len(group) for group in groups])
    # Two rows of a class are the fewest that a split can use.
    fewest = np.minimum(sizes, 2)
    if size < fewest.sum():
        raise InputError(
            f"dataset.subsample: {size} rows cannot hold two of each of the {len(groups)} classes. "
            "Raise it, or choose fewer with dataset.classes."
        )
    keep[pool[draw_in_proportion(groups, size, fewest, sizes)]] = True
    return dataset.keeping(keep).noting(f"Drew {size:,} of {len(pool):,} rows (dataset.subsample).")
