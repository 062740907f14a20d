"""Figures of what a run gave."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from qmlcli.analysis.evidence import Evidence, Side
from qmlcli.analysis.report.canvas import COLOURS, GREY, INK, Panel, new_figure, plain
from qmlcli.analysis.report.circuit import circuit_panel
from qmlcli.analysis.report.regions import data_panels
from qmlcli.runs.stored import METRICS
from qmlcli.support.arrays import Array

_MOST_NAMED_CLASSES = 15


def result_panels(evidence: Evidence) -> Iterator[Panel]:
    yield from data_panels(evidence)
    side = "test" if len(evidence.test.sample) else "train"
    if evidence.task == "classification":
        with evidence.run.reading(METRICS):
            counts, classes = np.array(evidence.run.metrics[side]["confusion"]), evidence.run.metrics["classes"]
        yield _confusion(counts, classes, side)
    elif evidence.task == "regression":
        yield _predicted_against_true(getattr(evidence, side), side)
    if len(history := getattr(evidence.model, "history_", ())):
        yield _loss(np.asarray(history))
    if evidence.kernels:
        yield _kernels(evidence)
    if evidence.circuit:
        yield circuit_panel(evidence.circuit)


def _confusion(counts: Array, classes: list[str], side: str) -> Panel:
    figure, axes = new_figure(3.9, 3.6)
    axes.imshow(counts, cmap="Blues", vmin=0, interpolation="none")
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= _MOST_NAMED_CLASSES:
        names = [plain(name, 16) for name in classes]
        is_crowded = max(map(len, names)) * len(names) > 32
        axes.set_xticks(range(len(names)), names, **({"rotation": 40, "ha": "right"} if is_crowded else {}))
        axes.set_yticks(range(len(names)), names)
        for (true, predicted), count in np.ndenumerate(counts):
            shade = "white" if count > 0.55 * counts.max() else INK
            axes.text(predicted, true, f"{count:,}" if count else "", ha="center", va="center", color=shade)
    reading = f"Counts of {side.replace('train', 'training')} rows. Those on the diagonal are right."
    return Panel("confusion", "Confusion matrix", reading, figure)


def _predicted_against_true(side: Side, name: str) -> Panel:
    figure, axes = new_figure(3.9, 3.6)
    true, predicted = (each[side.sample].astype(float) for each in (side.predictions.label, side.predictions.predicted))
    axes.axline((true.mean(), true.mean()), slope=1, color=GREY, lw=0.8)
    axes.plot(true, predicted, "o", ms=3.5, color=COLOURS[0], alpha=0.7)
    axes.set(xlabel="true", ylabel="predicted")
    reading = f"{len(true):,} {name.replace('train', 'training')} rows. A perfect model puts them on the line."
    return Panel("predictions", "Predicted against true", reading, figure)


def _loss(history: Array) -> Panel:
    figure, axes = new_figure()
    axes.plot(np.arange(1, len(history) + 1), history, color=COLOURS[0], marker="o" if len(history) < 20 else "")
    axes.set(xlabel="step", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    reading = "On the training rows. If it still falls at the end, more steps would help."
    return Panel("loss", "Loss", reading, figure, f"from {history[0]:.4g} to {history[-1]:.4g}")


def _kernels(evidence: Evidence) -> Panel:
    matrices = {name: evidence.kernels[name] for name in ("train", "test") if name in evidence.kernels}
    orders = {name: _by_label(evidence, getattr(evidence, name), len(matrix)) for name, matrix in matrices.items()}
    figure, (all_axes,) = new_figure(1 + 3.5 * len(matrices), 3.4, len(matrices), squeeze=False)
    low, high = min(0, *(each.min() for each in matrices.values())), max(each.max() for each in matrices.values())
    for axes, (name, matrix) in zip(all_axes, matrices.items(), strict=True):
        ordered = matrix[np.ix_(orders[name], orders["train"])]
        image = axes.imshow(ordered, vmin=low, vmax=high, cmap="magma", aspect="auto", interpolation="none")
        axes.locator_params(integer=True, nbins=6)
        axes.set(xlabel="training rows", ylabel=f"{name.replace('train', 'training')} rows")
    figure.colorbar(image, ax=list(all_axes))
    reading = "Rows are in order of their labels. Bright blocks along the diagonal mean that like rows look alike."
    if len(matrices["train"]) < len(evidence.train.predictions.row):
        reading += f" A random sample of {len(matrices['train'])} training rows."
    reading += " Simulated without noise." * (not evidence.stored_kernels and not evidence.is_exact)
    return Panel("kernels", "Kernel matrices", reading, figure)


def _by_label(evidence: Evidence, side: Side, count: int) -> Array:
    sample, predictions = side.sample[:count], side.predictions
    labels = predictions.label if predictions.label[0] else predictions.predicted
    return np.lexsort([sample, labels[sample].astype(float if evidence.task == "regression" else str)])
