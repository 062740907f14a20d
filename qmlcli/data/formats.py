"""One reader for each file format. Each gives rows of text, so that all formats are then read alike."""

import csv
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from qmlcli.data.names import listed, name_key, quoted
from qmlcli.data.notation import is_number
from qmlcli.spec.data import FileLayout, check_size
from qmlcli.support.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
MAX_LINE_LENGTH = 2_000_000

_DELIMITERS = "\t;|, "
_SAMPLE_LINES = 100
_ROWS_IN_A_SHEET = 2**20


class Row(NamedTuple):
    line: int
    cells: list[str]


class Grid(NamedTuple):
    rows: Iterator[Row]
    unit: str = "line"
    delimiter: str | None = None
    names: list[str] | None = None
    """The column names, in a format that stores them apart from the rows."""


@contextmanager
def open_grid(path: Path, layout: FileLayout) -> Iterator[Grid]:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise InputError(f"{path.name}: {suffix} files are not read. Save it as CSV, .xlsx or Parquet.")
    try:
        if not path.is_file():
            raise InputError(f"There is no data file at {path}.")
        _check_bytes(path.name, path.stat().st_size, MAX_FILE_BYTES)
        with _READERS.get(suffix, _delimited)(path, layout) as grid:
            yield grid
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def used_width(cells: list[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _check_bytes(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{what} is larger than the limit of {limit // 10**6:,} MB. Make it smaller.")


@contextmanager
def _delimited(path: Path, layout: FileLayout) -> Iterator[Grid]:
    skipped = layout.skip_rows or 0
    try:
        with path.open(encoding="utf-8-sig" if layout.charset == "utf-8" else layout.charset) as file:
            sample = list(islice(filter(str.strip, islice(_lines(path, file), skipped, None)), _SAMPLE_LINES))
            delimiter = layout.delimiter or max(_DELIMITERS, key=partial(_fitness, sample))
            _check_length(path, file, len(sample), _usual_width(_split(sample[-5:], delimiter)))
            file.seek(0)
            rows = _records(path, islice(_lines(path, file), skipped, None), delimiter, skipped)
            yield Grid(rows, delimiter=delimiter)
    except UnicodeError as error:
        raise _not_text(path, layout.charset) from error
    except csv.Error as error:
        raise InputError(f"{path.name} cannot be split into cells ({error}). Is a quote left open?") from error


def _not_text(path: Path, charset: str) -> InputError:
    return InputError(
        f"{path.name} is not {charset} text. Save it as CSV UTF-8, or set dataset.charset: Excel on Windows "
        'writes cp1252 for "CSV" and utf-16 for "Unicode Text".'
    )


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{path.name} has a line longer than the limit of {MAX_LINE_LENGTH:,} characters.")
        if "\0" in line:
            raise UnicodeError
        yield line


def _check_length(path: Path, file: TextIO, lines: int, width: int) -> None:
    """Counts the remaining lines, which refuses a huge file far sooner than parsing it would."""
    check_size(path.name, 1, width)
    while chunk := file.read(2**20):
        lines += chunk.count("\n")
        check_size(path.name, lines - 1, width)


def _split(lines: Iterable[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _fitness(sample: list[str], delimiter: str) -> tuple[bool, int]:
    """A delimiter must split most lines. Among those that do, the right one lays bare the most numbers."""
    try:
        rows = list(_split((line[:2000] for line in sample), delimiter))
    except csv.Error:
        return False, 0
    if _usual_width(rows) < 2:
        return False, int(delimiter == ",")
    numbers = sum(is_number(cell.strip()) for row in rows for cell in row)
    # Spaces also occur within cells, so they separate only where nothing else does.
    return (True, numbers) if delimiter != " " else (False, 2 * bool(numbers))


def _records(path: Path, lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    reader = _split(lines, delimiter)
    line = skipped + 1
    for cells in reader:
        next_line = skipped + reader.line_num + 1
        if next_line > line + 1 and _swallows_rows(cells, delimiter):
            raise InputError(
                f"{path.name}, line {line}: a quote is left open, and takes the next rows into its cell. "
                "Close or remove it."
            )
        yield Row(line, cells)
        line = next_line


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    later_lines = (part for cell in cells for part in cell.split("\n")[1:])
    return any(part.count(delimiter) >= max(len(cells) - 1, 1) for part in later_lines)


def _as_text(value: Any, layout: FileLayout) -> str:
    if isinstance(value, float):
        return repr(value).replace(".", layout.decimal or ".")
    return "" if value is None else str(value)


@contextmanager
def _unreadable_as(what: str, path: Path) -> Iterator[None]:
    """A damaged file makes the libraries raise errors of every kind."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path.name} cannot be read as {what} ({error}). Save it again.") from error


@contextmanager
def _workbook(path: Path, layout: FileLayout) -> Iterator[Grid]:
    import openpyxl

    def rows(sheet: Any) -> Iterator[Row]:
        # The size that a sheet declares may be wrong, in either direction.
        sheet.reset_dimensions()
        with _unreadable_as("a workbook", path):
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if line > _ROWS_IN_A_SHEET:
                    raise ValueError("it has more rows than a sheet can")
                if line > (layout.skip_rows or 0):
                    cells = [_as_text(value, layout) for value in values]
                    yield Row(line, cells[: used_width(cells)])

    def promise(sheet: Any) -> int:
        """2 for a table, 1 for mere notes, 0 for a sheet that is empty or hidden."""
        filled = (count for row in rows(sheet) if (count := sum(map(bool, row.cells))))
        counts = list(islice(filled, _SAMPLE_LINES)) if sheet.sheet_state == "visible" else []
        return 2 if sum(count > 1 for count in counts) > 1 else int(bool(counts))

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        with _unreadable_as("a workbook", path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
            _check_bytes(f"{path.name}, unpacked,", unpacked, MAX_WORKBOOK_BYTES)
            book = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheet = _choose_sheet(path, book.worksheets, layout.sheet, promise)
            yield Grid(rows(sheet), unit="row")


def _choose_sheet(path: Path, sheets: list[Any], wanted: str | None, promise: Callable[[Any], int]) -> Any:
    if wanted is None:
        ratings = list(map(promise, sheets))
        best = max(ratings, default=0)
        chosen = [sheet for sheet, rating in zip(sheets, ratings, strict=True) if rating == best]
        chosen = chosen if best else chosen[:1]
    else:
        chosen = [sheet for sheet in sheets if name_key(sheet.title) == name_key(wanted)]
    if len(chosen) != 1:
        problem = "several sheets with data" if wanted is None else f"no sheet {quoted(wanted)}"
        titles = listed([sheet.title for sheet in chosen or sheets], most=20)
        raise InputError(f"{path.name} has {problem}. Set dataset.sheet to one of {titles}.")
    return chosen[0]


@contextmanager
def _parquet(path: Path, layout: FileLayout) -> Iterator[Grid]:
    import pyarrow
    import pyarrow.parquet

    def texts(column: Any) -> list[str]:
        # Arrow writes a float32 in its shortest form, as a CSV export would.
        values = column.cast(pyarrow.string()) if pyarrow.types.is_primitive(column.type) else column
        cells = [_as_text(value, layout) for value in values.to_pylist()]
        if layout.decimal == "," and pyarrow.types.is_floating(column.type):
            return [cell.replace(".", ",") for cell in cells]
        return cells

    def rows() -> Iterator[Row]:
        with _unreadable_as("Parquet", path):
            batches = file.iter_batches(batch_size=4096, use_threads=False)
            records = (cells for batch in batches for cells in zip(*map(texts, batch.columns), strict=True))
            for line, cells in enumerate(records, 1):
                yield Row(line, list(cells))

    with _unreadable_as("Parquet", path):
        file = pyarrow.parquet.ParquetFile(path)
    with file:
        names, metadata = file.schema_arrow.names, file.metadata
        check_size(path.name, metadata.num_rows, len(names))
        unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        _check_bytes(f"{path.name}, unpacked,", unpacked, MAX_FILE_BYTES)
        yield Grid(rows(), unit="row", names=names)


_READERS: dict[str, Callable[[Path, FileLayout], AbstractContextManager[Grid]]] = {
    ".xlsx": _workbook,
    ".xlsm": _workbook,
    ".parquet": _parquet,
    ".pq": _parquet,
}
_UNSUPPORTED = {".xls", ".ods", ".gz", ".zip", ".npy", ".npz", ".pkl", ".json", ".jsonl", ".h5", ".mat"}
