"""The rows in a plane, over what the model predicts there."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D

from qmlcli.analysis.evidence import Evidence, Side
from qmlcli.analysis.report.canvas import COLOURS, GREY, INK, Panel, colour, new_figure, plain
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import BadRow
from qmlcli.data import adhoc_regions
from qmlcli.spec.data import Adhoc
from qmlcli.support.arrays import Array

_MOST_POINTS, _FEWEST_POINTS = 160**2, 30**2
_KERNEL_ENTRIES = 3 * 10**7


class Plane(NamedTuple):
    """The model's input itself if it has one or two features, and else its first two principal components."""

    origin: Array
    axes: Array  # 2 by features
    names: list[str]

    @classmethod
    def through(cls, rows: Array, names: list[str]) -> Self:
        if (width := rows.shape[1]) <= 2:
            return cls(np.zeros(width), np.eye(2, width), [*names, ""][:2])
        origin = rows.mean(axis=0)
        axes = np.linalg.svd(rows - origin, full_matrices=False).Vh[:2]
        return cls(origin, axes, ["principal component 1", "principal component 2"])

    def flattened(self, rows: Array) -> Array:
        points = (rows - self.origin) @ self.axes.T
        if rows.shape[1] == 1:  # spread out, or the rows would hide one another
            points[:, 1] = np.random.default_rng(0).random(len(rows))
        return points

    def grid(self, extent: Array, n_points: int) -> Array:
        """Pixel centres as rows of the model's input, for an image of this extent."""
        side = math.isqrt(n_points)
        steps = (np.arange(side) + 0.5) / side
        across, up = np.meshgrid(*(low + steps * (high - low) for low, high in extent.reshape(2, 2)))
        return np.column_stack([across.ravel(), up.ravel()]) @ self.axes + self.origin


def data_panels(evidence: Evidence) -> Iterator[Panel]:
    if evidence.train.predictions.score_names[:1] == ("component_0",):
        yield _components(evidence)
    elif evidence.train.rows is not None:
        yield _regions(evidence, evidence.train.rows)


def _components(evidence: Evidence) -> Panel:
    figure, axes = new_figure(5.6, 3.9)
    plane, painter = Plane.through(evidence.train.predictions.scores[:, :2], []), _Painter(evidence, axes=[axes])
    painter.scatter(axes, [plane.flattened(side.predictions.scores[side.sample, :2]) for side in painter.sides])
    axes.set(xlabel="component 0", ylabel="component 1" if plane.axes.shape[1] > 1 else "")
    painter.explain(figure)
    reading = "The rows by their first kernel principal components. Classes that lie apart suit a linear classifier."
    return Panel("components", "Components", reading, figure)


def _regions(evidence: Evidence, rows: Array) -> Panel:
    preprocessor, dataset = evidence.run.preprocessor, evidence.run.spec.dataset
    plane = Plane.through(rows[evidence.train.sample], preprocessor.feature_names)
    has_truth = isinstance(dataset, Adhoc) and dataset.features == 2 == rows.shape[1] and not preprocessor.steps
    has_truth = has_truth and evidence.task == "classification"
    figure, (all_axes,) = new_figure(9.2 if has_truth else 5.6, 3.9, 1 + has_truth, squeeze=False, sharey=True)
    painter = _Painter(evidence, all_axes)
    points = [plane.flattened(side.rows[side.sample]) for side in painter.sides]  # type: ignore[index]
    low, high = np.vstack(points).min(axis=0), np.vstack(points).max(axis=0)
    margin = np.where(high - low > 1e-9, 0.06 * (high - low), 0.5)
    extent = np.column_stack([low - margin, high + margin]).ravel()

    if (predicted := _predicted_over(evidence, plane, extent)) is not None:
        _shade(all_axes[-1], painter.colours(predicted), extent)
    if has_truth:
        assert isinstance(dataset, Adhoc)
        values = adhoc_regions(dataset, plane.grid(extent, _MOST_POINTS))
        truth = painter.colours(np.where(values > 0, "0", "1"))
        _shade(all_axes[0], np.where(abs(values[:, None]) > dataset.gap, truth, 1.0), extent)
        all_axes[0].set_title("true classes (white: the gap between them)")
        all_axes[1].set_title("the model's decisions")
    for axes in all_axes:
        painter.scatter(axes, points)
        axes.set(xlim=extent[:2], ylim=extent[2:], xlabel=plain(plane.names[0]))
    all_axes[0].set(ylabel=plain(plane.names[1]), **({"yticks": []} if rows.shape[1] == 1 else {}))
    painter.explain(figure)

    is_shaded, is_sample = predicted is not None, any(len(s.sample) < len(s.predictions.row) for s in painter.sides)
    remarks = {
        "The rows as the model gets them, after preprocessing.": True,
        "Shading is the model's prediction.": is_shaded,
        "It is simulated without noise, so it can differ from the run's.": is_shaded and not evidence.is_exact,
        "It holds in this plane alone, so a row off the plane can lie on another colour and still be right.": (
            is_shaded and rows.shape[1] > 2
        ),
        "There is no shading, as the points between the rows are not valid input or too costly.": not is_shaded,
        "A random sample of the rows is shown.": is_sample,
    }
    title = "Data and decision regions" if is_shaded else "Data"
    return Panel("regions", title, " ".join(text for text, holds in remarks.items() if holds), figure)


