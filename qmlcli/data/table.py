"""A file as a rectangle of text cells under column names."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from qmlcli.data.formats import Grid, Row, open_grid, used_width
from qmlcli.data.header import find_top
from qmlcli.data.names import numbered_names, spelling_key, tidy
from qmlcli.spec.data import FileLayout, check_size
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_USUAL_MISSING = ("NA", "N/A", "#N/A", "NaN", "null", "?")
_SAMPLE_ROWS = 200
_BLOCK_ROWS = 200


class Missing:
    """What marks a missing value."""

    def __init__(self, layout: FileLayout) -> None:
        markers = _USUAL_MISSING if layout.missing_values is None else layout.missing_values
        self.words = {"", *(tidy(str(marker)).casefold() for marker in markers)}
        self.numbers = [key for key in map(spelling_key, self.words) if isinstance(key, float)]

    def __call__(self, cell: str) -> bool:
        return cell.casefold() in self.words


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: tuple[str, ...]
    has_header: bool
    blocks: list[Array]
    """Runs of rows, as NumPy strings: a quarter of the memory that Python's take."""
    place: str
    lines: Array
    layout: FileLayout
    delimiter: str | None = None
    notes: tuple[str, ...] = ()

    def cells(self, position: int) -> list[str]:
        return list(map(str.strip, chain.from_iterable(block[:, position].tolist() for block in self.blocks)))

    def locate(self, row: int) -> str:
        return f"{self.place} {self.lines[row]}"


def read_table(path: Path, layout: FileLayout, expected: Collection[str] = ()) -> Table:
    """`expected` holds names that the header must have, if there is one."""
    with open_grid(path, layout) as grid:
        place = f"{path.name}, {grid.unit}"
        title: list[Row] = []
        header, rows = grid.names, grid.rows
        if header is None:
            title, header, rows = _take_top(grid, layout, expected, place)
        blocks, lines = _read_blocks(rows, header, grid, path.name, place)
    if not blocks:
        remedy = " If its only row is data, set dataset.header to false." * (header is not None)
        raise InputError(f"{path.name} has no rows of data.{remedy}")
    names, blocks = _without_blank_columns(header, blocks)
    notes = (f"Skipped the title of {path.name}, down to {grid.unit} {title[-1].line}.",) if title else ()
    return Table(path.name, names, header is not None, blocks, place, lines, layout, grid.delimiter, notes)


def _take_top(
    grid: Grid, layout: FileLayout, expected: Collection[str], place: str
) -> tuple[list[Row], list[str] | None, Iterator[Row]]:
    """The title, the header if there is one, and the rows of data."""
    rows = (row for row in grid.rows if any(map(str.strip, row.cells)))
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return [], None, rows
    first, has_header = find_top(sample, layout, expected, Missing(layout), place)
    if grid.delimiter is None:
        # A sheet stores no empty cell at the end of a row, so the first row may be too short.
        cells = sample[first].cells
        cells += [""] * (max(len(row.cells) for row in sample[first:]) - len(cells))
    header = sample[first].cells if has_header else None
    return sample[:first], header, chain(sample[first + has_header :], rows)


def _read_blocks(
    rows: Iterator[Row], header: list[str] | None, grid: Grid, source: str, place: str
) -> tuple[list[Array], Array]:
    if (first := next(rows, None)) is None:
        return [], np.arange(0)
    model = first.cells if header is None else header
    model_name = f"{grid.unit} {first.line}" if header is None else "the header"
    width = len(model)
    # In a text file a short row may have lost any of its cells, not just the last.
    fewest = used_width(model) if grid.delimiter else 0

    def fitted(row: Row) -> list[str]:
        if len(row.cells) < fewest or used_width(row.cells) > width:
            count = len(row.cells) if len(row.cells) < fewest else used_width(row.cells)
            raise InputError(
                f"{place} {row.line} has {count} cells, but {model_name} has {used_width(model)}. Give "
                "every column a name and every row a cell for it, quote cells that contain the delimiter, "
                "and remove notes below the table. dataset.delimiter or dataset.skip_rows may settle it."
            )
        return row.cells[:width] + [""] * (width - len(row.cells))

    blocks, lines = [], []
    rows = chain([first], rows)
    while batch := list(islice(rows, _BLOCK_ROWS)):
        lines += [row.line for row in batch]
        check_size(source, len(lines), width)
        cells = [row.cells if len(row.cells) == width else fitted(row) for row in batch]
        blocks.append(np.array(cells, dtype=np.dtypes.StringDType()))
    return blocks, np.array(lines)


def _without_blank_columns(header: list[str] | None, blocks: list[Array]) -> tuple[tuple[str, ...], list[Array]]:
    """Drops columns with neither name nor content. Without a header, only those around the table."""
    names = [""] * blocks[0].shape[1] if header is None else list(map(tidy, header))
    used = [
        position
        for position, name in enumerate(names)
        if name or any(np.strings.str_len(np.strings.strip(block[:, position])).any() for block in blocks)
    ]
    if header is None:
        return numbered_names(used[-1] + 1 - used[0]), [block[:, used[0] : used[-1] + 1] for block in blocks]
    if len(used) < len(names):
        blocks = [block[:, used] for block in blocks]
    return tuple(names[position] for position in used), blocks
