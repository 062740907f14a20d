"""How far one spec's results move from one back end to another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qmlcli.analysis.rows import Row
from qmlcli.runs.stored import KERNEL, PREDICTIONS, DamagedRun, StoredRun
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError


class Agreement(NamedTuple):
    row: Row
    reference: Row
    kernel_rms: float | None
    kernel_max: float | None
    changed: list[tuple[str, int, str, str]]  # the run's id, the test row, the reference's prediction, and the run's
    test_rows: int


def agreements(rows: Sequence[Row], problems: list[InputError]) -> Iterator[Agreement]:
    """Of rows that differ in nothing but the back end. The reference is the most exact of them."""
    families = defaultdict(list)
    for row in rows:
        key = repr([item for item in row.stored_settings.items() if not item[0].startswith("backend.")])
        families[key].append(row)
    for family in families.values():
        reference = min(family, key=_inexactness)
        for row in (row for row in family if row.stored_settings != reference.stored_settings):
            try:
                yield from _agreement(row, reference)
            except DamagedRun as damage:
                problems.append(damage)


def _inexactness(row: Row) -> tuple[bool, bool, float, float, int]:
    settings = row.stored_settings
    errors = [value for key, value in settings.items() if key.startswith(("backend.noise", "backend.truncation"))]
    of_device = any(isinstance(value, str) for value in errors)
    size = 0.0 if of_device else sum(errors)
    return settings["backend.kind"] == "ibm", of_device, size, -settings.get("backend.shots", np.inf), row.number


def _agreement(row: Row, reference: Row) -> Iterator[Agreement]:
    twins = {(each.split, each.seed): each.run for each in reference.runs}
    pairs = [(each.run, twins[each.split, each.seed]) for each in row.runs if (each.split, each.seed) in twins]
    squares, largest, n_entries, changed, n_rows = 0.0, 0.0, 0, [], 0
    for run, twin in pairs:
        for errors in _kernel_errors(run, twin):
            squares, n_entries = squares + float(np.vdot(errors, errors)), n_entries + errors.size
            largest = max(largest, float(np.abs(errors).max()))
        if run.metrics["task"] == "classification":
            ours, theirs = (each.predictions.side(test=True) for each in (run, twin))
            with run.reading(PREDICTIONS):
                differs = ours.predicted != theirs.predicted
            cells = zip(ours.row[differs], theirs.predicted[differs], ours.predicted[differs], strict=True)
            changed += [(run.id, int(number), str(before), str(after)) for number, before, after in cells]
            n_rows += len(differs)
    if n_entries:
        yield Agreement(row, reference, (squares / n_entries) ** 0.5, largest, changed, n_rows)
    elif n_rows:
        yield Agreement(row, reference, None, None, changed, n_rows)


def _kernel_errors(run: StoredRun, twin: StoredRun) -> list[Array]:
    """Empty where tuning chose different kernels, whose difference is no error."""
    ours, theirs = (each.metrics.get("tuned", {}) | {"model.C": None} for each in (run, twin))
    if ours != theirs:
        return []
    ours, theirs = run.arrays(KERNEL), twin.arrays(KERNEL)
    with run.reading(KERNEL):
        return [ours[side] - theirs[side] for side in ("train", "test") if side in ours and side in theirs]
