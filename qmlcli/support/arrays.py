"""Array types, content hashes and seeded random streams."""

import hashlib
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Irrational, so that no short decimal lies on the edge between two rounded values.
_GRID = 2**0.5 * 1e6


def digest(*parts: object) -> str:
    """SHA-256 of arrays, by their bytes, and of plain values, by their repr."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).data)
        else:
            hasher.update(repr(part).encode() + b"\0")
    return hasher.hexdigest()


def coarse(values: Array) -> Array:
    """Values rounded to about 1e-6, so that their digest survives another CPU's last bits."""
    return np.rint(values * _GRID) + 0.0


def count_copies(rows: Array, among: Array) -> int:
    """How many of the rows are also `among` the others, bit for bit."""
    seen = {row.tobytes() for row in among}
    return sum(row.tobytes() in seen for row in rows)


def random_stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """A generator that depends on the seed and the purpose alone; other purposes are independent of it."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derived_seed(seed: int, *purpose: str | int) -> int:
    """The same, for libraries that want an integer."""
    return int(random_stream(seed, *purpose).integers(2**31))
