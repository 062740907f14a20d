"""Where tasks run: spawned processes, or a Dask cluster, behind one interface."""

import os
import signal
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import psutil

from qmlcli import __version__
from qmlcli.support.errors import InputError
from qmlcli.support.memory import WORKERS_VARIABLE

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")


class Workers(ABC):
    shares_disk: bool

    @property
    @abstractmethod
    def capacity(self) -> int:
        """How many tasks can run at once."""

    @abstractmethod
    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...

    @abstractmethod
    def close(self) -> None:
        """Stops whatever still runs."""

    def in_order(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """The results of the calls, with few enough under way that waiting results take little memory."""
        under_way: deque[Future[Any]] = deque()
        for arguments in calls:
            under_way.append(self.submit(function, *arguments))
            if len(under_way) >= 2 * self.capacity:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


class Processes(Workers):
    """They divide the cores among them. If one dies, all its fellows' tasks fail too, and new ones are spawned."""

    shares_disk = True

    def __init__(self, count: int) -> None:
        cores = len(psutil.Process().cpu_affinity()) if hasattr(psutil.Process, "cpu_affinity") else os.cpu_count()
        threads = {f"{name}_NUM_THREADS": str(max(1, (cores or 1) // count)) for name in _THREAD_VARIABLES}
        self._count, self._environment = count, threads | {WORKERS_VARIABLE: str(count)}
        self._pool = self._spawn()

    @property
    def capacity(self) -> int:
        return self._count

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        from loky import BrokenProcessPool

        try:
            return self._pool.submit(function, *arguments)
        except BrokenProcessPool:
            self._pool = self._spawn()
            return self._pool.submit(function, *arguments)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)

    def _spawn(self) -> Any:
        from loky import ProcessPoolExecutor

        # Ctrl-C is the command's to handle. The time-out ends workers whose command was killed.
        ignore_interrupts = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        return ProcessPoolExecutor(self._count, timeout=30, env=self._environment, **ignore_interrupts)


class Cluster(Workers):
    """Dask itself hands a dead worker's tasks to another."""

    shares_disk = False

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask. Install qmlcli with its `cluster` extra.") from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None
        self._executor = self._client.get_executor(pure=False)
        found = self._client.run(lambda: __import__("qmlcli").__version__, on_error="return")
        if others := sorted(worker for worker, version in found.items() if version != __version__):
            self.close()
            raise InputError(f"The worker {others[0]} lacks qmlcli {__version__}. Install that on every worker.")

    @property
    def capacity(self) -> int:
        # With more than can run, so that an adaptive cluster sees the demand and grows.
        return 2 * max(1, sum(self._client.nthreads().values()))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._executor.submit(function, *arguments)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
