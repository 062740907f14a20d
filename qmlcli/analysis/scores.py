"""What a comparison takes from each run, and a score's interval over several runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from qmlcli.analysis.statistics import Estimate, resampled_error, t_interval
from qmlcli.runs.metrics import wilson_interval
from qmlcli.runs.stored import METRICS, PROVENANCE, StoredRun

SHARES = ("accuracy", "balanced_accuracy", "f1", "auc")
ERRORS = ("rmse", "mae")
TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "auc": "AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "nmi": "NMI",
    "ari": "ARI",
}
HEADLINES = ("accuracy", "r2", "rmse", "nmi")
_RANGES = {**dict.fromkeys((*SHARES, "nmi"), (0.0, 1.0)), "r2": (-1e300, 1.0), "ari": (-0.5, 1.0)}


@dataclass(frozen=True)
class Scored:
    run: StoredRun
    scores: dict[str, float]  # on the test rows; for an unsupervised model without any, on its training rows
    n_train: int
    n_test: int
    class_sizes: list[int]  # among the test rows
    split: tuple[str, int | None]  # equal only for the same rows, with the same labels, on the same sides
    seed: int
    intervals: dict[str, tuple[float, float]]  # of the regression scores, over the test rows
    circuits: int  # with those reused from other runs, so that the order of running plays no part

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        with run.reading(METRICS):
            train, test = run.metrics["train"], run.metrics.get("test", {})
            side = test or (train if run.metrics["task"] == "unsupervised" else {})
            scores = {
                key: float(side[key])
                for key in (*TITLES, "majority_accuracy", "baseline_rmse")
                if side.get(key) is not None
            }
            sizes = int(train["rows"]), int(test.get("rows", 0)), [int(sum(row)) for row in test.get("confusion", ())]
            if sizes[0] < 1 or (test and sizes[1] < 1) or (scores.keys() & {*SHARES} and sum(sizes[2]) != sizes[1]):
                raise ValueError("its counts of rows disagree")
            ends = {key: test.get(f"{key}_interval") for key in ("r2", *ERRORS)}
            intervals = {key: (float(each[0]), float(each[1])) for key, each in ends.items() if each}
        with run.reading(PROVENANCE):
            seed, backend = int(run.settings["seed"]), run.provenance["backend"]
            split = str(run.provenance["data"]["split"]), seed if run.settings["evaluation.shuffle_labels"] else None
            circuits = int(backend["circuits"] + backend["reused_circuits"])
        return cls(run, scores, *sizes, split, seed, intervals, circuits)


Splits = dict[Any, list[Scored]]


def split_mean(runs: Sequence[Scored], metric: str) -> float:
    return fmean(run.scores[metric] for run in runs)


def overlap_of(splits: Sequence[Scored]) -> float:
    """For `resampled_error`, from one run of each split. Each seed of a generated set draws rows of its own."""
    if len({each.run.settings.get("dataset.seed") for each in splits}) == len(splits):
        return 0.0
    return sum(each.n_test for each in splits) / sum(each.n_train for each in splits)


def estimate(splits: Splits, metric: str) -> Estimate | None:
    """Seeds on one split are averaged first, since they add no new rows."""
    scored = [runs for runs in splits.values() if all(metric in run.scores for run in runs)]
    if not scored:
        return None
    values, firsts = [split_mean(runs, metric) for runs in scored], [runs[0] for runs in scored]
    mean = fmean(values)
    if max(values) - min(values) > 1e-11 * abs(mean):
        low, high = t_interval(mean, resampled_error(values, overlap_of(firsts)), len(values))
        least, most = _RANGES.get(metric, (0.0, 1e300))
        return Estimate(mean, max(low, least), min(high, most))
    if metric not in SHARES:
        ends = [run.intervals[metric] for run in scored[0] if metric in run.intervals]
        return Estimate(mean, *map(fmean, zip(*ends, strict=True)))
    trials = _trials(firsts[0], metric) * distinct_tests(firsts) / firsts[0].n_test
    return Estimate(mean, *wilson_interval(mean * trials, trials))


def distinct_tests(splits: Sequence[Scored]) -> int:
    """How many different rows were tested, at most."""
    tests = sum(each.n_test for each in splits)
    return min(tests, splits[0].n_train + splits[0].n_test) if overlap_of(splits) else tests


def _trials(run: Scored, metric: str) -> float:
    """The number of coin flips whose share of heads varies about as much as the metric does."""
    if metric == "accuracy":
        return run.n_test
    sizes = [size for size in run.class_sizes if size]
    balanced = len(sizes) ** 2 / sum(1 / size for size in sizes)
    return 0.75 * balanced if metric == "auc" else balanced
