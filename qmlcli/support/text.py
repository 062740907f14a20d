"""Keeping users' text as text, wherever it is shown."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def spreadsheet_safe(text: str) -> str:
    """An apostrophe goes before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def as_written(cell: str) -> str:
    """Undoes `spreadsheet_safe`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def terminal_safe(text: object) -> str:
    """With control characters, other than the line break, spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def one_line(text: object) -> str:
    return terminal_safe(text).replace("\n", " ")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def aligned(rows: Sequence[Sequence[str]], width: int | None = None) -> list[str]:
    """Lines of padded columns. Those past `width` follow after an empty line, beside the first column again."""
    from rich.cells import cell_len

    columns = []
    for column in zip(*rows, strict=True):
        cells = [one_line(cell) for cell in column]
        widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        widest = max(widths)
        columns.append((widest + 2, [cell + " " * (widest + 2 - own) for cell, own in zip(cells, widths, strict=True)]))
    parts = [columns[:1]]
    for column in columns[1:]:
        if width and len(parts[-1]) > 1 and sum(each[0] for each in (*parts[-1], column)) > width + 2:
            parts.append(columns[:1])
        parts[-1].append(column)
    blocks = (
        ["", *("".join(line).rstrip() for line in zip(*(cells for _, cells in part), strict=True))] for part in parts
    )
    return [line for block in blocks for line in block][1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
