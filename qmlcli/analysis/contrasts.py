"""Whether a row differs from its baseline by more than chance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from statistics import fmean

from qmlcli.analysis import statistics
from qmlcli.analysis.rows import Row
from qmlcli.analysis.scores import ERRORS, SHARES, TITLES, Scored, distinct_tests, overlap_of, split_mean
from qmlcli.runs.stored import PREDICTIONS, DamagedRun
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_TESTED = {"classification": "accuracy", "regression": "rmse"}


@dataclass(frozen=True)
class Contrast:
    baseline: Row
    metric: str
    test: str
    splits: int
    difference: float  # the row's score minus the baseline's, over the splits that they share
    p: float
    p_holm: float = 1.0

    @property
    def verdict(self) -> str:
        if self.p_holm >= statistics.LEVEL or not self.difference:
            return f"no clear difference from #{self.baseline.number}"
        is_better = (self.difference > 0) != (self.metric in ERRORS)
        return f"{'better' if is_better else 'worse'} {TITLES[self.metric]} than #{self.baseline.number}"


def contrasts(matches: Mapping[Row, Row], wanted: str | None, problems: list[InputError]) -> dict[Row, Contrast]:
    """With Holm's correction across all of them. A run whose predictions cannot be read is added to `problems`."""
    found = {}
    for row, baseline in matches.items():
        try:
            if contrast := _contrast(row, baseline, wanted):
                found[row] = contrast
        except DamagedRun as damage:
            problems.append(damage)
    corrected = statistics.holm([contrast.p for contrast in found.values()])
    return {row: replace(found[row], p_holm=p) for row, p in zip(found, corrected, strict=True)}


def _contrast(row: Row, baseline: Row, wanted: str | None) -> Contrast | None:
    """The `wanted` metric needs several splits, as on one only accuracy and RMSE have a test."""
    metric = _TESTED.get(row.runs[0].run.metrics["task"], "")
    shared = [(runs, baseline.splits[split]) for split, runs in row.splits.items() if split in baseline.splits]
    if wanted and wanted in row.estimates and len(shared) > 1:
        metric = wanted
    if not all(metric in run.scores for ours, theirs in shared for run in (*ours, *theirs)):
        return None
    differences = [split_mean(ours, metric) - split_mean(theirs, metric) for ours, theirs in shared]
    mean = round(fmean(differences), 12)
    if len(shared) == 1:
        test, p = _on_one_split(*shared[0], metric)
        return Contrast(baseline, metric, test, 1, mean, p)
    firsts = [ours[0] for ours, _ in shared]
    # Equal differences on every fold still rest on a count of rows, whose error is known.
    counting_error = math.sqrt(abs(mean) * (1 - abs(mean)) / distinct_tests(firsts)) if metric in SHARES else 0.0
    overlap = overlap_of(firsts)
    p = statistics.t_test(differences, overlap, counting_error) if mean else 1.0
    return Contrast(
        baseline, metric, "corrected resampled t-test" if overlap else "paired t-test", len(shared), mean, p
    )


def _on_one_split(ours: Sequence[Scored], theirs: Sequence[Scored], metric: str) -> tuple[str, float]:
    pairs = islice(zip(cycle(_outcomes(ours)), cycle(_outcomes(theirs))), max(len(ours), len(theirs)))
    if metric == "accuracy":
        return "McNemar's exact test", statistics.combined([statistics.mcnemar(*pair) for pair in pairs])
    p_values = [statistics.t_test((first - second).tolist()) if len(first) > 1 else 1.0 for first, second in pairs]
    return "paired t-test of squared errors", statistics.combined(p_values)


def _outcomes(runs: Sequence[Scored]) -> Iterator[Array]:
    """Of each run, whether each test row is right, or its squared error."""
    for scored in runs:
        with scored.run.reading(PREDICTIONS):
            test = scored.run.predictions.side(test=True)
            if len(test.row) != scored.n_test:
                raise ValueError("it has lost or gained rows")
            order = test.row.argsort(kind="stable")
            label, predicted = test.label[order], test.predicted[order]
            is_regression = scored.run.metrics["task"] == "regression"
            outcome = (label.astype(float) - predicted.astype(float)) ** 2 if is_regression else label == predicted
        yield outcome
