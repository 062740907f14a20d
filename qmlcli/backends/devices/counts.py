"""Raw counts, kept compactly: only the outcomes that occurred."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qmlcli.backends.devices.readout import outcome_table
from qmlcli.support.arrays import Array


class Counts(NamedTuple):
    """The counts of many rows, end to end. Store `_asdict()`; `Counts(**arrays)` restores them."""

    outcomes: Array  # by bytes, the lowest byte and the lowest bit first
    times: Array  # how often each occurred
    lengths: Array  # how many of them each row has

    @classmethod
    def of_shots(cls, bits: Any) -> "Counts":
        """From a Qiskit BitArray with one set of shots for each row."""
        shots = bits.array.reshape(-1, *bits.array.shape[-2:])[:, :, ::-1]
        order = np.lexsort(shots.transpose(2, 0, 1))
        shots = np.take_along_axis(shots, order[:, :, None], axis=1)
        is_new = np.ones(order.shape, dtype=bool)
        is_new[:, 1:] = (shots[:, 1:] != shots[:, :-1]).any(axis=2)
        times = np.diff(np.flatnonzero(is_new), append=is_new.size)
        return cls(shots[is_new], times.astype(np.uint32), is_new.sum(axis=1))

    @classmethod
    def of_tallies(cls, tallies: Sequence[Mapping[str, int]], n_bits: int) -> "Counts":
        """From Qiskit's mappings of hexadecimal outcomes to counts, one for each row."""
        size = -(-n_bits // 8)
        packed = b"".join(int(key, 16).to_bytes(size, "little") for tally in tallies for key in tally)
        return cls(
            np.frombuffer(packed, np.uint8).reshape(-1, size),
            np.array([count for tally in tallies for count in tally.values()], np.uint32),
            np.array([len(tally) for tally in tallies]),
        )

    @property
    def shots(self) -> Array:
        """Of each row. Twirling can make them more than were asked for."""
        return self._row_sums(self.times.astype(np.int64))

    def values(self, factors: Array) -> Array:
        """Rows by terms: the mean over shots of each term of `bit_factors`."""
        tables = [outcome_table(factors[:, first : first + 8]) for first in range(0, factors.shape[1], 8)]
        sums = np.empty((len(self.lengths), len(factors)))
        for term in range(len(factors)):
            products = self.times.astype(float)
            for table, byte in zip(tables, self.outcomes.T, strict=True):
                if (table[term] != 1).any():
                    products *= table[term, byte]
            sums[:, term] = self._row_sums(products)
        return sums / self.shots[:, None]

    def _row_sums(self, values: Array) -> Array:
        return np.add.reduceat(values, np.cumsum(self.lengths) - self.lengths)
