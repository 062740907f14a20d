"""Partial results of long work, kept so that the same command can pick up where it stopped."""

import time
from pathlib import Path

import numpy as np

from qmlcli.support.arrays import Array
from qmlcli.support.files import pack_arrays, read_arrays, write_atomically

INTERVAL_SECONDS = 5.0


class Checkpoint:
    """A growing list of arrays. Work that ends within `INTERVAL_SECONDS` never touches the disk.

    `saved` holds what earlier attempts appended, in order. Without a folder nothing is kept.
    """

    def __init__(self, folder: Path | None, key: str) -> None:
        self._folder = folder and folder / key[:24]
        self._unsaved: list[Array] = []
        self._saved_at = time.monotonic()
        parts = sorted(self._folder.glob("[0-9]*.npz")) if self._folder else []
        self._n_parts = len(parts)
        self.saved = (array for part in parts for array in read_arrays(part).values())

    def append(self, array: Array) -> None:
        if self._folder is None:
            return
        self._unsaved.append(np.asarray(array))
        if time.monotonic() - self._saved_at >= INTERVAL_SECONDS:
            arrays = {str(index): each for index, each in enumerate(self._unsaved)}
            write_atomically(self._folder / f"{self._n_parts:08}.npz", pack_arrays(arrays))
            self._n_parts += 1
            self._unsaved, self._saved_at = [], time.monotonic()
