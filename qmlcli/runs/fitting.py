"""One run, in memory: tune, fit, and predict."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from qmlcli.backends import Workspace
from qmlcli.backends.reuse import Reusing
from qmlcli.data import Preprocessor
from qmlcli.models.base import Model, Outputs
from qmlcli.models.catalogue import make_estimator
from qmlcli.runs.labelling import Labelling, as_text
from qmlcli.runs.plan import check_feasible
from qmlcli.runs.problem import Problem
from qmlcli.runs.sharing import Shared, pooled_rows
from qmlcli.runs.stored import Predictions
from qmlcli.runs.tuning import Tuning, tune
from qmlcli.spec.backends import BackendSpec, SimulatorSpec
from qmlcli.spec.experiment import Spec
from qmlcli.support.arrays import Array


class Sides(NamedTuple):
    train: Outputs
    test: Outputs | None


@dataclass(frozen=True)
class Fit:
    problem: Problem
    spec: Spec  # with the values that tuning chose
    tuning: Tuning | None
    preprocessor: Preprocessor
    rows: tuple[Array, Array]  # training and test, as the model gets them
    model: Model
    backend: Reusing
    outputs: Sides
    unmitigated: Sides | None


def fit_run(problem: Problem, workspace: Workspace, shared: Shared, chosen: Spec | None = None) -> Fit:
    """`chosen` is a candidate to fit in place of tuning."""
    spec = problem.spec
    tunes_here = bool(spec.grid) and spec.backend.train_on == "backend"

    def backend_for(section: BackendSpec, for_tuning: bool = tunes_here) -> Reusing:
        return shared.backend(section, spec.seed, workspace, pooled_rows(problem, for_tuning))

    backend, tuning = backend_for(spec.backend), None
    check_feasible(problem, backend)
    _check_all_rows(problem, backend)
    if chosen:
        spec = chosen
    elif spec.grid:
        tuning = tune(problem, backend if tunes_here else backend_for(SimulatorSpec(), for_tuning=True))
        spec = tuning.best.spec
    preprocessor, train, test = problem.preprocessed(spec.preprocess, problem.split)
    targets = problem.targets(problem.split.train)
    model = make_estimator(problem.numbered(spec.model), spec.encoding, backend, spec.seed)
    outputs = Sides(model.fit_outputs(train, targets), model.outputs(test) if len(test) else None)

    unmitigated = None
    if spec.backend.mitigation:
        raw_backend = backend_for(spec.backend.model_copy(update={"mitigation": []}))
        raw = clone(model).set_params(backend=raw_backend).restore(model.state())
        unmitigated = Sides(raw.remeasure(train, targets), raw.outputs(test) if len(test) else None)
    return Fit(problem, spec, tuning, preprocessor, (train, test), model, backend, outputs, unmitigated)


def _check_all_rows(problem: Problem, backend: Reusing) -> None:
    """A test row that the circuit cannot take must not come to light after the training has been paid for."""
    spec = problem.spec
    if spec.encoding is not None and spec.encoding.kind in ("basis", "amplitude"):
        rows = np.vstack(problem.preprocessed(spec.preprocess, problem.split)[1:])
        circuit: Any = make_estimator(spec.model, spec.encoding, backend, spec.seed).circuit(rows.shape[1])
        with problem.naming_rows(np.concatenate(problem.split)):
            circuit.check_rows(rows)


def labelling_of(problem: Problem) -> Labelling:
    task = problem.spec.model.task
    return Labelling(task, problem.classes, problem.dataset.classes if task == "classification" else ())


def predictions_of(problem: Problem, sides: Sides) -> Predictions:
    """As predictions.csv holds them."""
    rows = np.concatenate(problem.split)
    predicted, scores, names = zip(*(labelling_of(problem).labelled(side) for side in sides if side), strict=True)
    blank = np.full(len(rows), "")
    return Predictions(
        problem.dataset.row_ids[rows],
        np.arange(len(rows)) >= len(problem.split.train),
        blank if problem.labels is None else problem.labels[rows].astype(str),
        blank if predicted[0] is None else as_text(np.concatenate(predicted)),
        np.vstack(scores).round(10) + 0.0,
        names[0],
    )
