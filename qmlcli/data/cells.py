"""Reading a table's columns as numbers or as words."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from qmlcli.data.names import quoted, tidy
from qmlcli.data.notation import is_number, parse_number, possible_marks
from qmlcli.data.table import Missing, Table
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

# Far above any measurement, and low enough that variances cannot overflow.
LARGEST_VALUE = 1e100

# Such as 12%, $5, <0.1, (3.5), 5 cm, EUR 5 and dates.
_ALMOST_A_NUMBER = re.compile(r"(\W{0,3}|[A-Z]{3} )\d")


class ColumnReader:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.is_missing = Missing(table.layout)
        self.marks_used: set[str] = set()

    def words(self, position: int) -> list[str]:
        """The column as text, with "" for a missing value."""
        cells = self.table.cells(position)
        tidied = {cell: "" if self.is_missing(word := tidy(cell)) else word for cell in set(cells)}
        return [tidied[cell] for cell in cells]

    def holds_text(self, position: int) -> bool:
        """True only if nothing suggests numbers, so that a slip cannot turn a quantity into categories."""
        if any(map(is_number, self.table.blocks[0][:8, position].tolist())):
            return False
        words = set(self.words(position)) - {""}
        almost = sum(bool(_ALMOST_A_NUMBER.match(word)) for word in words)
        return 2 * almost < len(words) and not any(map(is_number, words))

    def numbers(self, position: int) -> Array:
        """The column as floats, with NaN for a missing value."""
        cells = self.table.cells(position)
        joined = "".join(cells)
        mark = self._decimal_mark(position, cells) if _has_mark(joined) else "."
        self.marks_used.add(mark)
        # Python's own notation allows 1_000, which in a table is a code.
        values = _plain_floats(cells) if mark == "." and "_" not in joined else None
        if values is None:
            parsed = {cell: self._parse(cell, mark, position, cells) for cell in dict.fromkeys(cells)}
            values = np.array([parsed[cell] for cell in cells])
        values[np.isin(values, self.is_missing.numbers)] = np.nan
        if (huge := np.abs(values) > LARGEST_VALUE).any():
            remedy = "Correct it, or list it in dataset.missing_values"
            raise self._refusal(position, cells, cells[huge.argmax()], "is infinite or too large", remedy)
        return values

    def _parse(self, cell: str, mark: str, position: int, cells: list[str]) -> float:
        if (value := parse_number(cell, mark)) is not None and np.isfinite(value):
            return value
        word = tidy(cell)
        if self.is_missing(word):
            return np.nan
        if (value := parse_number(word, mark)) is not None:
            return value
        if is_number(word):
            problem = f"is not a number with '{mark}' as the decimal mark"
            remedy = "Write the whole column one way, and check dataset.decimal"
        else:
            problem = "is not a number"
            remedy = (
                "Write it as a plain number, or list it in dataset.missing_values if it marks a gap. If the "
                "column is not a quantity, list it in dataset.categorical or dataset.drop"
            )
        raise self._refusal(position, cells, cell, problem, remedy)

    def _decimal_mark(self, position: int, cells: list[str]) -> str:
        if mark := self.table.layout.decimal or _proven_mark(cells):
            return mark
        doubtful = [cell for cell in cells if _has_mark(cell) and is_number(cell)]
        if not doubtful:
            return "."
        only_points = not any("," in cell for cell in doubtful)
        if only_points and self.table.delimiter in (",", None):
            return "."
        if len(self._marks_in_table) == 1:
            return next(iter(self._marks_in_table))
        # Semicolons go with decimal commas, and so does 1.234 beside 987.
        hints_of_comma = self._marks_in_table or self.table.delimiter == ";" or any(map(str.isdigit, cells))
        if only_points and not hints_of_comma:
            return "."
        problem = "may have a decimal mark or a separator of thousands"
        raise self._refusal(position, cells, doubtful[0], problem, 'Set dataset.decimal to "." or ","')

    @cached_property
    def _marks_in_table(self) -> set[str]:
        columns = map(self.table.cells, range(len(self.table.names)))
        return {mark for cells in columns if (mark := _proven_mark(cells))}

    def _refusal(self, position: int, cells: list[str], cell: str, problem: str, remedy: str) -> InputError:
        place, name = self.table.locate(cells.index(cell)), self.table.names[position]
        return InputError(f"{place}, column {quoted(name)}: {quoted(cell)} {problem}. {remedy}.")


def _plain_floats(cells: list[str]) -> Array | None:
    """The quick way, for a column of nothing but finite numbers in the usual notation."""
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _has_mark(text: str) -> bool:
    return "." in text or "," in text


def _proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    readings = map(possible_marks, filter(_has_mark, cells))
    return next((marks[0] for marks in readings if len(marks) == 1), None)
