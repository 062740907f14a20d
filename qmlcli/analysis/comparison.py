"""Stored runs, side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from qmlcli.analysis.agreement import Agreement, agreements
from qmlcli.analysis.baselines import choose_baselines, match_baselines
from qmlcli.analysis.contrasts import Contrast, contrasts
from qmlcli.analysis.rows import Row, group
from qmlcli.analysis.scores import ERRORS, TITLES, Scored
from qmlcli.analysis.settings import condition, sort_key
from qmlcli.runs.stored import DamagedRun, StoredRun, find_runs
from qmlcli.support.errors import InputError, suggestion


def compare(
    *paths: str | PathLike[str],
    baseline: str | int | None = None,
    where: Iterable[str] = (),
    sort: str | None = None,
    each: bool = False,
) -> "Comparison":
    """Compares the runs at or below some paths, by default ./results. The arguments are those of `qml compare`."""
    folders = [Path(path) for path in paths or ["results"]]
    runs, problems = find_runs(folders)
    if not runs:
        lack = f"There is no finished run in {', '.join(map(str, folders))}. `qml run SPEC` makes one."
        raise InputError("\n".join([*map(str, problems), lack]))
    where = [where] if isinstance(where, str) else list(where)
    conditions = [condition(text, runs, "--where") for text in where]
    if not (chosen := [run for run in runs if all(holds(run) for holds in conditions)]):
        raise InputError(f"No run has {' and '.join(where)}. Leave out --where to see what there is.")
    comparison = Comparison.of(chosen, None if baseline is None else str(baseline), each, problems)
    if sort:
        comparison.sort(sort)
    return comparison


@dataclass(repr=False)
class Comparison:
    rows: list[Row]
    keys: list[str]  # the settings that differ
    baselines: set[Row]
    contrasts: dict[Row, Contrast]
    agreements: list[Agreement]
    problems: list[InputError]  # of the folders that could not be read

    @classmethod
    def of(
        cls, runs: Iterable[StoredRun], baseline: str | None = None, each: bool = False, known: Sequence[Any] = ()
    ) -> Self:
        scored, problems = [], list(known)
        for run in runs:
            try:
                scored.append(Scored.of(run))
            except DamagedRun as damage:
                problems.append(damage)
        if not scored:
            raise InputError("\n".join(map(str, problems)))
        rows, keys = group(scored, each)
        baselines = choose_baselines(rows, baseline)
        tested = contrasts(match_baselines(rows, baselines), problems)
        agreed = list(agreements(rows, problems))
        return cls(rows, keys, set(baselines), tested, agreed, list({str(each): each for each in problems}.values()))

    def __repr__(self) -> str:
        from qmlcli.analysis.tables import tables_of

        return "\n\n".join("\n".join(table.lines()) for table in tables_of(self))

    @cached_property
    def metrics(self) -> list[str]:
        return [metric for metric in TITLES if any(metric in row.estimates for row in self.rows)]

    @cached_property
    def _in_use(self) -> set[Row]:
        return {contrast.baseline for contrast in self.contrasts.values()}

    def verdict(self, row: Row) -> str:
        if row in self.contrasts:
            return self.contrasts[row].verdict
        if len(self.rows) == 1:
            return ""
        if row in self._in_use or (row in self.baselines and row.control):
            return "baseline"
        if row.is_shuffled and "accuracy" in row.estimates:
            majority = fmean(run.scores["majority_accuracy"] for run in row.runs)
            return f"shuffled labels; the commonest class scores {majority:.3f}"
        if not row.runs[0].n_test:
            return "no test rows"
        return "not tested: nothing to pair on these rows"

    def sort(self, key: str) -> None:
        """By a metric, best first, or by a setting or a cost, lowest first. A leading minus turns that round."""
        key, reverse = key.lstrip("-").removesuffix(".kind"), key.startswith("-")
        costs = ("name", "circuits", "shots")
        known = [*self.metrics, *costs, *sorted({setting for row in self.rows for setting in row.settings})]
        if key not in known:
            raise InputError(f"--sort {key}: there is no such column. {suggestion(key, known)}")
        if key in TITLES:
            sign = 1 if (key in ERRORS) != reverse else -1
            self.rows.sort(key=lambda row: sign * row.estimates[key].mean if key in row.estimates else float("inf"))
        else:
            value = (lambda row: getattr(row, key)) if key in costs else (lambda row: row.settings.get(key))
            self.rows.sort(key=lambda row: sort_key(value(row)), reverse=reverse)

    def to_json(self) -> dict[str, Any]:
        """What `qml compare --json` prints."""
        changes = ("run", "row", "reference", "predicted")
        backends = [
            each._asdict()
            | {"row": each.row.number, "reference": each.reference.number}
            | {"changed": [dict(zip(changes, change, strict=True)) for change in each.changed]}
            for each in self.agreements
        ]
        rows = [*map(self._record, self.rows)]
        return {"rows": rows, "differing": self.keys, "backends": backends, "problems": [*map(str, self.problems)]}

    def _record(self, row: Row) -> dict[str, Any]:
        contrast = self.contrasts.get(row)
        return {
            "row": row.number,
            "name": row.name,
            "settings": row.settings,
            "runs": [{"id": each.run.id, "path": str(each.run.path)} for each in row.runs],
            "metrics": {metric: estimate._asdict() for metric, estimate in row.estimates.items()},
            "circuits": row.circuits,
            "shots": row.shots,
            "contrast": contrast and vars(contrast) | {"baseline": contrast.baseline.number},
            "verdict": self.verdict(row),
        }
