"""NumPy values as JSON."""

import json
import re
from typing import Any

import numpy as np


def plain(value: Any, digits: int = 12) -> Any:
    """As JSON holds it. With the default digits, another CPU mostly writes the same text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(inner, 17 if key == "tuned" else digits) for key, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(inner, digits) for inner in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value


def json_text(value: Any, digits: int = 12) -> str:
    """Indented, with each list of numbers on one line."""
    text = json.dumps(plain(value, digits), indent=2, ensure_ascii=False, allow_nan=False)
    return re.sub(r"\[\n([-+\d.e,\s]+)\]", lambda match: f"[{' '.join(match[1].split())}]", text) + "\n"
