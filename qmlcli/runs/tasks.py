"""The unit of work that any executor runs: some runs that share a kernel, from specs to files."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from qmlcli.backends import Workspace
from qmlcli.backends.reuse import MatrixStore
from qmlcli.runs.fitting import fit_run
from qmlcli.runs.problem import Problem
from qmlcli.runs.record import result_files, run_facts
from qmlcli.runs.sharing import Shared
from qmlcli.spec.experiment import Spec
from qmlcli.spec.identity import named_files
from qmlcli.spec.study import with_changes
from qmlcli.support.errors import QmlError, explained


class Attempt(NamedTuple):
    """What came of one run: its files, an error, or the jobs that it left in a queue."""

    files: Mapping[str, bytes] = {}
    facts: Mapping[str, Any] = {}
    error: QmlError | None = None
    pending_jobs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    runs: list[tuple[Spec, Workspace]]
    matrix_folder: Path | None = None
    # For a worker that shares no disk with the command: the content of each file that the specs name.
    shipped: dict[Path, bytes] = field(default_factory=dict)


def attempt(spec: Spec, workspace: Workspace, shared: Shared) -> Attempt:
    started, clock = datetime.now(UTC).isoformat(timespec="seconds"), time.perf_counter()
    try:
        fit = fit_run(Problem.of(spec, shared.datasets), workspace, shared)
        if fit.backend.inner.pending_jobs:
            return Attempt(pending_jobs=tuple(fit.backend.inner.pending_jobs))
        files, facts = result_files(fit), run_facts(fit)
    except Exception as error:  # one run's failure must not stop the others
        return Attempt(error=explained(error))
    return Attempt(files, {"started": started, "seconds": round(time.perf_counter() - clock, 3), **facts})


def perform(task: Task) -> list[Attempt]:
    """What a worker calls."""
    shared = Shared(matrices=MatrixStore(task.matrix_folder))
    with tempfile.TemporaryDirectory() as scratch:
        here = {path: Path(scratch, str(index), path.name) for index, path in enumerate(task.shipped)}
        for path, copy in here.items():
            copy.parent.mkdir()
            copy.write_bytes(task.shipped[path])
        attempts = []
        for spec, workspace in task.runs:
            moved = {key: str(here[path]) for key, path in named_files(spec).items() if path in here}
            attempts.append(attempt(with_changes(spec, moved) if moved else spec, workspace, shared))
        return attempts
