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

_CHANCE = {"majority_accuracy": "the commonest class scores {:.3f}", "baseline_rmse": "the mean has RMSE {:.4g}"}


def compare(
    *paths: str | PathLike[str],
    baseline: str | int | None = None,
    where: Iterable[str] = (),
    sort: str | None = None,
    each: bool = False,
    test: str | None = None,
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
    comparison = Comparison.of(chosen, None if baseline is None else str(baseline), each, problems, test)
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
        cls,
        runs: Iterable[StoredRun],
        baseline: str | None = None,
        each: bool = False,
        unreadable: Sequence[InputError] = (),
        test: str | None = None,
    ) -> Self:
        scored, problems = [], list(unreadable)
        for run in runs:
            try:
                scored.append(Scored.of(run))
            except DamagedRun as damage:
                problems.append(damage)
        if not scored:
            raise InputError("\n".join(map(str, problems)))
        rows, keys = group(scored, each)
        baselines = choose_baselines(rows, baseline)
        if test and not any(test in row.estimates for row in rows):
            raise InputError(f"--test: these runs have no '{test}'. {suggestion(test, rows[0].estimates)}")
        tested = contrasts(match_baselines(rows, baselines), test, problems)
        named = {row for row in baselines if baseline or row.control} | {each.baseline for each in tested.values()}
        agreed = list(agreements(rows, problems))
        return cls(rows, keys, named, tested, agreed, list({str(each): each for each in problems}.values()))

    def __repr__(self) -> str:
        from qmlcli.analysis.tables import tables_of

        return "\n\n".join("\n".join(table.lines()) for table in tables_of(self))

    @cached_property
    def metrics(self) -> list[str]:
        return [metric for metric in TITLES if any(metric in row.estimates for row in self.rows)]

    def verdict(self, row: Row) -> str:
        if contrast := self.contrasts.get(row):
            most = max(len(row.splits), len(contrast.baseline.splits))
            return contrast.verdict + f", on {contrast.splits} of {most} splits" * (contrast.splits < most)
        if not row.runs[0].n_test:
            return "no test rows" + ": scored on the training rows" * bool(row.estimates)
        if row in self.baselines:
            return "baseline" * (len(self.rows) > 1)
        for key, words in _CHANCE.items():
            if row.is_shuffled and all(key in run.scores for run in row.runs):
                return f"shuffled labels; {words.format(fmean(run.scores[key] for run in row.runs))}"
        return "not tested: nothing to pair on these rows" * (len(self.rows) > 1)

    def sort(self, key: str) -> None:
        """By a metric, best first, or by any other column, lowest first. A leading minus turns that round."""
        key, reverse = key.lstrip("-").removesuffix(".kind"), key.startswith("-")
        settings = sorted({setting for row in self.rows for setting in row.settings})
        if key not in (known := [*self.metrics, "name", "circuits", "shots", "difference", "p", *settings]):
            raise InputError(f"--sort {key}: there is no such column. {suggestion(key, known)}")

        def value(row: Row) -> Any:
            if key in TITLES:
                return row.estimates[key].mean * (1 if key in ERRORS else -1) if key in row.estimates else None
            if key in ("difference", "p"):
                return getattr(self.contrasts.get(row), key, None)
            return row.settings.get(key) if key in settings else getattr(row, key)

        self.rows.sort(key=lambda row: sort_key(value(row)), reverse=reverse)
        self.rows.sort(key=lambda row: value(row) is None)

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
