"""Errors whose message is meant for the user: each names the cause and the remedy."""

import difflib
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
    return f"Choose from: {', '.join(listed[:most])}{', ...' if len(listed) > most else ''}."