def _predicted_over(evidence: Evidence, plane: Plane, extent: Array) -> Array | None:
    model, n_stored = evidence.model, len(getattr(evidence.model, "points_", ()))

    def demands(n_points: int) -> list[Demand]:
        return model.demands(model.n_features_in_, len(evidence.labels), len(evidence.train.predictions.row), n_points)[
            -1:
        ]

    most = min(_MOST_POINTS, _KERNEL_ENTRIES // max(n_stored, model.n_features_in_))
    if most < _FEWEST_POINTS or not (n_points := evidence.affordable(demands, most, _FEWEST_POINTS)):
        return None
    try:
        predicted = model.predict(plane.grid(extent, n_points))
    except BadRow:
        return None
    return np.array(evidence.labels)[predicted] if evidence.task == "classification" else predicted


def _shade(axes: Any, colours: Array, extent: Array) -> None:
    side = math.isqrt(len(colours))
    pale = 1 - 0.27 * (1 - colours.reshape(side, side, 4)[..., :3])
    axes.imshow(pale, extent=tuple(extent), origin="lower", aspect="auto", interpolation="none")


class _Painter:
    """Colours rows by their class, their value or their cluster, and marks those of note."""

    def __init__(self, evidence: Evidence, axes: Any) -> None:
        self.evidence, self.axes, self.marks = evidence, list(axes), {}  # type: ignore[var-annotated]
        self.sides = [side for side in (evidence.train, evidence.test) if len(side.sample)]
        self.by_cluster = evidence.task == "unsupervised" and bool(evidence.train.predictions.predicted[0])
        shown = np.concatenate([self._shown(side) for side in self.sides])
        self.scale = Normalize(*np.quantile(shown.astype(float), [0, 1])) if evidence.task == "regression" else None
        self.classes = [] if self.scale else evidence.run.metrics.get("classes") or np.unique(shown).tolist()

    def _shown(self, side: Side) -> Array:
        return (side.predictions.predicted if self.by_cluster else side.predictions.label)[side.sample]

    def colours(self, values: Array) -> Array:
        from matplotlib import colormaps

        if self.scale:
            return colormaps["viridis"](self.scale(values.astype(float)))
        distinct, places = np.unique(values.astype(str), return_inverse=True)
        numbers = {label: number for number, label in enumerate(self.classes)}
        return to_rgba_array([colour(numbers.get(label, -1)) for label in distinct.tolist()])[places]

    def scatter(self, axes: Any, points: list[Array]) -> None:
        for side, xy, name, marker in zip(self.sides, points, ("training row", "test row"), "o^", strict=False):
            axes.scatter(*xy.T, s=20, c=self.colours(self._shown(side)), marker=marker, edgecolors="white", lw=0.4)
            self.marks[name] = {"marker": marker, "color": GREY}
        is_support = np.isin(self.evidence.train.sample, self.evidence.run.metrics["model"].get("support", ()))
        self._mark(axes, points[0][is_support], "support vector", marker="o", mfc="none", ms=7.5, mew=0.6)
        if self.evidence.task == "classification" and len(points) == 2:
            test = self.evidence.test
            is_wrong = (test.predictions.label != test.predictions.predicted)[test.sample]
            self._mark(axes, points[1][is_wrong], "test row missed", marker="x", ms=7, mew=1.1)

    def _mark(self, axes: Any, points: Array, name: str, **look: Any) -> None:
        if len(points):
            self.marks[name] = look | {"color": INK}
            axes.plot(*points.T, ls="", **self.marks[name])

    def explain(self, figure: Any) -> None:
        from matplotlib.cm import ScalarMappable

        if self.scale:
            figure.colorbar(ScalarMappable(self.scale, "viridis"), ax=self.axes, label="target", location="bottom")
        prefix = "cluster " * self.by_cluster
        named = self.classes if len(self.classes) <= len(COLOURS) else []
        looks = [
            (plain(prefix + name, 18), {"marker": "s", "color": colour(i)}) for i, name in enumerate(named) if name
        ]
        names, styles = zip(*looks, *self.marks.items(), strict=True)
        figure.legend([Line2D([], [], ls="", **style) for style in styles], names, loc="outside right upper")
