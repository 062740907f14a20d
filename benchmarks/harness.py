"""Timing one contender in a process of its own, and judging a workload's contenders together."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

MODULES = ("kernels", "gradients", "commands", "methods", "noise", "wide", "studies", "scale")
OURS, FASTEST = "qmlcli", "fastest peer"

_SECONDS_TO_REPEAT = 3.0
_MOST_REPEATS = 2000

# Imports and prepares, untimed, and returns the call to time. That call returns its answer, as an array.
Contender = Callable[[], Callable[[], Any]]


@dataclass(frozen=True)
class Workload:
    name: str
    contenders: Mapping[str, Contender]  # one of them is OURS
    targets: Mapping[str, float] = field(default_factory=dict)  # a peer's (or FASTEST) time over ours, at least
    # Between answers, or None where the jobs differ. A shorter answer is compared with the start of a longer one.
    tolerance: float | None = 1e-9
    scaled: Mapping[str, float] = field(default_factory=dict)  # peers timed on a share of the job: the multiplier
    fewest_calls: int = 2  # as the first also compiles and warms caches


class Timing(NamedTuple):
    seconds: float
    answer: Any


def workloads() -> dict[str, Workload]:
    return {each.name: each for module in MODULES for each in import_module(f"benchmarks.{module}").WORKLOADS}


def time_here(contender: Contender, fewest_calls: int) -> Timing:
    """The best of several calls."""
    call = contender()
    seconds: list[float] = []
    while len(seconds) < _MOST_REPEATS and sum(seconds[fewest_calls - 1 :]) < _SECONDS_TO_REPEAT:
        started = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - started)
    return Timing(min(seconds), answer)


def time_apart(workload: Workload, contender: str, timeout: float) -> Timing | str:
    """Or why there is no timing."""
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result.npz")
        command = [sys.executable, "-m", "benchmarks.harness", workload.name, contender, str(result)]
        try:
            done = subprocess.run(
                command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            return f"not done in {timeout:g} s"
        if done.returncode:
            return (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
        with np.load(result) as stored:
            return Timing(float(stored["seconds"]) * workload.scaled.get(contender, 1), stored["answer"])


def disagreement(ours: Timing, theirs: Timing) -> float:
    first, second = np.ravel(ours.answer), np.ravel(theirs.answer)
    size = min(len(first), len(second))
    return float(np.abs(first[:size] - second[:size]).max())


if __name__ == "__main__":
    name, chosen, destination = sys.argv[1:]
    workload = workloads()[name]
    np.savez(destination, **time_here(workload.contenders[chosen], workload.fewest_calls)._asdict())
