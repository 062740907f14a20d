"""Keeping Ctrl-C heard during a long call into compiled code."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any


def interruptibly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function that releases the GIL in a thread of its own, which Ctrl-C abandons."""
    future: Future[Any] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=call, daemon=True).start()
    return future.result()
