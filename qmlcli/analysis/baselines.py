"""Which row each row is tested against."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli.analysis.rows import Row
from qmlcli.analysis.settings import condition
from qmlcli.support.errors import InputError, suggestion


def choose_baselines(rows: Sequence[Row], choice: str | None) -> list[Row]:
    return _by_default(rows) if choice is None else _named(rows, choice)


def _by_default(rows: Sequence[Row]) -> list[Row]:
    """The rbf controls and, where there is none, the first row. Never the best: picking that would bias the tests."""
    chosen = [row for row in rows if row.control == "rbf"]
    covered = {split for row in chosen for split in row.splits}
    for row in rows:
        if not row.is_shuffled and covered.isdisjoint(row.splits):
            chosen.append(row)
            covered.update(row.splits)
    return chosen


def _named(rows: Sequence[Row], choice: str) -> list[Row]:
    runs = [(row, scored.run) for row in rows for scored in row.runs]
    words = {
        row: (str(row.number), row.name, row.control, row.settings.get("model"), row.settings.get("encoding"))
        for row in rows
    }
    for by_precedence in zip(*words.values(), strict=True):
        if chosen := [row for row, word in zip(rows, by_precedence, strict=True) if word == choice]:
            return _unshuffled(chosen)
    chosen = [row for row, run in runs if choice == run.id or Path(choice).name == run.path.name]
    if not chosen and {*"=<>"} & {*choice}:
        holds = condition(choice, [run for _, run in runs], "--baseline")
        chosen = [row for row, run in runs if holds(run)]
    if not chosen:
        known = sorted({word for each in words.values() for word in each[1:] if word})
        raise InputError(
            f"--baseline {choice} matches no row. Give a row's number or name, a control, a run's folder, "
            f"or KEY=VALUE. {suggestion(choice, known)}"
        )
    return _unshuffled([*dict.fromkeys(chosen)])


def _unshuffled(rows: list[Row]) -> list[Row]:
    """A model's shuffled control has its settings too, and is not meant."""
    return [row for row in rows if not row.is_shuffled] or rows


def match_baselines(rows: Sequence[Row], baselines: Sequence[Row]) -> dict[Row, Row]:
    """For each other row, the baseline on the same splits whose settings, then tuning budget, are the nearest."""
    on_split = defaultdict(list)
    for place, baseline in enumerate(baselines):
        for split in baseline.splits:
            on_split[split].append(place)
    keys = {key for row in baselines for key in row.settings if not key.startswith("tune")}
    numbers = {repr("tuned"): 0}  # which is as near to one value as to another

    def coded(row: Row) -> list[int]:
        values = [row.name.removesuffix(f"-{row.control}"), *map(row.settings.get, keys)]
        return [numbers.setdefault(repr(value), len(numbers)) for value in values]

    codes, budgets = np.array([*map(coded, baselines)]), np.array([row.settings.get("tune", 1) for row in baselines])
    candidates: dict[Any, Any] = {}
    matches, is_baseline = {}, set(baselines)
    for row in (row for row in rows if row not in is_baseline):
        if (splits := frozenset(row.splits)) not in candidates:
            places, shared = np.unique([place for split in splits for place in on_split[split]], return_counts=True)
            candidates[splits] = places[shared == shared.max(initial=0)].astype(int)
        if len(places := candidates[splits]):
            spare = budgets[places] - row.settings.get("tune", 1)
            ours, theirs = np.array(coded(row)), codes[places]
            distances = ((ours != theirs) & (ours * theirs > 0)).sum(axis=1)
            matches[row] = baselines[places[np.lexsort([abs(spare), spare < 0, distances])[0]]]
    return matches
