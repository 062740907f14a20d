"""Bringing the journal up to date with the service, and finished jobs' counts to disk."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qmlcli.backends.devices.counts import Counts
from qmlcli.backends.devices.prepared import REGISTER
from qmlcli.backends.ibm.journal import Entry, Journal
from qmlcli.backends.ibm.store import Store
from qmlcli.support.errors import RunError

if TYPE_CHECKING:
    from qmlcli.backends.ibm.connection import Connection

# How often a job, or its result, is looked for in vain before it is given up. Listings can lag.
LOOKS = 6


class Tracker:
    """Call its methods while holding the journal's lock."""

    def __init__(self, shared_folder: Path, poll_seconds: float, timeout_seconds: float) -> None:
        self.journal, self.store = Journal(shared_folder), Store(shared_folder)
        self._waits = poll_seconds, timeout_seconds
        self._connections: dict[str | None, Connection] = {}

    def connection(self, instance: str | None) -> Connection:
        # Importing the client takes over a second, which plans and stored counts do without.
        from qmlcli.backends.ibm.connection import Connection

        if instance not in self._connections:
            connection = Connection(instance, *self._waits)
            self._connections[instance] = self._connections.setdefault(connection.instance, connection)
        return self._connections[instance]

    def __getstate__(self) -> dict[str, Any]:
        # A pickled estimator must not hold the API key.
        return self.__dict__ | {"_connections": {}}

    def update(self, entry: Entry) -> None:
        before = entry.model_copy()
        try:
            if entry.job_id is None and entry.state in ("sending", "lost"):
                self._look_for(entry)
            if entry.job_id and entry.is_open:
                self._follow(entry, entry.job_id)
            elif entry.job_id and entry.charged is None:
                entry.charged = self.connection(entry.instance).charge(entry.job_id)
        finally:
            if entry != before:
                self.journal.write(entry)

    def cancel(self, entry: Entry) -> bool:
        """Whether it was still there to be cancelled."""
        if entry.job_id is None:
            self.update(entry)
        if cancelled := bool(entry.job_id and self.connection(entry.instance).cancel(entry.job_id)):
            entry.state = "cancelled"
            self.journal.write(entry)
        self.update(entry)
        return cancelled

    def _look_for(self, entry: Entry) -> None:
        connection = self.connection(entry.instance)
        if not (found := connection.find(entry.tag)):
            if entry.state == "sending":
                entry.misses += 1
                entry.state = "lost" if entry.misses >= LOOKS else "sending"
            return
        wanted = found[0] if entry.state == "sending" or not self._is_replaced(entry) else None
        for job_id in found:
            if job_id != wanted:
                connection.cancel(job_id)
        for job_id in found[1:]:  # a proxy sent it twice, and what the twin ran is billed too
            twin = entry.model_dump(include={"command", "instance", "device", "shots", "estimate"})
            self.journal.write(Entry(**twin, pieces=[], job_id=job_id, state="cancelled"))
        entry.job_id, entry.state, entry.misses = found[0], "queued" if wanted else "cancelled", 0

    def _is_replaced(self, entry: Entry) -> bool:
        later = (other for other in self.journal.read() if other.is_open or other.state == "done")
        pieces = [piece for other in later for piece in other.pieces]
        return any(a.key == b.key and a.start < b.stop and b.start < a.stop for a in entry.pieces for b in pieces)

    def _follow(self, entry: Entry, job_id: str) -> None:
        connection = self.connection(entry.instance)
        state, reason = connection.report(job_id)
        if state in ("queued", "running"):
            entry.state = state
            return
        entry.charged = connection.charge(job_id)
        if state in ("failed", "overran", "cancelled"):
            entry.state, entry.reason = state, reason
        elif state == "done" and (counts := _counts_in(connection.result(job_id), entry)):
            for piece, each in zip(entry.pieces, counts, strict=True):
                self.store.add(piece, each, job_id, entry.seconds)
            entry.state = "done"
        else:
            self._miss_result(entry)

    def _miss_result(self, entry: Entry) -> None:
        """The result may yet appear, so paying for another takes a second command."""
        entry.misses += 1
        if entry.misses > LOOKS:
            entry.state, entry.reason = "failed", "it has no usable result"
        elif entry.misses == LOOKS:
            raise RunError(
                f"IBM Quantum has no usable result for job {entry.job_id}. Run the same command again: "
                "it looks once more, and then measures that job's circuits anew, within the budget."
            )


def _counts_in(result: Any, entry: Entry) -> list[Counts] | None:
    """Only a result with every row and every shot will do."""
    try:
        registers = [pub.data[REGISTER] for pub in result]
    except (TypeError, AttributeError, KeyError):
        return None
    if [(bits.size, bits.num_shots) for bits in registers] != [(p.rows, entry.shots) for p in entry.pieces]:
        return None
    return [Counts.of_shots(bits) for bits in registers]
