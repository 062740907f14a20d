"""Running many specs: what is finished is skipped, and each of the rest is claimed, run and committed."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from qmlcli.backends import Workspace
from qmlcli.backends.reuse import MatrixStore
from qmlcli.runs import hardware
from qmlcli.runs.executors import Cluster, Processes, Workers
from qmlcli.runs.folder import SHARED, RunFolder
from qmlcli.runs.outcome import Outcome
from qmlcli.runs.provenance import commit_at
from qmlcli.runs.record import located_files
from qmlcli.runs.sharing import Shared, may_pool, measurement_key
from qmlcli.runs.tasks import Attempt, Task, attempt, perform
from qmlcli.spec.identity import named_files
from qmlcli.support import progress
from qmlcli.support.errors import RunError

_RUNS_A_TASK = 32
_TRIES = 3

Group = list[RunFolder]


@dataclass
class Command:
    out: Path
    command_id: str
    force: bool = False
    detach: bool = False
    jobs: int = 1
    cluster: str | None = None
    source: Path = Path()  # where the spec lies

    def __post_init__(self) -> None:
        self._commit = commit_at(self.source)
        self._matrix_folder = None if self.force else self.out / SHARED / "kernels"

    def run(self, folders: Sequence[RunFolder]) -> Iterator[Outcome]:
        on_hardware = [folder for folder in folders if folder.spec.backend.kind == "ibm"]
        groups = _grouped([folder for folder in folders if folder.spec.backend.kind != "ibm"])
        shared = Shared(matrices=MatrixStore(self._matrix_folder))
        workspace = Workspace(shared_folder=self.out / SHARED, command_id=self.command_id, detach=self.detach)
        hardware.authorise([folder.spec for folder in on_hardware], workspace, shared.datasets)
        try:
            yield from self._simulated(groups, shared)
            for folder in on_hardware:
                outcome = self._here(folder, shared)
                if outcome.error:  # the next run would meet the same budget or the same outage
                    raise outcome.error
                yield outcome
        finally:
            for folder in folders:
                folder.release()

    def _simulated(self, groups: list[Group], shared: Shared) -> Iterator[Outcome]:
        if self.cluster and groups:
            with closing(Cluster(self.cluster)) as workers:
                if len(groups) == 1 and _is_tileable(groups[0][0]):
                    from qmlcli.runs.tiles import TilingShared

                    yield from self._in_turn(groups, TilingShared(shared.datasets, shared.matrices, workers=workers))
                else:
                    yield from self._spread(groups, workers, shared)
        elif self.jobs > 1 and len(groups) > 1:
            with closing(Processes(min(self.jobs, len(groups)))) as processes:
                yield from self._spread(groups, processes, shared)
        else:
            yield from self._in_turn(groups, shared)

    def _in_turn(self, groups: list[Group], shared: Shared) -> Iterator[Outcome]:
        held_elsewhere = []
        for group in groups:
            for folder in group:
                if folder.claim(wait=False):
                    yield self._here(folder, shared)
                else:
                    held_elsewhere.append(folder)
        yield from (self._here(folder, shared) for folder in held_elsewhere)

    def _here(self, folder: RunFolder, shared: Shared) -> Outcome:
        if not folder.claim(wait=False):
            with progress.task(f"Waiting for another command to finish {folder.path.name}"):
                folder.claim(wait=True)
        return self._finished_meanwhile(folder) or self._settled(
            folder, attempt(folder.spec, folder.workspace(self.command_id, self.detach), shared)
        )

    def _spread(self, groups: list[Group], workers: Workers, shared: Shared) -> Iterator[Outcome]:
        waiting = deque((group, 1) for group in groups)
        running: dict[Future[list[Attempt]], tuple[Group, int]] = {}
        held_elsewhere: Group = []
        while waiting or running:
            # A task on its last try runs alone, so that it cannot be blamed for another's crash.
            while waiting and len(running) <= (workers.capacity if waiting[0][1] < _TRIES else 0):
                if any(tries == _TRIES for _, tries in running.values()):
                    break
                group, tries = waiting.popleft()
                mine = []
                for folder in group:
                    if not folder.claim(wait=False):
                        held_elsewhere.append(folder)
                    elif outcome := self._finished_meanwhile(folder):
                        yield outcome
                    else:
                        mine.append(folder)
                if mine:
                    running[workers.submit(perform, self._task(mine, workers))] = mine, tries
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                group, tries = running.pop(future)
                if (error := future.exception()) is None:
                    yield from map(self._settled, group, future.result())
                elif tries < _TRIES:
                    waiting.append((group, tries + 1))
                else:
                    failure = RunError(f"Its worker died or failed {tries} times, perhaps for lack of memory: {error}")
                    yield from (self._settled(folder, Attempt(error=failure)) for folder in group)
        yield from (self._here(folder, shared) for folder in held_elsewhere)

    def _task(self, group: Group, workers: Workers) -> Task:
        runs = [(folder.spec, folder.workspace(self.command_id, self.detach)) for folder in group]
        if workers.shares_disk:
            return Task(runs, self._matrix_folder)
        paths = {path for folder in group for path in named_files(folder.spec).values()}
        return Task([(spec, Workspace()) for spec, _ in runs], shipped={path: path.read_bytes() for path in paths})

    def _finished_meanwhile(self, folder: RunFolder) -> Outcome | None:
        if self.force or not (run := folder.finished()):
            return None
        folder.release()
        return Outcome(folder, run, was_finished=True)

    def _settled(self, folder: RunFolder, result: Attempt) -> Outcome:
        try:
            if not result.files:
                return Outcome(folder, error=result.error, pending_jobs=result.pending_jobs)
            facts = {**result.facts, "commit": self._commit}
            located = located_files(folder.spec, folder.path, facts, result.files)
            return Outcome(folder, folder.commit({**result.files, **located}))
        finally:
            folder.release()


def _grouped(folders: list[RunFolder]) -> list[Group]:
    """Runs that share a kernel go together, so that one process computes it once."""
    sharing = defaultdict(list)
    for folder in folders:
        sharing[measurement_key(folder.spec, across_folds=may_pool(folder.spec))].append(folder)
    starts = ((group, start) for group in sharing.values() for start in range(0, len(group), _RUNS_A_TASK))
    return [group[start : start + _RUNS_A_TASK] for group, start in starts]


def _is_tileable(folder: RunFolder) -> bool:
    spec = folder.spec
    is_noiseless = spec.backend.kind == "simulator" and spec.backend.noise is None
    return is_noiseless and spec.kernel_kind in ("fidelity", "nystroem")
