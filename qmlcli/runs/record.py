"""From a fitted run to the files of its folder."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli.runs import provenance, stored
from qmlcli.runs.fitting import Fit, labelling_of, predictions_of
from qmlcli.runs.metrics import score
from qmlcli.runs.serialising import json_text
from qmlcli.runs.stored import Predictions
from qmlcli.spec.document import to_yaml
from qmlcli.spec.experiment import Spec
from qmlcli.spec.grids import changed
from qmlcli.spec.identity import hash_of_file, named_files, run_id
from qmlcli.support.arrays import Array, count_copies
from qmlcli.support.files import pack_arrays
from qmlcli.support.text import counted, csv_text

_FEATURE_FILE_CELLS = 2_000_000


def result_files(fit: Fit) -> dict[str, bytes]:
    """All but the spec and the provenance, which depend on where the folder will be."""
    predictions, state = predictions_of(fit.problem, fit.outputs), fit.model.state()
    texts = {
        stored.METRICS: json_text(metrics_of(fit, predictions)),
        stored.PREDICTIONS: _predictions_text(predictions),
        stored.PREPROCESSING: json_text(fit.preprocessor.to_json(), digits=17),
        **training_logs(fit),
    }
    arrays = {stored.MODEL: state | {"labels": fit.problem.classes}, stored.KERNEL: kernel_arrays(fit)}
    if sum(side.size for side in fit.rows) <= _FEATURE_FILE_CELLS:
        arrays[stored.FEATURES] = dict(zip(("train", "test"), fit.rows, strict=True))
    packed = {name: pack_arrays(content) for name, content in arrays.items() if content}
    return {name: text.encode() for name, text in texts.items()} | packed


def training_logs(fit: Fit) -> dict[str, str]:
    logs = {}
    if (history := fit.model.state().get("history")) is not None:
        logs[stored.HISTORY] = csv_text([("step", "loss"), *enumerate(history.round(10).tolist(), 1)])
    if fit.tuning:
        values = (map(_cell, candidate.changes.values()) for candidate in fit.tuning.candidates)
        rows = ((*each, score) for each, score in zip(values, fit.tuning.scores.round(10).tolist(), strict=True))
        logs[stored.TUNING] = csv_text([(*fit.spec.grid, "score"), *rows])
    return logs


def kernel_arrays(fit: Fit) -> dict[str, Array]:
    sides = {name: side.matrices for name, side in fit.outputs._asdict().items() if side}
    return {
        side if kind == "kernel" else f"{side}_{kind}": matrix
        for side, matrices in sides.items()
        for kind, matrix in matrices.items()
    }


def metrics_of(fit: Fit, predictions: Predictions) -> dict[str, Any]:
    task, _, classes = labelling_of(fit.problem)
    metrics: dict[str, Any] = {"format": stored.FORMAT, "task": task, **({"classes": list(classes)} if classes else {})}
    metrics |= score(predictions, task, classes) | {"model": _model_facts(fit)}
    if fit.tuning:
        metrics["tuned"] = fit.tuning.best.changes
    if fit.unmitigated:
        metrics["unmitigated"] = score(predictions_of(fit.problem, fit.unmitigated), task, classes)
    return metrics


def _model_facts(fit: Fit) -> dict[str, Any]:
    state, circuit = fit.model.state(), fit.model.circuit(fit.rows[0].shape[1])
    facts: dict[str, Any] = {"qubits": circuit.n_qubits, "weights": circuit.n_weights} if circuit else {}
    if "n_support" in state:
        by_class = np.split(state["support"], np.cumsum(state["n_support"]))
        shown = [by_class[number] for number in labelling_of(fit.problem).order]
        facts |= {"support": np.concatenate(shown), "n_support": [len(each) for each in shown]}
    elif "support" in state:
        facts |= {"support": state["support"], "n_support": [len(state["support"])]}
    if "history" in state:
        facts |= {"steps": len(state["history"]), "loss": next(iter(state["history"][::-1]), None)}
    matrices = fit.outputs.train.matrices
    if "raw" in matrices:
        facts["correction"] = np.linalg.norm(matrices["kernel"] - matrices["raw"]) / np.linalg.norm(matrices["raw"])
    return facts | {
        name: state[name]
        for name in ("evaluations", "gamma", "survival", "silhouette", "explained_variance")
        if name in state
    }


def _predictions_text(predictions: Predictions) -> str:
    row, is_test, label, predicted, scores, names = predictions
    columns = (row, np.where(is_test, "test", "train"), label, predicted, *scores.T)
    return csv_text([(*stored.PREDICTION_COLUMNS, *names), *zip(*(each.tolist() for each in columns), strict=True)])


def run_facts(fit: Fit) -> dict[str, Any]:
    """The part of the provenance that the process which did the work must give."""
    problem, spec = fit.problem, fit.problem.spec
    uses_qiskit = spec.backend.kind != "simulator" or not fit.backend.is_exact or "custom" in repr(spec)
    return {
        "data": {
            "hash": problem.dataset.digest,
            "split": problem.split_digest,
            "files": {key: hash_of_file(path) for key, path in named_files(spec).items()},
        },
        "backend": fit.backend.provenance(),
        "versions": provenance.versions(uses_qiskit),
        "machine": provenance.machine(),
        "notes": [*problem.dataset.notes, *_observations(fit)],
    }


def _observations(fit: Fit) -> Iterator[str]:
    problem = fit.problem
    scored = fit.outputs.test or fit.outputs.train
    if problem.spec.model.task == "classification" and scored.predicted is not None:
        only = np.unique(scored.predicted)
        if len(only) == 1 < len(scored.predicted):
            yield f"The model predicts one class for every row ({problem.classes[only[0]]}): it has learnt nothing."
    train, test = (problem.dataset.features[side] for side in problem.split)
    if (repeats := count_copies(test, train)) > 0.05 * len(test):
        yield f"Among the training rows are copies of {counted(repeats, 'test row')}, which can flatter the test score."


def located_files(spec: Spec, folder: Path, facts: Mapping[str, Any], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The spec and the provenance. Data files stay where they are; circuits and calibrations are copied in."""
    paths, copies = {}, {}
    for key, path in named_files(spec).items():
        if key.startswith("dataset."):
            paths[key] = Path(os.path.relpath(path, folder.resolve())).as_posix()
        else:
            paths[key] = key.split(".")[-2] + path.suffix
            copies[paths[key]] = path.read_bytes()
    written = spec.model_dump(mode="json")
    hashed = {key: f"{path.name} {facts['data']['files'][key][:6]}" for key, path in named_files(spec).items()}
    described = {
        "status": "complete",
        "id": run_id(spec),
        "name": spec.name,
        **facts,
        "settings": settings_of(written) | hashed,
        "files": sorted([stored.SPEC, *files, *copies]),
    }
    texts = {stored.SPEC: to_yaml(changed(written, paths)), stored.PROVENANCE: json_text(described, digits=17)}
    return copies | {name: text.encode() for name, text in texts.items()}


def settings_of(dumped_spec: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in _flattened(dumped_spec) if value is not None and key != "name"}


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict) and key not in ("observable", "class_weight"):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _cell(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else value
