"""How loops are compiled: once an installation, and with a word to the user when it happens."""

import inspect
import logging
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# The loops allocate nothing, so they go without reference counting.
_njit: Any = partial(numba.njit, error_model="numpy", _nrt=False)

# For functions that only compiled code calls. Without Python wrappers they compile sooner.
helper: Callable[[Any], Any] = _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
inlined: Callable[[Any], Any] = _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


def compiled(loop: Any) -> Any:
    """For loops that Python calls."""
    # Numba's cache notices changes to a loop's own file only, but goes by name: so name its neighbours too.
    loop.__qualname__ += f"_{_checksum(Path(inspect.getfile(loop)).parent):08x}"
    return _njit(cache=True, nogil=True)(loop)


@cache
def _checksum(folder: Path) -> int:
    sources = sorted({*folder.glob("*.py"), Path(__file__), Path(__file__).with_name("lanes.py")})
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


class _Announcer(event.Listener):
    has_spoken = False

    def on_start(self, compilation: Any) -> None:
        if not self.has_spoken and compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.has_spoken = True
            logging.getLogger(__name__).warning("Compiling the simulator for this CPU. This is done only once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
