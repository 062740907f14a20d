"""All the jobs of a results folder, whichever command sent them."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from qmlcli.backends.ibm.journal import Entry
from qmlcli.backends.ibm.tracker import Tracker
from qmlcli.support.errors import InputError, QmlWarning, suggestion

# Someone is waiting at the terminal.
POLL_SECONDS, TIMEOUT_SECONDS = 0.5, 30.0


class Overview:
    def __init__(self, shared_folder: Path) -> None:
        self._tracker = Tracker(shared_folder, POLL_SECONDS, TIMEOUT_SECONDS)

    def entries(self) -> list[Entry]:
        return self._tracker.journal.read()

    def refresh(self) -> None:
        """Also fetches the counts of jobs that have finished."""
        if self.entries():
            with self._tracker.journal.lock():
                for entry in self.entries():
                    self._tracker.update(entry)

    def cancel(self, names: Sequence[str]) -> None:
        """By id or tag, or `all` for each one that is unfinished."""
        known = ["all", *(name for entry in self.entries() for name in (entry.job_id, entry.tag) if name)]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"No job '{unknown[0]}' was sent from this folder. {suggestion(unknown[0], known)}")
        if not self.entries():
            return
        with self._tracker.journal.lock():
            for entry in self.entries():
                is_named = entry.job_id in names or entry.tag in names
                is_unsettled = entry.is_open or entry.job_id is None
                if (is_named or ("all" in names and is_unsettled)) and not self._tracker.cancel(entry):
                    why = "has ended already" if entry.job_id else "is not listed by IBM Quantum"
                    warnings.warn(f"Job {entry.job_id or entry.tag} {why}.", QmlWarning, stacklevel=1)
