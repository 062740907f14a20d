"""A run's place on disk. It is built under another name, and appears whole by a rename."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from qmlcli.backends import Workspace
from qmlcli.runs import stored
from qmlcli.runs.stored import DamagedRun, StoredRun
from qmlcli.spec.experiment import Spec
from qmlcli.spec.identity import run_id
from qmlcli.support.files import write_atomically, write_durably

SHARED = ".shared"
_CHECKPOINTS = "checkpoints"


class RunFolder:
    def __init__(self, out: Path, spec: Spec) -> None:
        self.spec, self.id = spec, run_id(spec)
        # Whatever the name holds, the folder is one visible step below `out`.
        stem = re.sub(r"[^\w.+-]+", "-", spec.name).encode()[:120].decode(errors="ignore").strip(".-") or "run"
        self.path = out / f"{stem}-{self.id}"
        self.draft = out / f"{self.path.name}{stored.UNFINISHED}"
        self._replaced = out / f".{self.path.name}.replaced"
        self._lock: FileLock | None = None

    def finished(self) -> StoredRun | None:
        try:
            return StoredRun.open(self.path) if self.path.exists() else None
        except DamagedRun:
            return None

    def claim(self, wait: bool) -> bool:
        """Takes the run for this command, unless another holds it. A killed holder's claim lapses."""
        if self._lock:
            return True
        locks = self.path.parent / SHARED / "locks"
        locks.mkdir(parents=True, exist_ok=True)
        lock = FileLock(locks / f"{self.path.name}.lock")
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            return False
        self._lock = lock
        if self._replaced.exists() and not self.path.exists():  # killed between the two renames of `commit`
            self._replaced.rename(self.path)
        return True

    def release(self) -> None:
        if self._lock:
            if self.draft.is_dir() and not any(self.draft.iterdir()):
                self.draft.rmdir()
            self._lock.release()
            self._lock = None

    def workspace(self, command_id: str, detach: bool) -> Workspace:
        self.draft.mkdir(exist_ok=True)
        if self.path.is_dir():
            # Raw counts cost money, and the user's own files are theirs: both outlive a new attempt.
            for source in self.path.rglob("*"):
                relative = source.relative_to(self.path)
                target = self.draft / relative
                if source.is_file() and str(relative) not in stored.FILES and not target.exists():
                    write_atomically(target, source.read_bytes())
        # Hardware resumes from its stored counts, which every request must pass through.
        checkpoints = None if self.spec.backend.kind == "ibm" else self.draft / _CHECKPOINTS
        return Workspace(self.draft, self.path.parent / SHARED, checkpoints, command_id, detach=detach)

    def commit(self, files: Mapping[str, bytes]) -> StoredRun:
        for name, content in files.items():
            write_durably(self.draft / name, content)
        for leftover in (self.draft / _CHECKPOINTS, self._replaced):
            shutil.rmtree(leftover, ignore_errors=True)
        if self.path.exists():
            self.path.rename(self._replaced)
        self.draft.rename(self.path)
        shutil.rmtree(self._replaced, ignore_errors=True)
        return StoredRun.open(self.path)
