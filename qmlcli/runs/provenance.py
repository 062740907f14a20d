"""The circumstances of a run: what it ran on, and with which software."""

import os
import platform
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli import __version__

_ALWAYS = ("numpy", "scipy", "scikit-learn", "numba")
_WITH_DEVICES = ("qiskit", "qiskit-aer", "qiskit-ibm-runtime")


@cache
def versions(with_qiskit: bool = True) -> dict[str, str]:
    packages = _ALWAYS + _WITH_DEVICES * with_qiskit
    return {"qmlcli": __version__, "python": platform.python_version(), **{name: version(name) for name in packages}}


@cache
def machine() -> dict[str, Any]:
    """What decides the last bits of a sum. It names no host."""
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    libraries = [each for each in threadpool_info() if each["user_api"] == "blas"]
    return {
        "system": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip(),
        "cpu": os.environ.get("NUMBA_CPU_NAME") or get_host_cpu_name(),
        "simd": np.show_config(mode="dicts")["SIMD Extensions"].get("found", []),
        "blas": sorted({f"{each.get('architecture', each['prefix'])} x{each['num_threads']}" for each in libraries}),
    }


def commit_at(folder: Path) -> dict[str, Any] | None:
    """The git commit that the folder is at, and whether tracked files differ from it."""
    command = ["git", "-c", "core.fsmonitor=false", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        described = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=5).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    commit, _, dirty = described.strip().partition("-")
    return {"hash": commit, "dirty": bool(dirty)}
