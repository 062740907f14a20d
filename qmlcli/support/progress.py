"""Progress of long work, shown by whoever is listening. By default nobody is."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Protocol


class Advance(Protocol):
    def __call__(self, amount: float = 1, note: str = "") -> None: ...


Listener = Callable[[str, float | None], AbstractContextManager[Advance]]


@contextmanager
def _unheard(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount=1, note="": None


_listener: ContextVar[Listener] = ContextVar("progress_listener", default=_unheard)


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Use as `with task("Training", steps) as advance:`. Without a total, the length is unknown."""
    return _listener.get()(description, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
