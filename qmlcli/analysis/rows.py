"""The rows of a comparison: each is one experiment, over all its seeds and folds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from qmlcli.analysis.scores import TITLES, Scored, Splits, estimate
from qmlcli.analysis.settings import REPEATS, Settings, differing, readable, sort_key
from qmlcli.analysis.statistics import Estimate

_CONTROLS = (None, "separable", "rbf", "shuffled")


@dataclass(eq=False)
class Row:
    name: str
    stored_settings: Settings  # by dotted key, without those that number a repeat
    runs: list[Scored] = field(default_factory=list)
    number: int = 0

    @cached_property
    def settings(self) -> Settings:
        return readable(self.stored_settings)

    @cached_property
    def splits(self) -> Splits:
        splits = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: (run.seed, run.split[0])):
            splits[run.split].append(run)
        return dict(splits)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        present = (metric for metric in TITLES if any(metric in run.scores for run in self.runs))
        return {metric: found for metric in present if (found := estimate(self.splits, metric))}

    @property
    def control(self) -> str | None:
        return self.settings.get("control")

    @property
    def is_shuffled(self) -> bool:
        return self.runs[0].split[1] is not None

    @property
    def circuits(self) -> int:
        """Of one run, on average."""
        return round(fmean(run.circuits for run in self.runs))

    @property
    def shots(self) -> int:
        return self.circuits * self.stored_settings.get("backend.shots", 0)


def group(runs: Iterable[Scored], each: bool = False) -> tuple[list[Row], list[str]]:
    """Numbered rows, and the settings that tell them apart. With `each`, a row is one run."""
    by_key: dict[str, Row] = {}
    for scored in {(scored.run.name, scored.run.id): scored for scored in runs}.values():  # a copy counts once
        settings = {key: value for key, value in scored.run.settings.items() if each or key not in REPEATS}
        by_key.setdefault(repr((scored.run.name, settings)), Row(scored.run.name, settings)).runs.append(scored)
    rows = list(by_key.values())
    keys = differing([row.settings for row in rows], [row.name for row in rows])
    of_data = [key for key in keys if key.startswith("dataset") and key != "dataset.seed"]

    def place(row: Row) -> tuple[object, ...]:
        by_data, by_all = ([sort_key(row.settings.get(key)) for key in chosen] for chosen in (of_data, keys))
        return by_data, _CONTROLS.index(row.control) if row.control in _CONTROLS else 0, row.name, by_all

    rows.sort(key=place)
    for number, row in enumerate(rows, 1):
        row.number = number
    return rows, keys
