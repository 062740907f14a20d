"""Refusing a job that cannot fit, before it starts."""

import math
import os
import time
from functools import lru_cache

from qmlcli.support.errors import InputError

# The interpreter with NumPy, Numba and scikit-learn loaded.
BASELINE_BYTES = 250_000_000
# Set for worker processes, which share one machine.
WORKERS_VARIABLE = "QMLCLI_WORKERS"


def memory_limit(given: int | None = None) -> float:
    """The bytes that a run may use in all: as given, or else most of what is free."""
    return _allowance(int(100 * time.monotonic())) if given is None else given


@lru_cache(maxsize=1)
def _allowance(tick: int) -> float:
    """Kept for a hundredth of a second, as asking the system takes longer than a small kernel does."""
    import psutil

    free = 0.8 * psutil.virtual_memory().available / int(os.environ.get(WORKERS_VARIABLE, 1)) + BASELINE_BYTES
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(free, cap)
    return free


def require_memory(needed: float, given_limit: int | None, purpose: str, ways_out: str) -> None:
    """`needed` counts the job's arrays alone."""
    if needed < 1e7 and given_limit is None:
        return
    if needed + BASELINE_BYTES > (limit := memory_limit(given_limit)):
        source = "is available" if given_limit is None else "is allowed by backend.memory"
        raise InputError(
            f"{purpose} needs {format_bytes(needed + BASELINE_BYTES)} of memory, "
            f"and {format_bytes(limit)} {source}. {ways_out}"
        )


def format_bytes(size: float) -> str:
    units = ("B", "kB", "MB", "GB", "TB", "PB")
    power = int(math.log10(min(max(size, 1), 1e300)) // 3)
    return f"{size / 1000**power:.3g} {units[power]}" if power < len(units) else "over 1,000 PB"
