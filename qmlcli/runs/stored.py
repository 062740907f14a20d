"""Reading result folders. docs/results.md describes their format."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from qmlcli.spec.document import Document
from qmlcli.spec.experiment import Spec
from qmlcli.spec.study import expand, with_changes
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError
from qmlcli.support.files import read_arrays
from qmlcli.support.text import as_written

FORMAT = 1
UNFINISHED = ".unfinished"
SPEC, METRICS, PROVENANCE, PREDICTIONS = "spec.yaml", "metrics.json", "provenance.json", "predictions.csv"
PREPROCESSING, MODEL, FEATURES, KERNEL = "preprocessing.json", "model.npz", "features.npz", "kernel.npz"
HISTORY, TUNING = "history.csv", "tuning.csv"
FILES = (SPEC, METRICS, PROVENANCE, PREDICTIONS, PREPROCESSING, MODEL, FEATURES, KERNEL, HISTORY, TUNING)
PREDICTION_COLUMNS = ("row", "split", "label", "predicted")


class DamagedRun(InputError):
    """A folder that was a run, and cannot be read as one."""


class Predictions(NamedTuple):
    """The training rows, then the test rows. Labels are text, and empty where there is none."""

    row: Array
    is_test: Array
    label: Array
    predicted: Array
    scores: Array  # rows by `score_names`: a column a class, or a component
    score_names: tuple[str, ...]

    def side(self, test: bool) -> Self:
        *columns, names = self
        return type(self)(*(column[self.is_test == test] for column in columns), names)  # type: ignore[call-arg]


@dataclass(frozen=True, repr=False)
class StoredRun:
    """A finished run. Files other than its metrics and provenance are read when they are first needed."""

    path: Path
    metrics: dict[str, Any]
    provenance: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> Self:
        if not path.is_dir():
            raise DamagedRun(f"{path} is not a folder. Give a run's folder, such as results/NAME-ID.")
        if path.name.endswith(UNFINISHED):
            raise DamagedRun(f"{path} is unfinished. Run its spec again to finish it.")
        with _reading(path, METRICS):
            metrics = json.loads((path / METRICS).read_bytes())
            is_newer = metrics["format"] > FORMAT
        if is_newer:
            raise InputError(
                f"{path} has format {metrics['format']}, and this qmlcli reads up to {FORMAT}. Upgrade it."
            )
        with _reading(path, METRICS):
            _require(metrics, task=str, train=dict, model=dict)
        with _reading(path, PROVENANCE):
            provenance = json.loads((path / PROVENANCE).read_bytes())
            _require(provenance, id=str, name=str, settings=dict, data=dict, backend=dict, versions=dict, notes=list)
            missing = set(provenance["files"]) - {each.name for each in os.scandir(path)}
        if missing:
            raise DamagedRun(f"{path} is damaged: it lacks {', '.join(sorted(missing))}. Run its spec again.")
        return cls(path, metrics, provenance)

    def __repr__(self) -> str:
        return f"<run {self.path}>"

    @property
    def id(self) -> str:
        return self.provenance["id"]

    @property
    def name(self) -> str:
        return self.provenance["name"]

    @property
    def settings(self) -> dict[str, Any]:
        """The spec by dotted key. Quicker to get than `spec`, with each file as its name and a short hash."""
        return self.provenance["settings"]

    @cached_property
    def spec(self) -> Spec:
        specs = expand(Document.read(self.path / SPEC))
        if len(specs) != 1:
            raise DamagedRun(f"{self.path / SPEC} has been changed to describe several runs. Undo that.")
        return specs[0]

    @cached_property
    def tuned_spec(self) -> Spec:
        """With the values that tuning chose."""
        return with_changes(self.spec, self.metrics.get("tuned", {}))

    @cached_property
    def predictions(self) -> Predictions:
        with self.reading(PREDICTIONS), (self.path / PREDICTIONS).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
            row, split, label, predicted, *scores = zip(*rows, strict=True)
            if tuple(header[:4]) != PREDICTION_COLUMNS or len(header) != len(rows[0]) or set(split) - {"train", "test"}:
                raise ValueError("its columns have changed")
            return Predictions(
                np.array(row, dtype=int),
                np.array(split) == "test",
                np.array([*map(as_written, label)]),
                np.array([*map(as_written, predicted)]),
                np.array(scores, dtype=float).reshape(-1, len(rows)).T,
                tuple(header[4:]),
            )

    def arrays(self, name: str) -> dict[str, Array]:
        """The content of MODEL, FEATURES or KERNEL; empty if the run has no such file."""
        with self.reading(name):
            return read_arrays(self.path / name) if name in self.provenance["files"] else {}

    def json(self, name: str) -> Any:
        with self.reading(name):
            return json.loads((self.path / name).read_bytes())

    def reading(self, name: str) -> Any:
        """A context in which any fault is reported as damage to the named file."""
        return _reading(self.path, name)


@contextmanager
def _reading(folder: Path, name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise DamagedRun(f"{folder} is not a whole run: it has no {name}. Run its spec again.") from None
    except Exception as error:  # each parser has errors of its own
        raise DamagedRun(f"{folder} is damaged: {name} cannot be read ({error}). Run its spec with --force.") from None


def _require(record: dict[str, Any], **types: type) -> None:
    if wrong := [key for key, kind in types.items() if not isinstance(record.get(key), kind)]:
        raise ValueError(f"no proper '{wrong[0]}'")


def run_folders(paths: Iterable[Path]) -> list[Path]:
    """The runs at or below the paths, each once, whether or not they can be read."""
    found: dict[str, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder. Give a run's folder, or one that holds runs.")
        for folder, subfolders, files in os.walk(path):
            # One of these alone could be somebody's spec.yaml, beside their results.
            if folder.endswith(UNFINISHED) or len({*FILES} & {*files}) > 1:
                found.setdefault(os.path.realpath(folder), Path(folder))
                subfolders.clear()
            # A draft beside its finished run is what an interrupted --force leaves.
            skipped = {name + UNFINISHED for name in subfolders}
            subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in skipped)
    return list(found.values())


def find_runs(paths: Iterable[Path]) -> tuple[list[StoredRun], list[InputError]]:
    """The runs that can be read, and what is wrong with each of the others."""
    runs, problems = [], []
    for folder in run_folders(paths):
        try:
            runs.append(StoredRun.open(folder))
        except InputError as problem:
            problems.append(problem)
    return runs, problems
