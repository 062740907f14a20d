"""The back end itself: which device a run uses, and values from counts, measured now or earlier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli.backends.contract import Backend, Request
from qmlcli.backends.cost import Cost, Demand
from qmlcli.backends.devices.calibration import Calibration
from qmlcli.backends.devices.device import calibrated_device
from qmlcli.backends.devices.prepared import prepare
from qmlcli.backends.devices.readout import bit_factors
from qmlcli.backends.ibm.batch import Batch, sampler_options
from qmlcli.backends.ibm.budget import Budget
from qmlcli.backends.ibm.packing import Piece, job_seconds, pack, row_size
from qmlcli.backends.ibm.plan import plan
from qmlcli.backends.ibm.store import CALIBRATION, Measurement, counts_file
from qmlcli.backends.ibm.tracker import Tracker
from qmlcli.spec.backends import IbmSpec
from qmlcli.support.arrays import Array, digest
from qmlcli.support.errors import RunError
from qmlcli.support.files import write_atomically


@dataclass(eq=False)
class IbmBackend(Backend):
    spec: IbmSpec
    _calibration: Calibration | None = field(default=None, init=False, repr=False)
    _keys: set[str] = field(default_factory=set, init=False, repr=False)
    _job_seconds: dict[str, float] = field(default_factory=dict, init=False, repr=False)
    _qubits: set[int] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        self._shared = self.workspace.shared_folder or Path("results", ".shared").resolve()
        self._tracker = Tracker(self._shared, self.spec.poll_seconds, self.spec.timeout_seconds)
        self._journal, self._store = self._tracker.journal, self._tracker.store
        self._budget = Budget(self._shared, self.workspace.command_id, self.spec.max_qpu_seconds)

    def estimate(self, demands: Sequence[Demand]) -> Cost:
        return plan(self.spec, demands, self._store)

    def authorise(self, cost: Cost) -> None:
        if self.workspace.replay:
            return
        seconds = cost.qpu_seconds
        if seconds > self._budget.limit and not (self._store.find("*") or self._journal.read()):
            raise self._budget.refusal(seconds)
        self._budget.note_plan(seconds)

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        if not requests:
            return []
        options = sampler_options(self.spec)
        names = [digest(request.key, options, self.seed)[:32] for request in requests]
        if self._calibration is None:
            self._calibration = self._choose_calibration(names[0], requests[0].template.n_qubits)
        keys = [f"{name}-{self._calibration.name}" for name in names]
        if not self.workspace.replay:
            wanted = {key: each for key, each in zip(keys, requests, strict=True) if len(each.angles)}
            self._obtain(wanted, self._calibration)
        return [self._values(key, request) for key, request in zip(keys, requests, strict=True)]

    def provenance(self) -> dict[str, Any]:
        # The journal also knows of jobs that failed, and of bills that came after the counts.
        entries = [] if self.workspace.replay else self._journal.read()
        jobs = self._job_seconds | {e.job_id: e.seconds for e in entries if e.job_id and e.keys & self._keys}
        return super().provenance() | {
            "device": self._calibration and self._calibration.name,
            "calibrated": self._calibration and self._calibration.date,
            "measured_qubits": sorted(self._qubits),
            "job_ids": list(jobs),
            "qpu_seconds": round(sum(jobs.values()), 3),
        }

    def _choose_calibration(self, first: str, n_qubits: int) -> Calibration:
        """The one that the run began with, so that it stays on one device and one set of qubits."""
        folder = self.workspace.run_folder
        if folder and (folder / CALIBRATION).exists():
            return Calibration.load(folder / CALIBRATION)
        if self.workspace.replay:
            raise self._not_stored(CALIBRATION)
        with self._journal.lock():
            self._store.forget_fruitless({key for e in self._journal.read() if e.is_open for key in e.keys})
            calibration = self._store.calibration_behind(f"{first}-{self.spec.device or '*'}")
            name = self.spec.device or self._pinned_device(first, n_qubits, calibration)
            return calibration or Calibration.of_backend(self._tracker.connection(self.spec.instance).device(name))

    def _pinned_device(self, first: str, n_qubits: int, used: Calibration | None) -> str:
        """One device for all runs that begin alike, and if that allows for all runs of the command."""
        pins = [self._shared / "ibm" / "pins" / name for name in (first, digest(self._budget.command)[:32])]
        name = used.name if used else next((pin.read_text() for pin in pins if pin.exists()), None)
        name = name or self._tracker.connection(self.spec.instance).least_busy(n_qubits)
        for pin in pins:
            if not pin.exists():
                write_atomically(pin, name)
        return name

    def _obtain(self, requests: Mapping[str, Request], calibration: Calibration) -> None:
        missing = {key: request for key, request in requests.items() if not self._file(key)}
        if self._budget.is_exceeded_by_plan:
            self._credit({key: each for key, each in requests.items() if key not in missing}, calibration)
        if missing:
            batch = Batch(missing, self.spec, self._store.snapshot(calibration), self._tracker, self._budget)
            self.pending_jobs += [job for job in batch.run(self.workspace.detach) if job not in self.pending_jobs]
        if folder := self.workspace.run_folder:
            for key in requests:
                if (source := self._file(key)) and source != counts_file(folder, key):
                    if not (folder / CALIBRATION).exists():
                        calibration.save(folder / CALIBRATION)
                    write_atomically(counts_file(folder, key), source.read_bytes())

    def _credit(self, measured: Mapping[str, Request], calibration: Calibration) -> None:
        device = calibrated_device(calibration)
        sizes = {k: row_size(self.spec, r.template, prepare(device, r.template, r.terms)) for k, r in measured.items()}
        jobs = pack((Piece(key, 0, len(request.angles)) for key, request in measured.items()), sizes)
        self._budget.credit({digest(job): job_seconds(job, sizes) for job in jobs})

    def _file(self, key: str) -> Path | None:
        folder = self.workspace.run_folder
        if folder and counts_file(folder, key).exists():
            return counts_file(folder, key)
        return None if self.workspace.replay else self._store.find(key)

    def _values(self, key: str, request: Request) -> Array:
        if (path := self._file(key)) is None:
            if len(request.angles) and not self.pending_jobs:
                raise self._not_stored(f"counts/{key}.npz")
            return np.ones((len(request.angles), len(request.terms)))
        measurement = Measurement.load(path)
        if key not in self._keys:  # asking again costs nothing
            self._keys.add(key)
            self.usage.add(len(request.angles), self.spec.shots)
        self._qubits.update(measurement.qubits.tolist())
        self._job_seconds.update(zip(measurement.job_ids.tolist(), measurement.job_seconds.tolist(), strict=True))
        confusion = measurement.confusion if "readout" in self.spec.mitigation else None
        return measurement.counts.values(bit_factors(request.terms, confusion))

    def _not_stored(self, name: str) -> RunError:
        return RunError(
            f"{self.workspace.run_folder} lacks {name}, and verifying never submits a job. Either the file "
            "was removed, or the spec and the data no longer give the circuits that were measured."
        )
