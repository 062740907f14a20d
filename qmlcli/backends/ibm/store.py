"""Raw counts on disk.

A run's folder holds `calibration.json` and `counts/<key>.npz`. So does each snapshot in the shared folder,
one for every calibration used, along with its transpiled circuits and the pieces of unfinished requests.
"""

import shutil
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from qmlcli.backends.contract import Request
from qmlcli.backends.devices.calibration import Calibration
from qmlcli.backends.devices.counts import Counts
from qmlcli.backends.devices.device import CalibratedDevice, calibrated_device
from qmlcli.backends.devices.prepared import Prepared, prepare
from qmlcli.backends.devices.readout import measured_qubits
from qmlcli.backends.ibm.packing import Piece
from qmlcli.support.arrays import Array, digest
from qmlcli.support.errors import RunError
from qmlcli.support.files import pack_arrays, read_arrays, write_atomically

CALIBRATION = "calibration.json"


class Measurement(NamedTuple):
    """All the rows of one request. It needs nothing else to be turned into values."""

    outcomes: Array  # these three as in `Counts`
    times: Array
    lengths: Array
    qubits: Array  # the device's qubit behind each bit
    confusion: Array
    job_ids: Array
    job_seconds: Array  # of each whole job

    @property
    def counts(self) -> Counts:
        return Counts(self.outcomes, self.times, self.lengths)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(**read_arrays(path))
        except (OSError, EOFError, ValueError, TypeError, zipfile.BadZipFile):
            raise RunError(f"The counts in {path} are damaged. Restore the file, or delete it.") from None


def counts_file(folder: Path, key: str) -> Path:
    return folder / "counts" / f"{key}.npz"


class Snapshot:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def device(self) -> CalibratedDevice:
        return calibrated_device(Calibration.load(self.folder / CALIBRATION))

    def prepared(self, request: Request) -> Prepared:
        """Transpiled once and for all: with another Qiskit, a resumed run might move to other qubits."""
        name = digest(request.template.digest, measured_qubits(request.terms))[:32]
        if not (path := self.folder / "circuits" / f"{name}.qpy").exists():
            write_atomically(path, prepare(self.device, request.template, request.terms).to_qpy())
        return Prepared.from_qpy(path.read_bytes(), self.device)

    def begin(self, key: str) -> None:
        """Ties the request's further pieces to this snapshot, and so to the same qubits."""
        (self.folder / "pieces" / key).mkdir(parents=True, exist_ok=True)


class Store:
    """Change it only while holding the journal's lock."""

    def __init__(self, shared_folder: Path) -> None:
        self._snapshots, self._results = shared_folder / "ibm" / "snapshots", shared_folder.parent

    def snapshot(self, calibration: Calibration) -> Snapshot:
        folder = self._snapshots / f"{calibration.name}-{digest(calibration.model_dump_json())[:12]}"
        if not (folder / CALIBRATION).exists():
            calibration.save(folder / CALIBRATION)
        return Snapshot(folder)

    def latest_calibration(self, device: str | None) -> Calibration | None:
        saved = self._snapshots.glob(f"{device or '*'}-{'?' * 12}/{CALIBRATION}")
        latest = max(saved, key=lambda path: path.stat().st_mtime, default=None)
        return Calibration.load(latest) if latest else None

    def find(self, key: str) -> Path | None:
        """Finished counts, here or in any run's folder. The key may be a pattern."""
        places = (self._snapshots, self._results)
        return next((path for place in places for path in place.glob(f"*/counts/{key}.npz")), None)

    def begun_in(self, key: str) -> Snapshot | None:
        return next((Snapshot(folder.parent.parent) for folder in self._piece_folders(key)), None)

    def calibration_behind(self, key: str) -> Calibration | None:
        path = self.find(key) or next(self._piece_folders(key), None)
        saved = path and path.parent.parent / CALIBRATION
        return Calibration.load(saved) if saved and saved.exists() else None

    def forget_fruitless(self, in_flight: Collection[str]) -> None:
        """Frees requests whose jobs all came to nothing, so that they can use a newer calibration."""
        for folder in list(self._piece_folders("*")):
            if folder.name not in in_flight:
                with suppress(OSError):
                    folder.rmdir()

    def pieces(self, key: str) -> dict[Piece, Path]:
        files = (path for folder in self._piece_folders(key) for path in folder.glob("[0-9]*.npz"))
        return dict(sorted((Piece(key, *map(int, path.stem.split("-"))), path) for path in files))

    def add(self, piece: Piece, counts: Counts, job_id: str, job_seconds: float) -> None:
        arrays = counts._asdict() | {"job_ids": np.array([job_id]), "job_seconds": np.array([job_seconds])}
        for folder in self._piece_folders(piece.key):
            write_atomically(folder / f"{piece.start}-{piece.stop}.npz", pack_arrays(arrays))

    def join(self, key: str, qubits: Sequence[int], confusion: Array) -> None:
        """Turns the pieces of a request, which must all be there, into its finished counts."""
        folder = next(self._piece_folders(key))
        parts = [read_arrays(path) for path in self.pieces(key).values()]
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        measurement = Measurement(**joined, qubits=np.array(qubits), confusion=confusion)
        write_atomically(counts_file(folder.parent.parent, key), pack_arrays(measurement._asdict()))
        shutil.rmtree(folder)

    def _piece_folders(self, key: str) -> Iterator[Path]:
        return self._snapshots.glob(f"*/pieces/{key}")
