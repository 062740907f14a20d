"""Writing files so that a crash leaves the old content or the new, never a part."""

import io
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from qmlcli.support.arrays import Array


def write_durably(path: Path, content: bytes) -> None:
    """On the disk by the time it returns, so that a rename that follows never shows an empty file."""
    path.unlink(missing_ok=True)  # never through a link
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        write_durably(draft, content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    """The bytes of an .npz file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)
