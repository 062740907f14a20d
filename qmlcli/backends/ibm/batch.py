"""Seeing one batch of requests through: submitting what is missing, and waiting for it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit

from qmlcli.backends.contract import Request
from qmlcli.backends.devices.prepared import Prepared
from qmlcli.backends.devices.readout import bit_factors
from qmlcli.backends.ibm.budget import RAISE_IT, Budget
from qmlcli.backends.ibm.journal import RESUME, Entry, Unconfirmed
from qmlcli.backends.ibm.packing import Piece, gaps, job_seconds, pack, row_size
from qmlcli.backends.ibm.store import Snapshot
from qmlcli.backends.ibm.tracker import Tracker
from qmlcli.spec.backends import IbmSpec
from qmlcli.support.arrays import Array
from qmlcli.support.errors import QmlError, RunError
from qmlcli.support.progress import task

MINUTE = 60.0


class Batch:
    """Each round begins from what is on disk, so a resume, or a second command, is just another round."""

    def __init__(
        self, requests: Mapping[str, Request], spec: IbmSpec, snapshot: Snapshot, tracker: Tracker, budget: Budget
    ) -> None:
        self._requests, self._spec, self._snapshot = requests, spec, snapshot
        self._tracker, self._budget = tracker, budget
        self._journal, self._store = tracker.journal, tracker.store
        self._device = snapshot.device.calibration.name
        self._watched: set[str] = set()  # the tags of the jobs that were open in the last round
        self._failures: Counter[Piece] = Counter()

    def run(self, detach: bool) -> list[str]:
        """The jobs still to finish: none, unless detached."""
        total, shown = sum(len(request.angles) for request in self._requests.values()), 0
        with task(f"Measuring on {self._device}", total) as advance:
            while True:
                with self._journal.lock():
                    in_flight, unsent = self._round(detach)
                left = sum(piece.rows for piece in unsent + self._pieces_of(in_flight))
                states = Counter(entry.state for entry in in_flight)
                notes = [f"{n} {state}" for state, n in states.items()] + ["more to submit"] * bool(unsent)
                advance(total - left - shown, f"jobs: {', '.join(notes)}" if notes else "")
                shown = total - left
                if not left or (detach and not unsent and "sending" not in states):
                    return [entry.job_id for entry in in_flight if entry.job_id]
                time.sleep(self._spec.poll_seconds)

    def _round(self, detach: bool) -> tuple[list[Entry], list[Piece]]:
        self._follow_jobs()
        entries = self._journal.read()
        if unsent := self._unsent(entries):
            self._submit(unsent, entries, detach)
            entries = self._journal.read()
        in_flight = [entry for entry in entries if entry.is_open and self._concerns(entry)]
        self._watched = {entry.tag for entry in in_flight}
        return in_flight, self._unsent(entries)

    def _follow_jobs(self) -> None:
        entries = self._journal.read()
        was_open = [entry for entry in entries if entry.is_open]
        for entry in entries:
            # The command's closed jobs may still be billed, and those that were lost may still show up.
            if self._concerns(entry) or (entry.command == self._budget.command and not entry.is_open):
                self._tracker.update(entry)
        for entry in entries:
            if entry.state == "overran" and (entry in was_open or entry.tag in self._watched):
                raise self._stop_overrun(entry, entries)
        for entry in entries:
            if entry.tag in self._watched and not entry.is_open and entry.state != "done":
                self._count_failure(entry)
        self._join_finished(entries)

    def _stop_overrun(self, overran: Entry, entries: Sequence[Entry]) -> RunError:
        """The other jobs have the same margin, and would spend it for nothing too."""
        cancelled = sum(self._tracker.cancel(entry) for entry in self._budget.own(entries) if entry.is_open)
        return RunError(
            f"Job {overran.job_id} was estimated at {overran.estimate:,.1f} s, and was stopped unfinished "
            f"when it had used its share of the budget. Other jobs cancelled: {cancelled}. {RAISE_IT}"
        )

    def _count_failure(self, entry: Entry) -> None:
        if entry.state == "cancelled":
            raise RunError(f"Job {entry.job_id} was cancelled. Run the same command again to submit it anew.")
        self._failures.update(entry.pieces)
        if (tries := max(self._failures[piece] for piece in entry.pieces)) > self._spec.retries:
            fate = f"Job {entry.job_id} failed" if entry.job_id else "A job did not reach IBM Quantum"
            raise RunError(f"{fate} (try {tries} of {tries}): {entry.reason or 'no answer'}. {RESUME}")

    def _join_finished(self, entries: Sequence[Entry]) -> None:
        busy = {key for entry in entries if entry.is_open for key in entry.keys}
        for key, request in self._requests.items():
            pieces = self._store.pieces(key)
            if key not in busy and not gaps(Piece(key, 0, len(request.angles)), pieces) and not self._store.find(key):
                prepared = self._prepared(key)
                confusion = prepared.confusion
                if self._spec.twirling:  # random flips before measuring make both errors equally likely
                    confusion = (confusion + confusion[:, ::-1, ::-1]) / 2
                self._store.join(key, prepared.measured, confusion)

    def _unsent(self, entries: Sequence[Entry]) -> list[Piece]:
        in_flight = self._pieces_of([entry for entry in entries if entry.is_open])
        return [
            gap
            for key, request in self._requests.items()
            if not self._store.find(key)
            for gap in gaps(Piece(key, 0, len(request.angles)), [*self._store.pieces(key), *in_flight])
        ]

    def _submit(self, unsent: Sequence[Piece], entries: Sequence[Entry], detach: bool) -> None:
        prepared = {key: self._prepared(key) for key in {piece.key for piece in unsent}}
        sizes = {key: row_size(self._spec, self._requests[key].template, each) for key, each in prepared.items()}
        jobs = pack(unsent, sizes)
        estimates = [job_seconds(job, sizes) for job in jobs]
        time_limits = self._budget.allow(entries, estimates, detach)
        recent = sum(0 <= time.time() - entry.created < MINUTE for entry in entries)
        if (room := self._spec.jobs_per_minute - recent) <= 0:
            return
        self._check(prepared, sum(estimates))
        for job, estimate, time_limit in list(zip(jobs, estimates, time_limits, strict=True))[:room]:
            if not self._send(job, prepared, estimate, time_limit):
                break

    def _check(self, prepared: Mapping[str, Prepared], seconds: float) -> None:
        connection = self._tracker.connection(self._spec.instance)
        for key, each in prepared.items():
            connection.check_circuit(self._device, each.circuit)
            if "readout" in self._spec.mitigation:
                bit_factors(self._requests[key].terms, each.confusion)  # refuses what it cannot mitigate
        if (left := connection.seconds_left()) < seconds:
            raise RunError(
                f"The instance has {left:,.0f} s left of its quota, and the next jobs need about "
                f"{seconds:,.0f} s. Wait until it has more, or name another in backend.instance. {RESUME}"
            )

    def _send(self, job: list[Piece], prepared: Mapping[str, Prepared], estimate: float, time_limit: int) -> bool:
        """Whether the service confirmed the job."""
        connection, pubs = self._tracker.connection(self._spec.instance), []
        for key, start, stop in job:
            pubs.append(_pub(prepared[key], self._requests[key].angles[start:stop]))
            (self._store.begun_in(key) or self._snapshot).begin(key)
        entry = Entry(
            command=self._budget.command,
            instance=connection.instance,
            device=self._device,
            pieces=job,
            shots=self._spec.shots,
            estimate=estimate,
        )
        self._journal.write(entry)
        options = sampler_options(self._spec)
        options |= {"max_execution_time": time_limit, "environment": {"job_tags": ["qmlcli", entry.tag]}}
        try:
            entry.job_id, entry.state = connection.submit(self._device, pubs, options), "queued"
        except Unconfirmed as doubt:
            entry.reason = str(doubt)
        except QmlError:
            self._journal.remove(entry)
            raise
        self._journal.write(entry)
        return entry.job_id is not None

    def _prepared(self, key: str) -> Prepared:
        return (self._store.begun_in(key) or self._snapshot).prepared(self._requests[key])

    def _concerns(self, entry: Entry) -> bool:
        return not entry.keys.isdisjoint(self._requests)

    def _pieces_of(self, entries: Sequence[Entry]) -> list[Piece]:
        return [piece for entry in entries for piece in entry.pieces if piece.key in self._requests]


def _pub(prepared: Prepared, angles: Array) -> tuple[QuantumCircuit, Array]:
    if prepared.circuit.num_parameters:
        return prepared.circuit, prepared.values(angles)
    # The Sampler would run a circuit without parameters once, whatever the rows. RZ does nothing to |0>.
    circuit = prepared.circuit.copy_empty_like()
    circuit.rz(Parameter("idle"), prepared.measured[0])
    return circuit.compose(prepared.circuit), np.zeros((len(angles), 1))


def sampler_options(spec: IbmSpec) -> dict[str, Any]:
    """Every option that can change the counts."""
    options: dict[str, Any] = {"default_shots": spec.shots}
    if sequence := spec.dynamical_decoupling:
        options["dynamical_decoupling"] = {"enable": True, "sequence_type": "XX" if sequence is True else sequence}
    if spec.twirling:
        options["twirling"] = {
            "enable_gates": True,
            "enable_measure": True,
            "num_randomizations": spec.randomisations,
            "shots_per_randomization": spec.shots // spec.randomisations,
        }
    return options
