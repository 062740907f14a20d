"""Recomputing a stored run, stage by stage. It writes nothing and submits nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qmlcli.backends import Workspace
from qmlcli.models.kernel_model import KernelModel
from qmlcli.runs import provenance, stored
from qmlcli.runs.differences import first_difference
from qmlcli.runs.fitting import Fit, Sides, fit_run, predictions_of
from qmlcli.runs.predict import Run
from qmlcli.runs.problem import Problem
from qmlcli.runs.record import kernel_arrays, metrics_of, settings_of, training_logs
from qmlcli.runs.serialising import plain
from qmlcli.runs.sharing import Shared
from qmlcli.runs.stored import Predictions
from qmlcli.spec.identity import fingerprint, hash_of_file, named_files
from qmlcli.spec.study import with_changes
from qmlcli.support.arrays import Array
from qmlcli.support.errors import QmlError

# What only rounds, what passes through an optimiser, and what a solver settles only so far on another machine.
ROUNDING, FITTED, SOLVER = 1e-9, 1e-6, 0.05
_STEPS_THAT_MUST_AGREE = 3


class Verdict(NamedTuple):
    stage: str | None  # the first that differs
    detail: str
    changed_versions: dict[str, tuple[str, str]]


@dataclass
class Verifier:
    run: Run
    shared: Shared = field(default_factory=Shared)
    data_folder: Path | None = None  # where the data files are now, if they or the run have moved
    _stage: str = "spec"
    _remark: str = ""

    def verdict(self) -> Verdict:
        try:
            difference = next(filter(None, self._differences()), None)
        except QmlError as error:
            difference = str(error)
        if difference is None:
            return Verdict(None, self._remark, {})
        then, now = self.run.provenance["versions"], provenance.versions()
        changed = {name: (then[name], now[name]) for name in then if then[name] != now.get(name, then[name])}
        return Verdict(self._stage, difference, changed)

    def _differences(self) -> Iterator[str | None]:
        """What each check finds, in order. Each may rely on those before it having passed."""
        run, spec, data = self.run, self.run.spec, self.run.provenance["data"]
        files = named_files(spec)
        recorded = {path: data.get("files", {}).get(key, "") for key, path in files.items()}
        if not fingerprint(spec, file_hash=recorded.__getitem__).startswith(run.id):
            yield f"{stored.SPEC} no longer gives the id {run.id}"
        settings = settings_of(spec.model_dump(mode="json"))
        listed, expected = (each | dict.fromkeys(files) for each in (run.settings, settings))
        yield first_difference(listed, expected, 0, f"{stored.PROVENANCE}: settings")

        self._stage = "data"
        if self.data_folder:
            data_files = {key: path for key, path in files.items() if key.startswith("dataset.")}
            moved = {key: str(_found(self.data_folder, path, recorded[path])) for key, path in data_files.items()}
            spec = with_changes(spec, moved)
        for key, path in named_files(spec).items():
            if not path.is_file():
                yield f"{path} is not there. If it or the run has moved, name its folder with --data"
            if hash_of_file(path) != recorded[files[key]]:
                yield f"{path} has changed"
        problem = Problem.of(spec, self.shared.datasets)
        if problem.dataset.digest != data.get("hash"):
            yield "the rows are not those of the run"

        self._stage = "split"
        for side, rows in zip(("train", "test"), problem.split, strict=True):
            written = run.predictions.side(test=side == "test").row
            yield first_difference(written, problem.dataset.row_ids[rows], 0, f"the {side} row")

        if data.get("split") != problem.split_digest:
            yield f"{stored.PROVENANCE} records another split"

        self._stage = "preprocessing"
        preprocessor, train, test = problem.preprocessed(run.tuned_spec.preprocess, problem.split)
        yield first_difference(run.json(stored.PREPROCESSING), plain(preprocessor.to_json(), 17), ROUNDING)
        if features := run.arrays(stored.FEATURES):
            yield first_difference(features, {"train": train, "test": test}, ROUNDING, "features")
        yield from self._model_differences(problem)

    @cached_property
    def _is_elsewhere(self) -> bool:
        """An optimiser can blow up the last bit of a sum, so elsewhere its path may part from the stored one."""
        then = self.run.provenance
        return (
            then.get("machine") != provenance.machine() or not then["versions"].items() <= provenance.versions().items()
        )

    def _model_differences(self, problem: Problem) -> Iterator[str | None]:
        run, state, spec = self.run, self.run.arrays(stored.MODEL), problem.spec
        is_trained = "history" in state
        self._stage = "weights" if is_trained else "kernel"
        keeps_choice = is_trained and self._is_elsewhere and bool(spec.grid) and spec.backend.kind != "ibm"
        chosen = with_changes(spec, run.metrics.get("tuned", {})) if keeps_choice else None
        fit = fit_run(problem, Workspace(run_folder=run.path, replay=True), self.shared, chosen)
        if fit.tuning:
            self._stage = "tuning"
            yield first_difference(run.metrics.get("tuned"), fit.tuning.best.changes, 0, "tuned")
            yield self._log_difference(stored.TUNING, fit)

        kept_model, refitted = run.model(fit.backend), fit.model.state() | {"labels": problem.classes}
        drift, slight_drift = (first_difference(state, refitted, tolerance) for tolerance in (FITTED, ROUNDING))
        if is_trained:
            self._stage = "weights"
            yield self._training_difference(drift, state["history"], refitted["history"])
            yield self._log_difference(stored.HISTORY, replace(fit, model=kept_model))
            if slight_drift and self._is_elsewhere:  # which the circuit could magnify past the tolerance of a score
                fit = self._with_stored_weights(fit)

        self._stage = "kernel"
        tolerance = FITTED if is_trained else ROUNDING
        yield first_difference(run.arrays(stored.KERNEL), kernel_arrays(fit), tolerance, "kernel")

        self._stage, tolerance = "weights", FITTED
        if not self._is_elsewhere:
            yield drift
        elif slight_drift and (isinstance(kept_model, KernelModel) or not is_trained):
            tolerance = SOLVER
            self._remark = self._remark or "the solver stops elsewhere on this machine, within its tolerance"
            fit = replace(fit, outputs=Sides(fit.outputs.train, fit.outputs.test and kept_model.outputs(fit.rows[1])))

        self._stage = "predictions"
        yield _prediction_difference(run.predictions, predictions_of(problem, fit.outputs), problem, tolerance)

        self._stage = "metrics"
        recomputed = plain(metrics_of(replace(fit, model=kept_model), run.predictions))
        unchecked = {"tuned": keeps_choice, "unmitigated": bool(slight_drift) and self._is_elsewhere}
        carried = {key: run.metrics[key] for key, skip in unchecked.items() if skip and key in run.metrics}
        yield first_difference(run.metrics, recomputed | carried, ROUNDING)

    def _training_difference(self, drift: str | None, written: Array, recomputed: Array) -> str | None:
        if not drift or not self._is_elsewhere:
            return drift
        self._remark = "training takes another path on this machine, so the stored weights were used"
        return first_difference(
            written[:_STEPS_THAT_MUST_AGREE], recomputed[:_STEPS_THAT_MUST_AGREE], FITTED, "history"
        )

    def _with_stored_weights(self, fit: Fit) -> Fit:
        model, (train, test) = self.run.model(fit.backend), fit.rows
        on_train = model.remeasure(train, fit.problem.targets(fit.problem.split.train))
        return replace(fit, model=model, outputs=Sides(on_train, model.outputs(test) if len(test) else None))

    def _log_difference(self, name: str, fit: Fit) -> str | None:
        with self.run.reading(name):
            texts = (self.run.path / name).read_text(encoding="utf-8"), training_logs(fit)[name]
            (old_keys, old), (new_keys, new) = map(_log_columns, texts)
        return first_difference(old_keys, new_keys, 0, name) or first_difference(old, new, FITTED, name)


def _log_columns(text: str) -> tuple[Array, Array]:
    """What each line is about (a step or a candidate), and the number that ends it."""
    lines = [line.rpartition(",") for line in text.splitlines()[1:]]
    return np.array([line[0] for line in lines]), np.array([line[2] for line in lines], float)


def _found(folder: Path, path: Path, file_hash: str) -> Path:
    """A moved file, by its name or by as much of its old path as tells it from another of that name."""
    places = [folder.joinpath(*path.parts[-count:]) for count in range(1, len(path.parts))]
    return next((place for place in places if place.is_file() and hash_of_file(place) == file_hash), places[0])


def _prediction_difference(
    written: Predictions, recomputed: Predictions, problem: Problem, tolerance: float
) -> str | None:
    if problem.spec.model.task == "regression":
        scale = recomputed.predicted.astype(float).std() or 1.0
        try:
            agrees = (
                np.abs(written.predicted.astype(float) - recomputed.predicted.astype(float))
                <= tolerance * scale + ROUNDING
            )
        except ValueError:
            return "a prediction is not a number"
    else:
        agrees = written.predicted == recomputed.predicted
    if problem.spec.model.task == "classification":
        # A row on the boundary may fall to either side.
        column = {label: index for index, label in enumerate(problem.dataset.classes)}
        for index in np.flatnonzero(~agrees):
            scores, choice = recomputed.scores[index], column.get(written.predicted[index])
            agrees[index] = choice is not None and scores.max() - scores[choice] <= tolerance
    for name, same in (("label", written.label == recomputed.label), ("predicted", agrees)):
        if not same.all():
            old, new = (getattr(each, name)[same.argmin()] for each in (written, recomputed))
            return f"row {written.row[same.argmin()]} has {name} '{old}', recomputed as '{new}'"
    if written.score_names != recomputed.score_names:
        return f"the score columns are {', '.join(written.score_names)}"
    return first_difference(written.scores, recomputed.scores, tolerance, "scores")
