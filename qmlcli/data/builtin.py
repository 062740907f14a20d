"""The data sets that need no file: generated ones, and those that scikit-learn ships."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qmlcli.data.adhoc import adhoc
from qmlcli.data.dataset import Column, Dataset
from qmlcli.data.names import numbered_names
from qmlcli.data.selection import feature_positions
from qmlcli.spec.data import Blobs, Bundled, Circle, Circles, GeneratedSet, Moons, Task
from qmlcli.support.arrays import Array, random_stream
from qmlcli.support.errors import InputError

# Points, their classes as numbers, and marks on the test rows if the set has its own.
Sample = tuple[Array, Array, Array | None]


def _two_arcs(rows: int, turn: float, closed: bool) -> tuple[Array, Array]:
    """Two evenly spaced runs of points on the unit circle, one for each class."""
    sizes = [rows // 2, rows - rows // 2]
    angles = np.concatenate([np.linspace(0, turn, size, endpoint=not closed) for size in sizes])
    return np.column_stack([np.cos(angles), np.sin(angles)]), np.repeat([0, 1], sizes)


def _circles(spec: Circles, seed: int) -> Sample:
    points, classes = _two_arcs(spec.rows, 2 * np.pi, closed=True)
    points[classes == 1] *= spec.factor
    return random_stream(seed, "circles").normal(points, spec.noise), classes, None


def _moons(spec: Moons, seed: int) -> Sample:
    points, classes = _two_arcs(spec.rows, np.pi, closed=False)
    points[classes == 1] = [1, 0.5] - points[classes == 1]
    return random_stream(seed, "moons").normal(points, spec.noise), classes, None


def _blobs(spec: Blobs, seed: int) -> Sample:
    random = random_stream(seed, "blobs")
    centres = random.normal(size=(spec.classes, spec.features))
    # Two centres end up exactly 2 apart, and more are 2 apart in the mean square.
    centres = (centres - centres.mean(axis=0)) * np.sqrt(2 / centres.var(axis=0, ddof=1).sum())
    classes = np.arange(spec.rows) % spec.classes
    return random.normal(centres[classes], spec.noise), classes, None


def _circle(spec: Circle, seed: int) -> Sample:
    # NumPy's older generator, which the paper's code uses: seed 30 gives its points.
    points = 2 * np.random.RandomState(seed).rand(spec.train_rows + spec.test_rows, 2) - 1
    inside = np.linalg.norm(points, axis=1) < np.sqrt(2 / np.pi)
    return points, inside.astype(int), np.arange(len(points)) >= spec.train_rows


_GENERATORS: dict[str, Callable[[Any, int], Sample]] = {
    "adhoc": adhoc,
    "blobs": _blobs,
    "circle": _circle,
    "circles": _circles,
    "moons": _moons,
}


def generate(spec: GeneratedSet, task: Task, seed: int) -> Dataset:
    points, classes, is_test = _GENERATORS[spec.kind](spec, seed if spec.seed is None else spec.seed)
    width = points.shape[1]
    return Dataset(
        features=points,
        columns=tuple(Column(name, position) for position, name in enumerate(numbered_names(width))),
        labels=classes.astype(float if task == "regression" else "U3"),
        row_ids=np.arange(len(points)),
        source_width=width + 1,
        is_test=is_test,
    )


def load_bundled(spec: Bundled, task: Task) -> Dataset:
    from sklearn import datasets

    source = getattr(datasets, f"load_{spec.kind}")()
    names = [str(name) for name in source.feature_names]
    positions = feature_positions(spec, names, spec.kind)
    return Dataset(
        features=np.ascontiguousarray(source.data[:, positions], dtype=float),
        columns=tuple(Column(names[position], position) for position in positions),
        labels=_bundled_labels(spec.kind, source, task),
        row_ids=np.arange(len(source.data)),
        source_width=len(names) + 1,
    )


def _bundled_labels(kind: str, source: Any, task: Task) -> Array | None:
    if "target_names" in source:
        if task == "regression":
            raise InputError(f"{kind} has classes, not a quantity to predict. Use a classifier, or diabetes.")
        return np.array([str(name) for name in source.target_names])[source.target]
    if task == "classification":
        raise InputError(f"{kind} has a quantity to predict, not classes. Use a regression model.")
    return source.target.astype(float) if task == "regression" else None
