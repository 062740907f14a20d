"""What became of one run of a command."""

from typing import NamedTuple

from qmlcli.runs.folder import RunFolder
from qmlcli.runs.stored import StoredRun
from qmlcli.support.errors import QmlError


class Outcome(NamedTuple):
    folder: RunFolder
    run: StoredRun | None = None
    was_finished: bool = False  # before this command
    error: QmlError | None = None
    pending_jobs: tuple[str, ...] = ()  # after --detach
