"""The fitted steps of preprocessing. Each is plain data, and maps each row without regard to the others."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby
from typing import Literal, Self, TypedDict

import numpy as np

from qmlcli.data.dataset import Column
from qmlcli.data.names import quoted
from qmlcli.spec.data import check_size
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

UNKNOWN_WORD = -1.0

# Relative differences below these are rounding error.
_SAME_VALUE = 1e-13
_SAME_VARIANCE = 1e-9


class Step(ABC):
    @abstractmethod
    def __call__(self, values: Array) -> Array: ...

    def rename(self, names: list[str]) -> list[str]:
        return names


@dataclass(frozen=True)
class Fill(Step):
    fillers: Array

    @classmethod
    def fit(cls, values: Array, columns: tuple[Column, ...], how: Literal["mean", "median"]) -> Self:
        fillers = []
        for column, cells in zip(columns, values.T, strict=True):
            if not len(present := cells[~np.isnan(cells)]):
                raise InputError(f"No training row has a value for {quoted(column.name)}. Drop the column.")
            average = np.mean if how == "mean" else np.median
            fillers.append(average(present) if column.vocabulary is None else _commonest(present))
        return cls(np.array(fillers, dtype=float))

    def __call__(self, values: Array) -> Array:
        return np.where(np.isnan(values), self.fillers, values)


class _Categories(TypedDict):
    """The values of one text column that the training rows have."""

    codes: list[int]
    words: list[str]
    commonest_rank: int
    one_hot: bool


@dataclass(frozen=True)
class EncodeText(Step):
    """Replaces each column of codes by indicators, or by ranks. Two values need only one feature."""

    categories: list[_Categories | None]

    @classmethod
    def fit(cls, values: Array, columns: tuple[Column, ...], one_hot: bool) -> Self:
        def categories(cells: Array, vocabulary: tuple[str, ...]) -> _Categories:
            codes, ranks = np.unique(cells.astype(int), return_inverse=True)
            return _Categories(
                codes=codes.tolist(),
                words=[vocabulary[code] for code in codes],
                commonest_rank=_commonest(ranks),
                one_hot=one_hot and len(codes) > 2,
            )

        return cls(
            [
                None if column.vocabulary is None else categories(cells, column.vocabulary)
                for column, cells in zip(columns, values.T, strict=True)
            ]
        )

    def __call__(self, values: Array) -> Array:
        def encode(cells: Array, seen: _Categories | None) -> Array:
            if seen is None:
                return cells
            if seen["one_hot"]:
                return cells[:, None] == seen["codes"]
            ranks = np.searchsorted(seen["codes"], cells)
            return np.where(np.isin(cells, seen["codes"]), ranks, seen["commonest_rank"])

        width = sum(len(seen["codes"]) if seen and seen["one_hot"] else 1 for seen in self.categories)
        check_size("With preprocess.text: one_hot, the table", len(values), width)
        return np.column_stack(list(map(encode, values.T, self.categories))).astype(float)

    def rename(self, names: list[str]) -> list[str]:
        renamed = []
        for name, seen in zip(names, self.categories, strict=True):
            renamed += [f"{name}={word}" for word in seen["words"]] if seen and seen["one_hot"] else [name]
        return renamed


@dataclass(frozen=True)
class Rescale(Step):
    """A feature that never varied in training stays constant: it has no unit to measure a change in."""

    origin: Array
    unit: Array
    gain: Array
    offset: float

    @classmethod
    def fit(cls, values: Array, scale: tuple[float, float] | Literal["standard", "narrow"]) -> Self:
        least, most = values.min(axis=0), values.max(axis=0)
        varies = most - least > _SAME_VALUE * np.maximum(np.abs(least), np.abs(most))
        if scale == "standard":
            return cls(values.mean(axis=0), np.where(varies, values.std(axis=0), 1), varies * 1.0, 0.0)
        low, high = (0.0, min(1.0, 2 / values.shape[1])) if scale == "narrow" else scale
        return cls(least, np.where(varies, most - least, 1), varies * (high - low), low)

    def __call__(self, values: Array) -> Array:
        return (values - self.origin) / self.unit * self.gain + self.offset


@dataclass(frozen=True)
class Project(Step):
    mean: Array
    axes: Array

    @classmethod
    def fit(cls, values: Array, count: int) -> Self:
        mean = values.mean(axis=0)
        # The triangular factor has the same axes, and is far smaller when there are many rows.
        _, spreads, axes = np.linalg.svd(np.linalg.qr(values - mean, mode="r"), full_matrices=False)
        rank = int(np.sum(spreads > _SAME_VARIANCE * spreads[0]))
        if count > rank:
            raise InputError(
                f"preprocess.pca asks for {count} components, but the {len(values)} training rows of "
                f"{values.shape[1]} features vary in only {rank} directions. Lower it."
            )
        return cls(mean, _canonical(axes[:rank], spreads[:rank])[:count])

    def __call__(self, values: Array) -> Array:
        return (values - self.mean) @ self.axes.T

    def rename(self, names: list[str]) -> list[str]:
        return [f"pc{number + 1}" for number in range(len(self.axes))]


def _canonical(axes: Array, spreads: Array) -> Array:
    """Settles what LAPACK leaves to rounding: the basis among equal variances, and each axis's sign."""
    blocks = np.split(axes, np.flatnonzero(-np.diff(spreads) > _SAME_VARIANCE * spreads[:-1]) + 1)
    weights = np.sqrt(np.arange(axes.shape[1]))
    axes = np.vstack([b if len(b) == 1 else np.linalg.eigh(b * weights @ b.T)[1].T @ b for b in blocks])
    sizes = np.abs(axes)
    largest = np.argmax(sizes > sizes.max(axis=1, keepdims=True) - 1e-7, axis=1)
    return axes * np.sign(axes[np.arange(len(axes)), largest])[:, None]


