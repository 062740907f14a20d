"""Finding where stored values and recomputed ones first differ."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def first_difference(stored: Any, recomputed: Any, tolerance: float, where: str = "") -> str | None:
    """In words, or None. Numbers may differ by `tolerance`, relative to their size where that is above 1."""
    if isinstance(stored, Mapping) and isinstance(recomputed, Mapping):
        if odd := sorted(stored.keys() ^ recomputed.keys()):
            return f"{_joined(where, odd[0])} is {'not expected' if odd[0] in stored else 'missing'}"
        inner = (first_difference(stored[key], recomputed[key], tolerance, _joined(where, key)) for key in stored)
        return next(filter(None, inner), None)
    if isinstance(stored, list) and isinstance(recomputed, list) and len(stored) == len(recomputed):
        pairs = enumerate(zip(stored, recomputed, strict=True))
        inner = (first_difference(old, new, tolerance, f"{where}[{index}]") for index, (old, new) in pairs)
        return next(filter(None, inner), None)
    if isinstance(stored, list | Mapping) or isinstance(recomputed, list | Mapping):
        return f"{where} has another shape"
    old, new = np.asarray(stored), np.asarray(recomputed)
    if old.shape != new.shape:
        return f"{where} has the shape {old.shape}, recomputed {new.shape}"
    are_numbers = {old.dtype.kind, new.dtype.kind} <= set("fiu")
    agrees = (
        np.abs(old - new) <= tolerance * np.maximum(1, np.abs(new))
        if are_numbers
        else old.astype(str) == new.astype(str)
    )
    if np.all(agrees):
        return None
    place = np.unravel_index(np.argmin(agrees), old.shape)
    index = str([int(each) for each in place]) if place else ""
    return f"{where}{index} is stored as {old[place]}, recomputed as {new[place]}"


def _joined(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key
