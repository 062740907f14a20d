"""Optimisers. Each lowers an objective from a starting point, and reports the loss of every step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

import numpy as np

from qmlcli.spec.training import Adam, Cobyla, GradientDescent, Lbfgs, OptimizerSpec, Spsa
from qmlcli.support.arrays import Array


class Objective(Protocol):
    def __call__(self, point: Array, batch: Array | None, gradient: bool) -> tuple[Any, Array]:
        """The loss on the rows in `batch`, and its gradient if asked. A stack of points gets a loss each."""


Report = Callable[[float], None]


def minimise(
    spec: OptimizerSpec, objective: Objective, start: Array, n_rows: int, rng: np.random.Generator, report: Report
) -> Array:
    if isinstance(spec, Lbfgs | Cobyla):
        return _by_scipy(spec, objective, start, report)
    stepper = _STEPPERS[spec.kind](spec, objective, rng)
    point = start
    for batch in islice(_batches(n_rows, spec.batch_size, rng), spec.steps):
        loss, change = stepper(point, batch)
        point = point - change
        report(loss)
    return point


def workload(spec: OptimizerSpec, n_rows: int) -> tuple[int, int, int, bool]:
    """The most calls of the objective, the points and the rows in each, and whether they need gradients."""
    rows = min(n_rows, getattr(spec, "batch_size", None) or n_rows)
    calls = 2 * spec.steps + 20 if isinstance(spec, Lbfgs) else spec.steps
    return calls, 2 if isinstance(spec, Spsa) else 1, rows, not isinstance(spec, Spsa | Cobyla)


def _batches(n_rows: int, size: int | None, rng: np.random.Generator) -> Iterator[Array | None]:
    while True:
        if size is None or size >= n_rows:
            yield None
        else:
            yield from rng.permutation(n_rows)[: n_rows - n_rows % size].reshape(-1, size)


# From a point and a batch to the loss there and the amount to subtract.
Stepper = Callable[[Array, Array | None], tuple[float, Array]]


def _gradient_descent(spec: GradientDescent, objective: Objective, rng: np.random.Generator) -> Stepper:
    def step(point: Array, batch: Array | None) -> tuple[float, Array]:
        loss, gradient = objective(point, batch, True)
        return loss, spec.learning_rate * gradient

    return step


def _adam(spec: Adam, objective: Objective, rng: np.random.Generator) -> Stepper:
    count, mean, square = 0, np.zeros(1), np.zeros(1)

    def step(point: Array, batch: Array | None) -> tuple[float, Array]:
        nonlocal count, mean, square
        loss, gradient = objective(point, batch, True)
        count += 1
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        return loss, spec.learning_rate / (1 - 0.9**count) * mean / (np.sqrt(square / (1 - 0.999**count)) + 1e-8)

    return step


def _spsa(spec: Spsa, objective: Objective, rng: np.random.Generator) -> Stepper:
    """Spall's gains. The slopes' running size takes the place of calibration, which would cost circuits."""
    count, total_square = 0, 0.0
    delay = 0.1 * spec.steps

    def step(point: Array, batch: Array | None) -> tuple[float, Array]:
        nonlocal count, total_square
        count += 1
        direction, distance = rng.choice([-1.0, 1.0], len(point)), spec.perturbation / count**0.101
        (ahead, behind), _ = objective(point + distance * np.outer([1, -1], direction), batch, False)
        slope = (ahead - behind) / (2 * distance)
        total_square += slope**2
        gain = spec.learning_rate * ((1 + delay) / (count + delay)) ** 0.602
        return (ahead + behind) / 2, gain * slope / (np.sqrt(total_square / count) + 1e-12) * direction

    return step


_STEPPERS: dict[str, Callable[[Any, Objective, np.random.Generator], Stepper]] = {
    "gd": _gradient_descent,
    "adam": _adam,
    "spsa": _spsa,
}


class _OutOfEvaluations(Exception):
    pass


def _by_scipy(spec: Lbfgs | Cobyla, objective: Objective, start: Array, report: Report) -> Array:
    """Stops at exactly the planned number of evaluations, which SciPy's own limits can overshoot."""
    from scipy.optimize import minimize

    calls_left, _, _, gradient = workload(spec, 1)
    best_loss, best_point = np.inf, start

    def evaluate(point: Array) -> Any:
        nonlocal calls_left, best_loss, best_point
        if not calls_left:
            raise _OutOfEvaluations
        calls_left -= 1
        loss, slopes = objective(point, None, gradient)
        if loss < best_loss:
            best_loss, best_point = loss, point.copy()
        if gradient:
            return loss, slopes
        report(loss)
        return loss

    with suppress(_OutOfEvaluations):
        if gradient:
            options = {"maxiter": spec.steps, "maxfun": calls_left}
            minimize(
                evaluate, start, method="L-BFGS-B", jac=True, options=options, callback=lambda _: report(best_loss)
            )
        else:
            minimize(evaluate, start, method="COBYLA", options={"maxiter": max(spec.steps, len(start) + 2)})
    return best_point
