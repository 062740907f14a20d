"""The one training loop, for variational models and for kernels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qmlcli.backends import Backend
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit
from qmlcli.models.optimizers import minimise
from qmlcli.spec.training import OptimizerSpec
from qmlcli.support import progress
from qmlcli.support.arrays import Array, digest, random_stream
from qmlcli.support.checkpoints import Checkpoint
from qmlcli.support.errors import RunError

NO_GRADIENT = np.empty(0)
# Near 0, yet off the saddle there. Angles from the whole circle flatten the loss of a deep circuit.
INITIAL_SPREAD = 0.5
_EXPLOSION = 1e6  # times the first loss

# As `optimizers.Objective`, with a fourth argument that numbers the calls, so that each gets fresh shots.
NumberedObjective = Callable[[Array, Array | None, bool, int], tuple[Any, Array]]


class Trained(NamedTuple):
    point: Array
    history: Array  # a loss for each step
    evaluations: int


def initial_weights(circuit: Circuit, seed: int) -> Array:
    if not circuit.n_weights:
        return NO_WEIGHTS
    drawn = random_stream(seed, "weights").normal(0, INITIAL_SPREAD, circuit.n_weights)
    given = np.array(circuit.initial_weights, dtype=float)
    return np.where(np.isnan(given), drawn, given)


def train(
    objective: NumberedObjective,
    start: Array,
    optimizer: OptimizerSpec,
    n_rows: int,
    backend: Backend,
    seed: int,
    identity: tuple[object, ...],
) -> Trained:
    """`identity` is whatever else decides the objective, such as the circuit and the data.

    The checkpoint is a log of evaluations. Fed the same ones, any optimiser retraces its steps, so a resumed
    training needs no optimiser state and ends as an unbroken one would.
    """
    key = digest(*identity, start, optimizer, seed, backend.spec.kind, backend.is_exact)
    log = Checkpoint(backend.workspace.checkpoints, key)
    history: list[float] = []
    calls = evaluations = 0

    def logged(point: Array, batch: Array | None, gradient: bool) -> tuple[Any, Array]:
        nonlocal calls, evaluations
        n_points = len(point) if point.ndim == 2 else 1
        calls, evaluations = calls + 1, evaluations + n_points
        if (entry := next(log.saved, None)) is not None:
            backend.usage.add(int(entry[0]), backend.spec.shots)
        else:
            circuits_before = backend.usage.circuits
            loss, slopes = objective(point, batch, gradient, calls)
            entry = np.concatenate([[backend.usage.circuits - circuits_before], np.ravel(loss), slopes])
            has_exploded = history and np.max(loss) > _EXPLOSION * max(1.0, abs(history[0]))
            if not np.isfinite(entry).all() or (has_exploded and hasattr(optimizer, "learning_rate")):
                raise RunError(f"Training diverged at step {len(history) + 1}. Lower the optimizer's learning_rate.")
            log.append(entry)
        return entry[1 : 1 + n_points] if point.ndim == 2 else float(entry[1]), entry[1 + n_points :]

    with progress.task("Training", optimizer.steps) as advance, np.errstate(over="ignore", invalid="ignore"):

        def report(loss: float) -> None:
            history.append(loss)
            advance(note=f"loss {loss:.4f}")

        point = minimise(optimizer, logged, start, n_rows, random_stream(seed, "optimizer"), report)
    return Trained(point, np.array(history), evaluations)
