"""From a data set's columns to a model's input, fitted on training rows only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Self

import numpy as np

from qmlcli.data.dataset import Column, Dataset
from qmlcli.data.names import listed, quoted
from qmlcli.data.steps import STEPS, Binarize, EncodeText, Fill, Lift, Project, Rescale, Step
from qmlcli.spec.data import FileLayout, Preprocess
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Preprocessor:
    spec: Preprocess
    columns: tuple[Column, ...]
    source_width: int
    layout: FileLayout
    steps: tuple[Step, ...]

    @classmethod
    def fit(cls, spec: Preprocess, dataset: Dataset, train_indices: Array) -> Self:
        _refuse_unhandled(spec, dataset)
        values, steps = dataset.features[train_indices], []
        for fit_step in _plan(spec, dataset.columns):
            steps.append(fit_step(values))
            values = _apply(steps[-1], values)
        return cls(spec, dataset.columns, dataset.source_width, dataset.layout, tuple(steps))

    def transform(self, features: Array) -> Array:
        values = np.asarray(features, dtype=float)
        self.check_complete(values, lambda row: f"Row {row}")
        for step in self.steps:
            values = _apply(step, values)
        return np.ascontiguousarray(values)

    def check_complete(self, features: Array, locate: Callable[[int], str]) -> None:
        if self.spec.missing == "refuse" and np.isnan(features).any():
            raise InputError(
                f"{_first_gap(features, self.columns, locate)} Fill in or remove such rows, "
                "or train with preprocess.missing: median."
            )

    @property
    def feature_names(self) -> list[str]:
        names = [column.name for column in self.columns]
        for step in self.steps:
            names = step.rename(names)
        return names

    @property
    def stateless(self) -> bool:
        """Whether the output is the same whichever rows it was fitted to."""
        return self.spec.binarize != "median" and all(isinstance(s, Lift | Binarize) for s in self.steps)

    def to_json(self) -> dict[str, Any]:
        kinds = {step_type: kind for kind, step_type in STEPS.items()}
        return {
            "spec": self.spec.model_dump(mode="json"),
            "columns": [_plain(column) for column in self.columns],
            "source_width": self.source_width,
            "layout": self.layout.model_dump(mode="json"),
            "steps": [{"kind": kinds[type(step)], **_plain(step)} for step in self.steps],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        try:
            return cls(
                Preprocess.model_validate(stored["spec"]),
                tuple(_column_from(**column) for column in stored["columns"]),
                stored["source_width"],
                FileLayout.model_validate(stored["layout"]),
                tuple(_step_from(**step) for step in stored["steps"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The stored preprocessing is damaged ({error!r}). Run it again.") from error


def _plan(spec: Preprocess, columns: tuple[Column, ...]) -> Iterator[Callable[[Array], Step]]:
    """For each step in turn, the function that fits it to the output of the one before."""
    if spec.missing != "refuse":
        yield partial(Fill.fit, columns=columns, how=spec.missing)
    if any(column.vocabulary is not None for column in columns):
        yield partial(EncodeText.fit, columns=columns, one_hot=spec.text == "one_hot")
    if spec.pca is not None:
        if spec.pca_standardize:
            yield partial(Rescale.fit, scale="standard")
        yield partial(Project.fit, count=spec.pca)
    if degree := spec.polynomial:
        yield lambda _: Lift(degree)
    if spec.scale is not None and spec.scale != "none":
        yield partial(Rescale.fit, scale=spec.scale)
    if spec.binarize is not None:
        yield partial(Binarize.fit, threshold=spec.binarize)


def _apply(step: Step, values: Array) -> Array:
    with np.errstate(all="ignore"):
        values = step(values)
    if not (np.abs(values) < 1e150).all():
        raise InputError("Preprocessing overflows. Lower preprocess.polynomial, or use smaller units.")
    return values


def _refuse_unhandled(spec: Preprocess, dataset: Dataset) -> None:
    problems = []
    text = [column for column in dataset.columns if column.vocabulary is not None]
    if text and spec.text == "refuse":
        row = int(np.isnan(dataset.features[:, dataset.columns.index(text[0])]).argmin())
        problems.append(
            f"Columns of text: {listed([column.name for column in text])} (see {dataset.locate(row)}). "
            "Set preprocess.text to one_hot or ordinal, or list them in dataset.drop."
        )
    if spec.missing == "refuse" and dataset.incomplete.any():
        problems.append(
            f"{_first_gap(dataset.features, dataset.columns, dataset.locate)} Set preprocess.missing to mean "
            "or median to fill them in, or dataset.drop_incomplete: true to leave those rows out."
        )
    if problems:
        raise InputError("\n".join(problems))


def _first_gap(features: Array, columns: tuple[Column, ...], locate: Callable[[int], str]) -> str:
    gaps = np.isnan(features)
    row, position = divmod(int(gaps.argmax()), len(columns))
    return (
        f"{locate(row)} has no value for {quoted(columns[position].name)}. Values are missing in "
        f"{gaps.any(axis=1).sum():,} of {len(features):,} rows."
    )


def _plain(record: Any) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return value.tolist()
        return list(value) if isinstance(value, tuple) else value

    return {name: plain(value) for name, value in vars(record).items()}


def _column_from(name: str, position: int, vocabulary: list[str] | None) -> Column:
    return Column(name, position, None if vocabulary is None else tuple(vocabulary))


def _step_from(kind: str, **stored: Any) -> Step:
    step_type: Any = STEPS[kind]
    arrays = {field.name: np.array(stored[field.name], float) for field in fields(step_type) if field.type is Array}
    return step_type(**stored | arrays)
