"""How people write numbers: with either decimal mark, and with or without separators between thousands."""

import re

MARKS = (".", ",")

_MINUS = "\N{MINUS SIGN}"
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[+{_MINUS}-]?(?:(?:{digits})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans(_MINUS, "-", "," + _GROUPING), ",": str.maketrans("," + _MINUS, ".-", "." + _GROUPING)}


def is_number(text: str) -> bool:
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def possible_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number: both for 1,234, and one for 1,5."""
    return [mark for mark in MARKS if _PATTERNS[mark].fullmatch(text)]


def parse_number(text: str, mark: str) -> float | None:
    return float(text.translate(_TO_PYTHON[mark])) if _PATTERNS[mark].fullmatch(text) else None
