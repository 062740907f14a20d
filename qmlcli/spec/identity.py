"""A run's id: a hash of what decides its answer, and of nothing else."""

import hashlib
import json
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from qmlcli.spec.base import Incidental
from qmlcli.spec.experiment import Spec
from qmlcli.support.errors import InputError

ID_LENGTH = 12


def run_id(spec: Spec) -> str:
    return fingerprint(spec)[:ID_LENGTH]


def fingerprint(
    section: BaseModel, without: Collection[str] = (), file_hash: Callable[[Path], str] | None = None
) -> str:
    """`without` lists dotted keys to leave out."""

    def decisive(value: Any, key: str) -> Any:
        if isinstance(value, Path):
            return (file_hash or hash_of_file)(value)
        if not isinstance(value, BaseModel):
            return value
        # Keys that are not set stay out, so that a release can add optional ones and keep every id.
        return {
            name: decisive(inner, f"{key}{name}.")
            for name, inner in vars(value).items()
            if inner is not None and name not in _incidental(type(value)) and key + name not in without
        }

    described = decisive(section, "")
    if "tune" in described:
        described["tune"] = list(described["tune"].items())  # its order breaks ties
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def named_files(section: BaseModel, prefix: str = "") -> dict[str, Path]:
    """The files that a section names, by dotted key."""
    files = {}
    for name, value in vars(section).items():
        if isinstance(value, Path):
            files[prefix + name] = value
        elif isinstance(value, BaseModel):
            files |= named_files(value, f"{prefix}{name}.")
    return files


def hash_of_file(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}. Paths in a spec are relative to the spec.")
        status = path.stat()
        return _hash_of_version(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@lru_cache(maxsize=64)
def _hash_of_version(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache
def _incidental(section: type[BaseModel]) -> set[str]:
    fields = section.model_fields.items()
    return {name for name, field in fields if any(isinstance(mark, Incidental) for mark in field.metadata)}
