"""A run's rows: loaded, split, and made ready for a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from qmlcli.circuits.circuit import BadRow
from qmlcli.data import Dataset, Preprocessor, Split, inner_folds, load_dataset, shuffled_labels, split_rows
from qmlcli.spec.data import Preprocess
from qmlcli.spec.experiment import Spec
from qmlcli.spec.identity import fingerprint
from qmlcli.spec.models import ModelSpec
from qmlcli.support.arrays import Array, digest
from qmlcli.support.errors import InputError, suggestion


class Datasets:
    """Loads data sets, and keeps the latest for the next run, which usually wants the same."""

    def __init__(self) -> None:
        self._latest: dict[object, Dataset] = {}

    def load(self, spec: Spec) -> Dataset:
        seed = spec.seed if getattr(spec.dataset, "subsample", None) else 0
        key = fingerprint(spec.dataset), spec.model.task, seed
        if key not in self._latest:
            self._latest = {key: load_dataset(spec.dataset, spec.model.task, spec.seed)}
        return self._latest[key]


@dataclass(frozen=True)
class Problem:
    spec: Spec
    dataset: Dataset
    split: Split
    labels: Array | None  # of all rows; permuted for the shuffled control

    @classmethod
    def of(cls, spec: Spec, datasets: Datasets) -> Self:
        dataset = datasets.load(spec)
        split = split_rows(dataset, spec.evaluation, spec.seed)
        labels = shuffled_labels(dataset, split, spec.seed) if spec.evaluation.shuffle_labels else dataset.labels
        return cls(spec, dataset, split, labels)

    @property
    def split_digest(self) -> str:
        return digest(self.dataset.digest, *self.split)

    @cached_property
    def classes(self) -> Array:
        """In order of first appearance, which is how models number them, so that their names play no part."""
        if self.labels is None or self.spec.model.task != "classification":
            return np.array([], dtype=str)
        return np.array([*dict.fromkeys(self.labels[self.split.train].tolist())])

    @cached_property
    def _targets(self) -> Array | None:
        if self.spec.model.task != "classification":
            return self.labels if self.spec.model.task == "regression" else None
        assert self.labels is not None
        order = np.argsort(self.classes)
        return order[np.searchsorted(self.classes, self.labels, sorter=order)]

    def targets(self, rows: Array) -> Array | None:
        """Class numbers, values to regress, or None for an unsupervised model."""
        return None if self._targets is None else self._targets[rows]

    def preprocessed(self, preprocess: Preprocess, split: Split) -> tuple[Preprocessor, Array, Array]:
        preprocessor = Preprocessor.fit(preprocess, self.dataset, split.train)
        train, test = (preprocessor.transform(self.dataset.features[side]) for side in split)
        return preprocessor, train, test

    def tuning_splits(self) -> list[Split]:
        """Folds within the training rows, as positions in the data set."""
        train, by_class = self.split.train, self.spec.model.task == "classification"
        folds = inner_folds(self.targets(train), len(train), self.spec.evaluation.tune_folds, self.spec.seed, by_class)
        return [Split(train[fold.train], train[fold.test]) for fold in folds]

    def numbered(self, model: ModelSpec) -> ModelSpec:
        """With class weights by class number."""
        weights = getattr(model, "class_weight", None)
        if not isinstance(weights, dict):
            return model
        numbers = {label: str(number) for number, label in enumerate(self.classes.tolist())}
        if unknown := [label for label in weights if label not in numbers]:
            raise InputError(f"model.class_weight: there is no class '{unknown[0]}'. {suggestion(unknown[0], numbers)}")
        return model.model_copy(update={"class_weight": {numbers[label]: w for label, w in weights.items()}})

    @contextmanager
    def naming_rows(self, rows: Array) -> Iterator[None]:
        """Reports a row that a circuit refuses by its place in the user's data."""
        try:
            yield
        except BadRow as error:
            raise InputError(f"After preprocessing, {self.dataset.locate(rows[error.row])} {error.fault}") from None
