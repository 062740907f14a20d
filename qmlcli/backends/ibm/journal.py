"""The record of every job, written before the job is sent. One JSON file each."""

import time
import uuid
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from qmlcli.backends.ibm.packing import Piece
from qmlcli.support.errors import RunError
from qmlcli.support.files import write_atomically

# `sending`: not known to have arrived. `lost`: it never showed up, and its rows were given to another job.
# `overran`: the service stopped it at its share of the budget.
State = Literal["sending", "queued", "running", "done", "failed", "overran", "cancelled", "lost"]
RESUME = "Nothing paid for is lost: run the same command again to resume."


class Unconfirmed(RunError):
    """A job was sent and no clear answer came: it may exist or not."""


class Entry(BaseModel):
    command: str
    instance: str
    device: str
    pieces: list[Piece]
    shots: int
    estimate: float
    tag: str = Field(default_factory=lambda: f"qmlcli-{uuid.uuid4().hex}")
    created: float = Field(default_factory=time.time)
    state: State = "sending"
    job_id: str | None = None
    charged: float | None = None
    misses: int = 0  # looks for the job, or for its result, that found nothing
    reason: str = ""

    @property
    def is_open(self) -> bool:
        """Whether its counts may still come. A finished job stays open until they are on disk."""
        return self.state in ("sending", "queued", "running")

    @property
    def keys(self) -> set[str]:
        return {piece.key for piece in self.pieces}

    @property
    def seconds(self) -> float:
        """As billed, or until that is known as estimated."""
        if self.charged is not None:
            return self.charged
        return 0.0 if self.state == "lost" else self.estimate


class Journal:
    """Hold `lock()` from reading entries until the changes that follow from them are written."""

    def __init__(self, shared_folder: Path) -> None:
        self.folder = shared_folder / "ibm" / "jobs"

    def lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "lock")

    def read(self) -> list[Entry]:
        return sorted(map(_read_entry, self.folder.glob("qmlcli-*.json")), key=lambda entry: entry.created)

    def write(self, entry: Entry) -> None:
        write_atomically(self.folder / f"{entry.tag}.json", entry.model_dump_json())

    def remove(self, entry: Entry) -> None:
        (self.folder / f"{entry.tag}.json").unlink()


def _read_entry(path: Path) -> Entry:
    try:
        return Entry.model_validate_json(path.read_bytes())
    except ValidationError:
        raise RunError(
            f"The job record {path} is damaged. Restore it, or cancel the job tagged {path.stem} "
            "on IBM Quantum Platform and delete the file."
        ) from None
