"""Spreading compiled loops over cores. They release the GIL, so plain threads do."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

# Below this many vector operations, waking a thread costs more than it saves.
_WORTH_A_THREAD = 60_000


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One a process: a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(max(1, thread_count() - 1), thread_name_prefix="qmlcli")


def spread(work: Callable[[int, int], object], n_items: int, cost_each: float, most: int | None = None) -> None:
    """Calls `work(start, stop)` on ranges that cover the items, in parallel where that pays."""
    n_threads = min(most or n_items, thread_count(), n_items, int(n_items * cost_each / _WORTH_A_THREAD))
    if n_threads <= 1:
        work(0, n_items)
        return
    edges = [n_items * index // n_threads for index in range(n_threads + 1)]
    others = [_pool(os.getpid()).submit(work, *edges[index : index + 2]) for index in range(1, n_threads)]
    work(0, edges[1])
    for other in others:
        other.result()
