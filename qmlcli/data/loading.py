"""From the `dataset` section to rows that a model can learn from."""

import numpy as np

from qmlcli.data.builtin import generate, load_bundled
from qmlcli.data.dataset import Dataset
from qmlcli.data.files import load_file
from qmlcli.data.names import listed, natural_order
from qmlcli.data.selection import keep_classes, subsample
from qmlcli.spec.data import DatasetSpec, File, GeneratedSet, TabularSet, Task
from qmlcli.support.errors import InputError


def load_dataset(spec: DatasetSpec, task: Task, seed: int) -> Dataset:
    if isinstance(spec, GeneratedSet):
        dataset = generate(spec, task, seed)
    else:
        whole = load_file(spec, task) if isinstance(spec, File) else load_bundled(spec, task)
        dataset = _note_constant_columns(_select_rows(whole, spec, seed))
    if task == "classification":
        _check_classes(dataset)
    return dataset


def _select_rows(dataset: Dataset, spec: TabularSet, seed: int) -> Dataset:
    has_test_file = dataset.is_test is not None
    if spec.classes is not None:
        dataset = keep_classes(dataset, spec.classes)
    sides = np.zeros(len(dataset.row_ids), bool) if dataset.is_test is None else dataset.is_test
    if sides.all() or (has_test_file and not sides.any()):
        raise InputError(
            f"No {'training' if sides.all() else 'test'} row is left after dataset.classes and "
            "dataset.drop_incomplete. Check both, and drop any column that is mostly empty."
        )
    return dataset if spec.subsample is None else subsample(dataset, spec.subsample, seed)


def _note_constant_columns(dataset: Dataset) -> Dataset:
    constant = np.fmin.reduce(dataset.features) == np.fmax.reduce(dataset.features)
    if constant.all():
        raise InputError("Every row has the same features, so nothing can be learnt. Check dataset.columns.")
    names = [column.name for column, same in zip(dataset.columns, constant, strict=True) if same]
    if names and dataset.places:
        return dataset.noting(f"The same in every row, and best put in dataset.drop: {listed(names)}.")
    return dataset


def _check_classes(dataset: Dataset) -> None:
    assert dataset.labels is not None
    training = dataset.labels if dataset.is_test is None else dataset.labels[~dataset.is_test]
    taught = natural_order(training.tolist())
    if len(taught) < 2:
        raise InputError(
            f"Every training row has the label {listed(taught)}, and a classifier needs two classes or more. "
            "Check dataset.label and dataset.classes."
        )
    if len(taught) < len(dataset.classes):
        unseen = ~np.isin(dataset.labels, taught)
        raise InputError(
            f"{dataset.locate(int(unseen.argmax()))}: the test rows have classes that no training row has: "
            f"{listed(natural_order(dataset.labels[unseen].tolist()))}. Correct the labels, or leave those "
            "rows out with dataset.classes."
        )
