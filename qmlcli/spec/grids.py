"""Lists of values by dotted key, as `tune` and `sweep` take them."""

import copy
import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from qmlcli.spec.circuits import EncodingSpec
from qmlcli.spec.models import KernelModelSpec, ModelSpec

Grid = dict[str, list[Any]]

_PENALTIES = [1.0, 10.0, 100.0, 0.1]
# Of candidates that score alike the first wins, so each list starts with its default.
_GRIDS: dict[str, Grid] = {
    "logistic": {"model.C": _PENALTIES},
    "mlp": {"model.alpha": [1e-4, 1e-2, 1.0]},
    "reuploading": {"model.layers": [4, 2, 8]},
}
_KERNEL_BANDWIDTHS = [1.0, 0.5, 2.0, 0.25, 0.1, 0.05]
_VARIATIONAL_BANDWIDTHS = [1.0, 0.5, 0.25, 0.1]
# What a bare word stands for, where that is not its section's `kind`.
_BARE_KEYS = {"align": "loss", "noise": None, "tune": None}


def grid_size(grid: Grid) -> int:
    return math.prod(len(values) for values in grid.values())


def combinations(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def changed(document: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy with values set by dotted key. Whole sections are replaced before keys within them are set."""
    result = copy.deepcopy(dict(document))
    for key, value in sorted(changes.items(), key=lambda change: change[0].count(".")):
        *parents, last = key_path(key)
        section = result
        for parent in parents:
            inner = section.get(parent)
            if not isinstance(inner, dict):
                bare_key = _BARE_KEYS.get(parent, "kind")
                inner = section[parent] = {bare_key: inner} if bare_key and isinstance(inner, str) else {}
            section = inner
        section[last] = copy.deepcopy(value)
    return result


def key_path(key: str) -> tuple[str, ...]:
    """The keys under `tune` and `sweep` have dots of their own."""
    return tuple(key.split(".", 1 if key.startswith(("tune.", "sweep.")) else -1))


def automatic_grid(model: ModelSpec, encoding: EncodingSpec | None) -> Grid:
    """A sensible grid over what the user has not set."""
    if model.task == "unsupervised":
        return {}
    grid = dict(_GRIDS.get(model.kind, {}))
    sections: dict[str, Any] = {"model": model, "encoding": encoding}
    if model.needs_encoding and encoding is not None and encoding.kind not in ("basis", "amplitude"):
        is_kernel = isinstance(model, KernelModelSpec)
        grid["encoding.bandwidth"] = _KERNEL_BANDWIDTHS if is_kernel else _VARIATIONAL_BANDWIDTHS
    if isinstance(model, KernelModelSpec):
        sections["model.kernel"] = model.kernel
        if model.kernel.kind == "rbf" and "gamma" not in model.kernel.model_fields_set:
            grid["model.kernel.bandwidth"] = _KERNEL_BANDWIDTHS
        if hasattr(model, "C"):
            grid["model.C"] = _PENALTIES

    def is_given(key: str) -> bool:
        section, _, name = key.rpartition(".")
        return name in sections[section].model_fields_set

    return {key: values for key, values in grid.items() if not is_given(key)}


def rbf_grid(n_candidates: int, own_penalties: list[float]) -> Grid:
    """A grid for the classical control with at least this many candidates, and hardly more.

    The quantum model's values of C come first. Without any, the control has no C.
    """
    if n_candidates <= 1:
        return {}
    penalties = own_penalties and [*dict.fromkeys(own_penalties + _PENALTIES)][: math.isqrt(n_candidates)]
    n_bandwidths = math.ceil(n_candidates / max(1, len(penalties)))
    # 1, then outwards on a log scale: at most a factor 16 down and 8 up.
    exponents = [(-1) ** index * ((index + 1) // 2) for index in range(n_bandwidths)]
    spacing = min(1.0, 3.5 / max(map(abs, exponents)))
    grid = {"model.kernel.bandwidth": [float(f"{2 ** (spacing * exponent):.6g}") for exponent in exponents]}
    return grid | ({"model.C": penalties} if penalties else {})
