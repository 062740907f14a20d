"""The diagnostics of a run, each with a line on how to read it."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from qmlcli.analysis import diagnostics
from qmlcli.analysis.evidence import Evidence
from qmlcli.analysis.report.canvas import COLOURS, GREY, Panel, new_figure
from qmlcli.models.alignment import target_misalignment
from qmlcli.runs.forecast import resolution
from qmlcli.support.arrays import Array, count_copies

_USUAL_SHOTS = 1024


def diagnostic_panels(evidence: Evidence, control: Evidence | None) -> Iterator[Panel]:
    """`control` is a classical run on the same rows."""
    matrix = evidence.kernels.get("train")
    if matrix is not None:
        yield _spectrum(matrix)
        if evidence.circuit and len(matrix) > 2:
            yield _concentration(evidence, evidence.kernels.get("train_raw", matrix))
    if evidence.circuit and evidence.task == "classification" and len(evidence.test.sample):
        yield _shots(diagnostics.accuracy_against_shots(evidence))
    if matrix is not None and evidence.train.targets is not None:
        targets = evidence.train.targets[evidence.train.sample[: len(matrix)]]
        yield from _against_classical(evidence, matrix, targets, _classical_kernel(evidence, control, len(matrix)))
    if evidence.circuit and "steps" in evidence.run.metrics["model"]:
        yield _gradients(diagnostics.gradient_variance(evidence))
    if evidence.train.rows is not None and evidence.test.rows is not None and len(evidence.test.rows):
        count = count_copies(evidence.test.rows + 0.0, evidence.train.rows + 0.0)  # which makes -0 into 0
        reading = "Test rows that, after preprocessing, equal a training row. They test memory, and flatter the score."
        yield Panel(
            "shared", "Rows shared by train and test", reading, finding=f"{count:,} of {len(evidence.test.rows):,}"
        )


def _spectrum(matrix: Array) -> Panel:
    shares, rank = diagnostics.spectrum(matrix)
    shown = shares[shares > 1e-12]
    figure, axes = new_figure()
    axes.plot(np.arange(1, len(shown) + 1), np.log10(shown), color=COLOURS[0], marker="." if len(shown) < 60 else "")
    axes.set(xlabel="eigenvalue, largest first", ylabel="log₁₀ of its share of the trace")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    reading = (
        "A flat spectrum, with a rank near the number of rows, can only memorise: lower the bandwidth. "
        "With a rank near 1, all rows look alike: raise it."
    )
    return Panel("spectrum", "Spectrum", reading, figure, f"effective rank {rank:.1f}, for {len(matrix)} rows")


def _concentration(evidence: Evidence, matrix: Array) -> Panel:
    values = matrix[np.triu_indices(len(matrix), 1)]
    figure, axes = new_figure()
    low, high = min(0.0, values.min()), max(values.max(), 1e-12)
    counts, edges = np.histogram(values, 50, (low, high))
    axes.stairs(counts, edges, fill=True, color=COLOURS[0])
    axes.set(xlabel="kernel value", ylabel="pairs of training rows")
    finding, reading = f"spread {values.std():.2g}", "Values that crowd together tell rows apart only faintly."
    if evidence.kernel_kind != "projected":
        measured = evidence.run.spec.backend.shots
        shots = measured or _USUAL_SHOTS
        found = resolution(values, shots, has_shot_noise=bool(measured and evidence.stored_kernels))
        band = values.mean() - found["shot_noise"], values.mean() + found["shot_noise"]
        axes.axvspan(*band, color=COLOURS[1], alpha=0.45, lw=0, label=f"mean ± the noise of {shots:,} shots")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1))
        finding = f"spread {found['spread']:.2g}, against shot noise of {found['shot_noise']:.2g}"
        enough = f"{found['shots_needed']:,} shots make it three times that" if found["shots_needed"] else ""
        reading += f" The spread should stand well clear of the noise{f': {enough}' if enough else ''}."
    return Panel("concentration", "Concentration", reading, figure, finding)


def _shots(curve: diagnostics.ShotCurve | None) -> Panel:
    title = "Accuracy against shots"
    if curve is None:
        return _not_computed("shots", title)
    figure, axes = new_figure()
    shots, accuracies = diagnostics.SHOTS, curve.accuracies
    axes.fill_between(shots, accuracies.min(axis=1), accuracies.max(axis=1), color=COLOURS[0], alpha=0.2, lw=0)
    axes.plot(shots, accuracies.mean(axis=1), "o-", color=COLOURS[0], ms=4, label="mean and range of draws")
    axes.axhline(curve.exact, color=GREY, ls="--", lw=1, label="exact")
    axes.set(xscale="log", xlabel="shots", ylabel="test accuracy")
    axes.set_xticks(shots, [f"{each:,}" for each in shots])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)
    reading = (
        f"Past the point where the curve meets the exact score, more shots buy nothing. {diagnostics.SHOT_DRAWS} draws "
        f"each, on {curve.n_train} training and {curve.n_test} test rows, without device noise or further training."
    )
    return Panel("shots", title, reading, figure, f"{curve.exact:.3f} when exact")


def _classical_kernel(evidence: Evidence, control: Evidence | None, size: int) -> tuple[str, Array] | None:
    if not evidence.circuit:
        return None
    if control and np.array_equal(control.train.sample, evidence.train.sample):
        matrix = control.kernels.get("train")
        if matrix is not None and len(matrix) >= size:
            return "the rbf control", matrix[:size, :size]
    if evidence.train.rows is None:
        return None
    return "an untuned RBF kernel", diagnostics.default_rbf(evidence.train.rows[evidence.train.sample[:size]])


def _against_classical(
    evidence: Evidence, matrix: Array, targets: Array, classical: tuple[str, Array] | None
) -> Iterator[Panel]:
    centred = targets - targets.mean() if evidence.task == "regression" else targets

    def alignment(kernel: Array) -> float:
        return 1 - target_misalignment(kernel, centred)[0] if kernel.any() else 0.0

    finding = f"{alignment(matrix):.3f}" + (
        f", against {alignment(classical[1]):.3f} for {classical[0]}" if classical else ""
    )
    reading = "How far the kernel resembles the labels' own: 0 not at all, 1 wholly. Higher usually generalises better."
    yield Panel("alignment", "Target alignment", reading, finding=finding)
    if not classical:
        return
    name, other = classical
    finding = f"{diagnostics.geometric_difference(other, matrix):.2f} from {name}"
    reading = (
        f"Far below √rows, here {math.sqrt(len(matrix)):.1f}, the classical kernel can learn whatever this one can. "
        "Near it, some labels would favour the quantum kernel; the model complexity says whether these do."
    )
    yield Panel("geometry", "Geometric difference", reading, finding=finding)
    ours, theirs = (diagnostics.model_complexity(kernel, targets) for kernel in (matrix, other))
    reading = (
        "How hard the labels are for each kernel; lower needs fewer rows. An advantage needs this one to be well "
        f"below both the classical one and the number of rows, here {len(matrix)}."
    )
    yield Panel("complexity", "Model complexity", reading, finding=f"{ours:,.1f}, against {theirs:,.1f} for {name}")


def _gradients(found: diagnostics.GradientVariance | None) -> Panel:
    title = "Gradient variance"
    if found is None:
        return _not_computed("gradients", title)
    finding = f"{found.at_start:.2g} at the start, {found.anywhere:.2g} over all angles"
    reading = (
        f"Over {diagnostics.GRADIENT_DRAWS} random sets of weights, on {found.n_rows} rows. A value that shrinks by a "
        "like factor with each added qubit marks a barren plateau. Below 1 / (shots × rows), shot noise hides it."
    )
    return Panel("gradients", title, reading, finding=finding)


def _not_computed(name: str, title: str) -> Panel:
    return Panel(name, title, "The run is too large to simulate again for a report.", finding="not computed")
