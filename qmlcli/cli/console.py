"""Data goes to standard output; progress, warnings and errors go to standard error."""

from __future__ import annotations

import logging
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any

from qmlcli.support.text import aligned, terminal_safe

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> Console:
    """For a terminal. Users' text is never read as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(*parts: str | tuple[object, str], stderr: bool = False) -> None:
    """Plain parts, and (text, style) pairs."""
    stream = sys.stderr if stderr else sys.stdout
    pairs = [
        (terminal_safe(part), "") if isinstance(part, str) else (terminal_safe(part[0]), part[1]) for part in parts
    ]
    if stream.isatty():
        from rich.text import Text

        console(stderr).print(Text.assemble(*pairs), soft_wrap=True)
    else:
        print("".join(text for text, _ in pairs), file=stream, flush=True)


def complain(message: object, label: str = "error: ", style: str = "bold red") -> None:
    for line in str(message).splitlines():
        say((label, style), line, stderr=True)


def warn(message: object) -> None:
    complain(message, "note: ", "yellow")


def print_fields(fields: Iterable[tuple[str, str]]) -> None:
    fields = list(fields)
    width = max((len(name) for name, _ in fields), default=0)
    for name, value in fields:
        say((f"  {name.ljust(width)}  ", "dim"), value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """No cell is cut short. Columns that a terminal has no room for follow below, beside the first one again."""
    lines = aligned([header, *rows], shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
    for is_gap, part in groupby(lines, lambda line: not line):
        top, *rest = part
        print() if is_gap else say((top, "bold"))
        print(*rest, sep="\n", end="\n" * bool(rest))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Shows the library's warnings and log messages as notes."""

    def show(message: Any, *details: Any, **more: Any) -> None:
        warn(message)

    logger, handler = logging.getLogger("qmlcli"), _Notes()
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    finally:
        logger.removeHandler(handler)
