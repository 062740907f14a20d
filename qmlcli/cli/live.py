"""The one progress display. Work shows up in it only once it has taken a noticeable time."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from qmlcli.cli.console import console, say
from qmlcli.support import progress
from qmlcli.support.text import terminal_safe

_NOTICEABLE_SECONDS = 0.7
_LOG_EVERY_SECONDS = 30.0


@contextmanager
def showing_progress() -> Iterator[None]:
    with _bars() if sys.stderr.isatty() else progress.listening(_logged):
        yield


@contextmanager
def _logged(description: str, total: float | None) -> Iterator[progress.Advance]:
    """For a log file: a plain line now and then."""
    done, last_line = 0.0, time.monotonic()

    def advance(amount: float = 1, note: str = "") -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > _LOG_EVERY_SECONDS:
            last_line = time.monotonic()
            say(f"{description}: {f'{done / total:.0%}' if total else 'running'} {note}".rstrip(), stderr=True)

    yield advance


@contextmanager
def _bars() -> Iterator[None]:
    from rich import progress as rich

    class Bars(rich.Progress):
        def get_renderables(self) -> Iterable[Any]:
            yield self.make_tasks_table(task for task in self.tasks if (task.elapsed or 0) > _NOTICEABLE_SECONDS)

    bars = Bars(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeElapsedColumn(),
        rich.TextColumn("{task.fields[note]}", markup=False),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )

    @contextmanager
    def bar(description: str, total: float | None) -> Iterator[progress.Advance]:
        task = bars.add_task(terminal_safe(description), total=total, note="")
        try:
            yield lambda amount=1, note="": bars.update(task, advance=amount, note=terminal_safe(note))
        finally:
            bars.remove_task(task)

    with bars, progress.listening(bar):
        yield
