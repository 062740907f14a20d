"""Comparing, ordering and finding the words that name columns and classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from qmlcli.support.errors import InputError, suggestion

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def tidy(text: str) -> str:
    """Without the differences that nobody can see: stray or invisible space, and how accents are composed."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def name_key(name: str) -> str:
    return tidy(name).casefold().replace("_", " ")


def spelling_key(word: str) -> float | str:
    """Equal for two spellings of one value, such as Yes and yes, or 1 and 1.0."""
    plain = unicodedata.normalize("NFKC", word)
    return float(plain) if _NUMBER.fullmatch(plain) else plain.casefold().rstrip(".") or word


def natural_order(words: Iterable[str]) -> tuple[str, ...]:
    """The distinct words: numbers by value, then the rest alphabetically with c2 before c10."""

    def place(word: str) -> tuple[bool, float | str, str]:
        key = spelling_key(word)
        if isinstance(key, float):
            return False, key, word
        return True, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), word

    return tuple(sorted(set(words), key=place))


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{position}" for position in range(count))


def quoted(text: str) -> str:
    """A user's text, short and safe enough for a message."""
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def listed(words: Sequence[str], most: int = 6) -> str:
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(map(quoted, words[:most])) + more


def find_columns(keys: Iterable[int | str], names: Sequence[str], source: str) -> list[int]:
    """The position of each column. A name matches in any letter case, unless one matches exactly."""
    by_key = defaultdict(list)
    for position, name in enumerate(names):
        by_key[name_key(name)].append(position)

    def find(key: int | str) -> int:
        if isinstance(key, int):
            if not -len(names) <= key < len(names):
                raise InputError(
                    f"{source} has no column at position {key}: its positions run from 0 to "
                    f"{len(names) - 1}. Put quotes around a name that looks like a number."
                )
            return key % len(names)
        alike = by_key.get(name_key(key), [])
        matches = [position for position in alike if names[position] == key] or alike
        if not matches:
            raise InputError(f"{source} has no column {quoted(key)}. {suggestion(key, names)}")
        if len(matches) > 1:
            raise InputError(f"{source} has {len(matches)} columns called {quoted(key)}. Rename them.")
        return matches[0]

    return [find(key) for key in keys]
