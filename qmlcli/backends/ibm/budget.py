"""`max_qpu_seconds`, held against everything that one command has ever submitted."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qmlcli.backends.ibm.journal import Entry
from qmlcli.backends.ibm.packing import LONGEST_JOB_SECONDS
from qmlcli.support.arrays import digest
from qmlcli.support.errors import InputError, RunError
from qmlcli.support.files import write_atomically

RAISE_IT = "Raise backend.max_qpu_seconds and run the same command again: finished jobs are kept."


class Budget:
    """Only its runs can tell how much of a plan is measured already. So a plan above the limit is noted, the
    runs credit what they find, and the rest is refused when the first job would be sent.
    """

    def __init__(self, shared_folder: Path, command: str, limit: float) -> None:
        self.command, self.limit = command, limit
        self._file = shared_folder / "ibm" / "plans" / f"{digest(command)[:32]}.json"

    def note_plan(self, seconds: float) -> None:
        write_atomically(self._file, json.dumps({"seconds": seconds, "credits": {}}))

    @property
    def is_exceeded_by_plan(self) -> bool:
        return self._plan()["seconds"] > self.limit

    def credit(self, seconds_by_job: Mapping[str, float]) -> None:
        plan = self._plan()
        plan["credits"] |= seconds_by_job
        write_atomically(self._file, json.dumps(plan))

    def refusal(self, seconds: float) -> InputError:
        return InputError(
            f"This needs about {math.ceil(seconds):,} s of QPU time, and backend.max_qpu_seconds is "
            f"{self.limit:g}. Nothing was submitted. Raise it, or use fewer rows or shots; "
            "`qml plan` shows the cost."
        )

    def allow(self, entries: Sequence[Entry], estimates: Sequence[float], in_parts: bool) -> list[int]:
        """Refuses jobs that would not fit. Otherwise, the seconds after which the service is to stop each.

        The jobs share what is left, so that the budget holds while nobody watches. With `in_parts`, more will
        be submitted before these end, and they get only their share of the plan.
        """
        plan = self._plan()
        if (unpaid := plan["seconds"] - sum(plan["credits"].values())) > self.limit:
            raise self.refusal(unpaid)
        committed, needed = self._committed(entries), self._pace(entries) * sum(estimates)
        if committed + needed > self.limit + 1e-9:
            if not committed:
                raise self.refusal(needed)
            raise RunError(
                f"The next jobs need about {needed:,.1f} s of QPU time, and this command has used or "
                f"reserved {committed:,.1f} s of its {self.limit:g}. They were not submitted. {RAISE_IT}"
            )
        stretch = (self.limit - committed) / sum(estimates)
        if in_parts and unpaid > 0:
            stretch = min(stretch, max(self.limit / unpaid, self._pace(entries)))
        return [min(math.ceil(stretch * estimate), LONGEST_JOB_SECONDS) for estimate in estimates]

    def _committed(self, entries: Sequence[Entry]) -> float:
        """The seconds billed, and those expected of jobs that are not billed yet."""
        pace = self._pace(entries)
        return sum(entry.seconds * (pace if entry.charged is None else 1) for entry in self.own(entries))

    def own(self, entries: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.command == self.command]

    def _pace(self, entries: Sequence[Entry]) -> float:
        """How many times longer than estimated the jobs have taken so far; never below 1."""
        billed = [e for e in self.own(entries) if e.charged and (e.state == "done" or e.charged > e.estimate)]
        return max(1, sum(e.seconds for e in billed) / sum(e.estimate for e in billed)) if billed else 1

    def _plan(self) -> dict[str, Any]:
        return json.loads(self._file.read_bytes()) if self._file.exists() else {"seconds": 0, "credits": {}}
