"""A data set in memory, whatever it came from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from qmlcli.data.names import natural_order
from qmlcli.spec.data import FileLayout
from qmlcli.support.arrays import Array, coarse, digest


@dataclass(frozen=True)
class Column:
    name: str
    position: int
    """Its place in the source, counting the label and the columns left out."""
    vocabulary: tuple[str, ...] | None = None
    """The values of a text column, whose features are places in this list."""


@dataclass(frozen=True, eq=False)
class Dataset:
    features: Array
    """Rows by columns, with NaN for a missing value."""
    columns: tuple[Column, ...]
    labels: Array | None
    """Strings for classes, floats for regression."""
    row_ids: Array
    """Each row's position among the source's data rows. A test file continues the count."""
    source_width: int
    """How many columns the source has, the label included."""
    is_test: Array | None = None
    """Marks the test rows of a set that has its own."""
    layout: FileLayout = field(default_factory=FileLayout)
    places: tuple[tuple[str, Array], ...] = ()
    """For each file, words such as "wine.csv, line" and the number that follows them for each of its rows."""
    notes: tuple[str, ...] = ()

    @property
    def has_classes(self) -> bool:
        return self.labels is not None and self.labels.dtype.kind != "f"

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return natural_order(self.labels.tolist()) if self.labels is not None and self.has_classes else ()

    @cached_property
    def fixed_test(self) -> Array | None:
        return None if self.is_test is None else np.flatnonzero(self.is_test)

    @cached_property
    def incomplete(self) -> Array:
        """Marks the rows that lack a feature."""
        return np.asarray(np.isnan(self.features).any(axis=1))

    @cached_property
    def digest(self) -> str:
        # A file parses to the same bits everywhere, and rounding would hide an edit to a tiny value.
        values = self.features if self.places else coarse(self.features)
        labels = None if self.labels is None else self.labels.tolist()
        vocabularies = [column.vocabulary for column in self.columns]
        return digest(values, vocabularies, labels, self.row_ids, self.is_test)

    def locate(self, row: int) -> str:
        """Where a user finds this row, for messages."""
        row_id = int(self.row_ids[row])
        for words, lines in self.places:
            if row_id < len(lines):
                return f"{words} {lines[row_id]}"
            row_id -= len(lines)
        return f"row {row_id}"

    def keeping(self, rows: Array) -> Self:
        return replace(
            self,
            features=self.features[rows],
            labels=None if self.labels is None else self.labels[rows],
            row_ids=self.row_ids[rows],
            is_test=None if self.is_test is None else self.is_test[rows],
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)
