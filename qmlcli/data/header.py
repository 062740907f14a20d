"""Telling the title, the header and the data apart at the top of a table. Doubt is an error."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from qmlcli.data.formats import Row
from qmlcli.data.names import listed, name_key
from qmlcli.data.notation import is_number, parse_number, possible_marks
from qmlcli.spec.data import FileLayout
from qmlcli.support.errors import InputError

_JUDGED_COLUMNS = 500
_FEWEST_TO_JUDGE = 10


class Top(NamedTuple):
    title_rows: int
    has_header: bool


class _Sample:
    """The first rows that are not empty, and what they show of the columns."""

    def __init__(self, rows: list[Row], is_missing: Callable[[str], bool]) -> None:
        self.rows = [[cell.strip() for cell in row.cells] for row in rows]
        self.is_missing = is_missing
        lower_half = self.rows[len(rows) // 2 :]
        self.width = max(map(_filled, lower_half))
        self.numeric: list[int] = []
        self.text: list[int] = []
        positions = range(max(map(len, lower_half)))
        # Both ends, because the label of a wide table is at one of them.
        for position in sorted({*positions[:_JUDGED_COLUMNS], *positions[-_JUDGED_COLUMNS:]}):
            if cells := self.present(lower_half, [position]):
                mostly_numbers = 2 * sum(map(is_number, cells)) >= len(cells)
                (self.numeric if mostly_numbers else self.text).append(position)

    def present(self, rows: list[list[str]], positions: list[int]) -> list[str]:
        cells = (row[position] for row in rows for position in positions if position < len(row))
        return [cell for cell in cells if not self.is_missing(cell)]

    def is_wide(self, row: list[str]) -> bool:
        return 2 * _filled(row) > self.width

    def numbers_and_words(self, row: list[str]) -> tuple[int, int]:
        """What the row has in the columns that hold numbers further down."""
        cells = self.present([row], self.numeric)
        numbers = sum(map(is_number, cells))
        return numbers, len(cells) - numbers

    def is_data(self, row: list[str]) -> bool:
        numbers, words = self.numbers_and_words(row)
        if numbers or words:
            return numbers > words
        return self.is_wide(row) or any(self.recurs(row, position) for position in self.text)

    def recurs(self, row: list[str], position: int) -> bool:
        others = self.present([other for other in self.rows if other is not row], [position])
        return any(cell in others for cell in self.present([row], [position]))

    def row_naming(self, names: Collection[str]) -> int | None:
        """The fullest row that has all these names, down to the first row of data."""
        keys, found = set(map(name_key, names)), []
        for index, row in enumerate(self.rows):
            if keys <= set(map(name_key, row)):
                found.append(index)
            elif self.numeric and self.is_data(row) and self.is_wide(row):
                break
        return max(found, key=lambda index: _filled(self.rows[index]), default=None)

    def first_of_table(self) -> int:
        """Passes the title. Of the rows above the data, the header is the nearest to the table in width."""
        data = next((index for index, row in enumerate(self.rows) if self.is_data(row)), len(self.rows) - 1)
        if self.width == 1 and self.numeric:
            return max(data - 1, 0)
        headers = [index for index in range(data) if self.numeric and _filled(self.rows[index]) > 1]
        return min(headers, key=lambda index: abs(_filled(self.rows[index]) - self.width), default=data)

    def may_be_names(self, index: int) -> bool:
        """Whether a row with numbers in it could be a header, such as 0,1,2,3 or 400,410,420,class."""
        row, below = self.rows[index], self.rows[index + 1 :]
        if self.numbers_and_words(row)[1]:
            return True
        cells = list(filter(is_number, row))
        for start in (0, 1):
            if len(cells) > start + 2 and cells == [str(start + step) for step in range(len(cells))]:
                return True
        if self._stands_apart(row, below):
            return True
        for position in self.text:
            words = self.present(below, [position])
            has_few_values = len(words) >= 4 * len(set(words)) > 0
            if has_few_values and self.present([row], [position]) and not self.recurs(row, position):
                return True
        return False

    def _stands_apart(self, row: list[str], below: list[list[str]]) -> bool:
        """Whether most of its numbers lie further outside their columns than those are wide, as wavelengths do."""
        n_apart = 0
        for position in self.numeric:
            own, others = (_numbers(self.present(rows, [position])) for rows in ([row], below))
            if own and len(others) >= _FEWEST_TO_JUDGE:
                low, high = min(others), max(others)
                n_apart += max(low - own[0], own[0] - high) > high - low
        return 2 * n_apart > len(self.numeric)


def _numbers(cells: list[str]) -> list[float]:
    readings = (parse_number(cell, (possible_marks(cell) or ".")[0]) for cell in cells)
    return [number for number in readings if number is not None]


def find_top(
    rows: list[Row], layout: FileLayout, expected: Collection[str], is_missing: Callable[[str], bool], place: str
) -> Top:
    """`expected` holds names that the header must have, if there is one. `place` is "file, line"."""
    sample = _Sample(rows, is_missing)
    may_have_title = layout.skip_rows is None

    def doubt(index: int, problem: str, remedy: str) -> InputError:
        return InputError(f"{place} {rows[index].line} ({listed(sample.rows[index], 4)}) {problem}. {remedy}.")

    if layout.header is not False and expected:
        named = sample.row_naming(expected)
        if named == 0 or (named and may_have_title):
            return Top(named, True)
    first = sample.first_of_table() if may_have_title else 0
    if layout.header is not None:
        return Top(first, layout.header)

    settle = "Set dataset.header to true if it names the columns, or to false if it is data"
    if not sample.numeric:
        if first == len(rows) - 1:
            return Top(first, True)
        raise doubt(first, "may be a header or data, as no column holds numbers", settle)
    numbers, words = sample.numbers_and_words(sample.rows[first])
    if numbers or not words:
        if sample.may_be_names(first):
            raise doubt(first, "may be a header or data", settle)
        return Top(first, False)
    if may_have_title and first + 1 < len(rows) and not sample.is_data(sample.rows[first + 1]):
        remedy = "Set dataset.skip_rows to the number of lines above the header, and remove any line of units"
        raise doubt(first + 1, "is not data, though it follows what looks like the header", remedy)
    return Top(first, True)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")
