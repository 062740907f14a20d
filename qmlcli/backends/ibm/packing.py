"""Cutting rows of angles into few jobs, within the service's limits, and what each job should cost."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from qmlcli.backends.devices.prepared import Prepared
from qmlcli.circuits.circuit import Circuit
from qmlcli.spec.backends import IbmSpec

# IBM's rule of thumb: a fixed cost for each job, then for each shot the circuit and a pause.
SECONDS_A_JOB = 2.0
SECONDS_BETWEEN_SHOTS = 250e-6
LONGEST_JOB_SECONDS = 3 * 3600
# As base64, these angles are 32 MB of the 50 MB that a job's input may have.
_ANGLES_A_JOB = 3_000_000
# The client holds a result as one byte for each measured bit.
_BITS_A_JOB = 200_000_000


class Piece(NamedTuple):
    """Some rows of one request."""

    key: str
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


class RowSize(NamedTuple):
    """What each row of one request takes."""

    seconds: float
    most_a_job: int


def row_size(spec: IbmSpec, template: Circuit, prepared: Prepared) -> RowSize:
    # IBM's round figure of 350 µs a shot is the least: it allows for resetting the qubits.
    seconds = spec.shots * (SECONDS_BETWEEN_SHOTS + max(prepared.seconds, 100e-6))
    limits = (
        spec.max_job_circuits or spec.max_job_shots,
        spec.max_job_shots // spec.shots,
        _ANGLES_A_JOB // max(template.n_features, 1),
        _BITS_A_JOB // (len(prepared.measured) * spec.shots),
        int(LONGEST_JOB_SECONDS / 2 / seconds),
    )
    return RowSize(seconds, max(1, min(limits)))


def pack(pieces: Iterable[Piece], sizes: Mapping[str, RowSize]) -> list[list[Piece]]:
    """Fills each job before it begins the next."""
    jobs: list[list[Piece]] = []
    room = Fraction(0)
    for key, start, stop in pieces:
        most = sizes[key].most_a_job
        while start < stop:
            if room * most < 1:
                jobs.append([])
                room = Fraction(1)
            rows = min(stop - start, int(room * most))
            jobs[-1].append(Piece(key, start, start + rows))
            start, room = start + rows, room - Fraction(rows, most)
    return jobs


def job_seconds(job: Iterable[Piece], sizes: Mapping[str, RowSize]) -> float:
    return SECONDS_A_JOB + sum(piece.rows * sizes[piece.key].seconds for piece in job)


def gaps(whole: Piece, covered: Iterable[Piece]) -> list[Piece]:
    """The rows of `whole` that are in none of the pieces."""
    found, start = [], whole.start
    for piece in sorted(piece for piece in covered if piece.key == whole.key):
        found.append(Piece(whole.key, start, piece.start))
        start = max(start, piece.stop)
    found.append(Piece(whole.key, start, whole.stop))
    return [piece for piece in found if piece.rows > 0]
