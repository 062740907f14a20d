"""Runs' settings as a reader wants them: which of them differ, and which runs a condition picks."""

import json
import math
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from qmlcli.runs.stored import StoredRun
from qmlcli.support.errors import InputError, suggestion

Settings = dict[str, Any]

REPEATS = ("seed", "dataset.seed", "evaluation.fold")
_CONDITION = re.compile(r"\s*([\w.]+)\s*(!=|<=|>=|==?|<|>)\s*(.*?)\s*")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SECTIONS = ("dataset", "preprocess", "encoding", "model", "backend", "evaluation", "tune")


def readable(settings: Mapping[str, Any]) -> Settings:
    """A section stands for its kind, a file for its data set, and `tune` for its number of candidates."""
    shown = {key.removesuffix(".kind"): value for key, value in settings.items()}
    if path := shown.pop("dataset.path", None):
        shown["dataset"], _, shown["dataset.hash"] = path.rpartition(" ")
    if grid := {key.removeprefix("tune."): values for key, values in settings.items() if key.startswith("tune.")}:
        for tuned in (key.removesuffix(".kind") for key, values in grid.items() if len(values) > 1):
            shown = {key: value for key, value in shown.items() if not key.startswith(f"{tuned}.")} | {tuned: "tuned"}
        shown["tune"] = math.prod(map(len, grid.values()))
    return shown


def as_text(value: Any, digits: int = 12) -> str:
    if isinstance(value, list) and value:
        return f"[{', '.join(as_text(inner, 4) for inner in value)}]"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "" if value in (None, []) else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def sort_key(value: Any) -> tuple[int, float, str]:
    """Nothing, then numbers by size, then text."""
    if isinstance(value, int | float):
        return 1, value, ""
    return 0 if value is None else 2, 0, as_text(value)


def in_spec_order(keys: Sequence[str]) -> list[str]:
    places = {section: place for place, section in enumerate(_SECTIONS)}
    return sorted(keys, key=lambda key: (places.get(key.partition(".")[0], len(places)), key))


def differing(rows: Sequence[Settings], names: Sequence[str]) -> list[str]:
    """The keys worth a column. What follows from another kind of section, or from being a control, is left out."""
    keys = in_spec_order([*{key: None for row in rows for key in row if key != "control"}])
    own = [row for row in rows if "control" not in row] or rows
    shown = [key for key in keys if _differs(key, rows if key.startswith("dataset") else own)]

    labels: list[Any] = [
        (name, *(as_text(row.get(key)) for key in shown)) for name, row in zip(names, rows, strict=True)
    ]
    for key in sorted(keys, key=lambda key: key != "tune"):  # until no two rows look alike
        if (n_distinct := len(set(labels))) == len(rows):
            break
        finer = [(*label, repr(row.get(key))) for label, row in zip(labels, rows, strict=True)]
        if len(set(finer)) > n_distinct:
            labels, shown = finer, [*shown, key]
    return in_spec_order([*dict.fromkeys(shown)])


def _differs(key: str, rows: Sequence[Settings]) -> bool:
    section, is_grid = key.rpartition(".")[0], key.startswith("tune.")
    by_kind = defaultdict(set)
    for row in rows:
        kind = (row.get("model"), row.get("tune")) if is_grid else row.get(section)
        by_kind[repr(kind)].add(repr(row.get(key) or None))  # a rate of 0 is as good as none
    if any(len(values) > 1 for values in by_kind.values()):
        return True
    return section != "dataset" and not is_grid and len({repr(row[key]) for row in rows if key in row}) > 1


def condition(text: str, runs: Sequence[StoredRun], option: str) -> Callable[[StoredRun], bool]:
    """From text such as `model=qsvc,vqc`, `name!=*-rbf` or `encoding.reps>1`."""
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(f"{option} {text}: write a setting, one of = != < > <= >=, and a value, as in model=qsvc.")
    key, relation, wanted = match[1].removesuffix(".kind"), match[2], match[3]
    known = {"name", "id", "control", *(each.removesuffix(".kind") for run in runs for each in run.settings)}
    if key not in known and key != "tune":
        raise InputError(f"{option} {text}: no run has the setting '{key}'. {suggestion(key, sorted(known))}")
    if relation in _ORDERS and _number(wanted) is None:
        raise InputError(f"{option} {text}: {relation} needs a number.")
    choices = [wanted, *(each.strip() for each in wanted.split(","))]

    def holds(run: StoredRun) -> bool:
        value = (run.settings | readable(run.settings) | {"name": run.name, "id": run.id}).get(key)
        if relation in _ORDERS:
            return isinstance(value, int | float) and _ORDERS[relation](value, float(wanted))
        return any(_matches(value, choice, key == "dataset") for choice in choices) != (relation == "!=")

    return holds


def _matches(value: Any, choice: str, is_dataset: bool) -> bool:
    if type(value) in (int, float):
        return value == _number(choice) or choice == "*"
    if value is None:
        return choice in ("", "none", "null")
    text = as_text(value)
    return text == choice or fnmatchcase(text, choice) or (is_dataset and PurePath(text).stem == choice)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
