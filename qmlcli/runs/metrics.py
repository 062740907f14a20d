"""Scores, computed from the predictions as they are stored."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qmlcli.runs.stored import Predictions
from qmlcli.spec.data import Task
from qmlcli.support.arrays import Array

_Z_95 = 1.959963984540054


def score(predictions: Predictions, task: Task, classes: Sequence[str]) -> dict[str, Any]:
    """Under `train` and, if there are test rows, `test`. The baselines come from the training rows."""
    train, test = predictions.side(test=False), predictions.side(test=True)

    def scores(side: Predictions) -> dict[str, Any]:
        if task == "classification":
            return _classification(side, classes, _commonest(train.label))
        if task == "regression":
            return _regression(side, train.label.astype(float).mean())
        return _clustering(side) if side.label[0] and side.predicted[0] else {}

    sides = {"train": train, "test": test}
    return {name: {"rows": len(side.row), **scores(side)} for name, side in sides.items() if len(side.row)}


def wilson_interval(successes: float, trials: float) -> list[float]:
    centre = successes + _Z_95**2 / 2
    half_width = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return [min(1.0, max(0.0, (centre + side * half_width) / (trials + _Z_95**2))) for side in (-1, 1)]


def _commonest(labels: Array) -> str:
    """Of equally common labels, the first to appear."""
    values, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    return values[np.lexsort([firsts, -counts])[0]]


def _classification(side: Predictions, classes: Sequence[str], majority: str) -> dict[str, Any]:
    numbers = {label: number for number, label in enumerate(classes)}
    truth, predicted = (np.array([numbers[label] for label in each.tolist()]) for each in (side.label, side.predicted))
    confusion = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    hits, actual, claimed = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    present, involved = actual > 0, actual + claimed > 0
    areas = [_area_under_roc(side.scores[:, c], truth == c) for c in np.flatnonzero(present & (actual < len(truth)))]
    return {
        "accuracy": hits.sum() / len(truth),
        "accuracy_interval": wilson_interval(hits.sum(), len(truth)),
        "balanced_accuracy": np.mean(hits[present] / actual[present]),
        "f1": np.mean(2 * hits[involved] / (actual + claimed)[involved]),
        "auc": np.mean(areas) if areas else None,
        "majority_accuracy": np.mean(side.label == majority),
        "confusion": confusion.tolist(),
    }


def _area_under_roc(scores: Array, is_positive: Array) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half."""
    negatives = np.sort(scores[~is_positive])
    below = [np.searchsorted(negatives, scores[is_positive], side) for side in ("left", "right")]
    return float(np.mean(below) / len(negatives))


def _regression(side: Predictions, training_mean: float) -> dict[str, Any]:
    truth = side.label.astype(float)
    errors = side.predicted.astype(float) - truth
    square, size, deviations = np.mean(errors**2), np.mean(np.abs(errors)), (truth - truth.mean()) ** 2
    scores = {
        "r2": 1 - square / truth.var() if truth.var() else None,
        "rmse": np.sqrt(square),
        "mae": size,
        "baseline_rmse": np.sqrt(np.mean((truth - training_mean) ** 2)),
    }
    if len(errors) > 1 and square and truth.var():
        scores["r2_interval"] = 1 - (1 - scores["r2"]) * _factors(errors**2 / square - deviations / truth.var())[::-1]
        scores["rmse_interval"] = np.sqrt(square * _factors(errors**2 / square))
        scores["mae_interval"] = size * _factors(np.abs(errors) / size)
    return scores


def _factors(influences: Array) -> Array:
    """A positive score's 95% interval, as multiples of it, from each row's influence on its logarithm."""
    from scipy.special import stdtrit

    half_width = stdtrit(len(influences) - 1, 0.975) * influences.std(ddof=1) / math.sqrt(len(influences))
    return np.exp([-half_width, half_width])


def _clustering(side: Predictions) -> dict[str, Any]:
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    return {
        "nmi": normalized_mutual_info_score(side.label, side.predicted),
        "ari": adjusted_rand_score(side.label, side.predicted),
    }
