"""Errors whose message is meant for the user: each names the cause and the remedy."""

import difflib
import os
from collections.abc import Iterable


class QmlError(Exception):
    """Base of the errors that the command prints without a traceback."""

    exit_code = 3


class InputError(QmlError, ValueError):
    """A spec, a data file or an argument cannot be used as it is."""

    exit_code = 2


class RunError(QmlError, RuntimeError):
    """The input was sound, but the run could not finish."""


class QmlWarning(UserWarning):
    """The result stands, but its reader should know something about it."""


def suggestion(word: object, choices: Iterable[str], most: int = 20) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else lists the choices."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(str(word).lower(), by_lowercase, n=1):
        return f"Did you mean '{by_lowercase[close[0]]}'?"
    listed = list(by_lowercase.values())
    return f"Choose from: {', '.join(listed[:most])}{' and more' if len(listed) > most else ''}."


def explained(error: Exception) -> QmlError:
    """Any failure as one of ours. With QML_DEBUG set, an unforeseen one keeps its traceback."""
    if isinstance(error, QmlError):
        return error
    if os.environ.get("QML_DEBUG"):
        raise error
    if isinstance(error, MemoryError):
        return RunError("Memory ran out. Set backend.memory to what is really free, or make the job smaller.")
    if isinstance(error, OSError) and error.strerror:
        return RunError(
            f"{error.strerror}{f': {error.filename}' if error.filename else ''}. Earlier results are untouched: "
            "make room or choose a folder that can be written, and run the same command again."
        )
    return RunError(f"Unexpected {type(error).__name__}: {error}. Set QML_DEBUG=1 to see where, and report it.")