@dataclass(frozen=True)
class Lift(Step):
    degree: int

    def _terms(self, width: int) -> list[tuple[int, ...]]:
        degrees = range(1, self.degree + 1)
        return [term for degree in degrees for term in combinations_with_replacement(range(width), degree)]

    def __call__(self, values: Array) -> Array:
        rows, width = values.shape
        check_size("With preprocess.polynomial, the table", rows, math.comb(width + self.degree, width) - 1)
        return np.column_stack([values[:, term].prod(axis=1) for term in self._terms(width)])

    def rename(self, names: list[str]) -> list[str]:
        def power(factor: int, count: int) -> str:
            return names[factor] + (f"^{count}" if count > 1 else "")

        return [
            " ".join(power(factor, len(list(run))) for factor, run in groupby(term)) for term in self._terms(len(names))
        ]


@dataclass(frozen=True)
class Binarize(Step):
    thresholds: Array

    @classmethod
    def fit(cls, values: Array, threshold: float | Literal["median"]) -> Self:
        if threshold == "median":
            return cls(np.array([_median_cut(cells) for cells in values.T]))
        return cls(np.full(values.shape[1], threshold))

    def __call__(self, values: Array) -> Array:
        return (values > self.thresholds).astype(float)


def _median_cut(cells: Array) -> float:
    """Midway between the neighbouring values that divide the rows most evenly, so none lies on the cut."""
    ordered = np.sort(cells)
    cuts = np.flatnonzero(np.diff(ordered) > _SAME_VARIANCE * (ordered[-1] - ordered[0]))[::-1]
    if not len(cuts):
        return ordered[-1]
    below = cuts[np.abs(2 * (cuts + 1) - len(ordered)).argmin()]
    return (ordered[below] + ordered[below + 1]) / 2


def _commonest(codes: Array) -> int:
    return int(np.bincount(codes.astype(int)).argmax())


STEPS: dict[str, type[Step]] = {
    "fill": Fill,
    "encode_text": EncodeText,
    "rescale": Rescale,
    "project": Project,
    "lift": Lift,
    "binarize": Binarize,
}
