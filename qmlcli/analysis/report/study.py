"""Figures that set a study's rows side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from qmlcli.analysis.comparison import Comparison
from qmlcli.analysis.report.canvas import COLOURS, GREY, Panel, colour, new_figure, plain
from qmlcli.analysis.rows import Row
from qmlcli.analysis.scores import TITLES
from qmlcli.analysis.settings import as_text, sort_key

_MOST_LINES, _MOST_DATASETS, _MOST_TICKS, _MOST_SERIES = 40, 4, 12, 16
_MARKERS = {None: "o", "separable": "s", "rbf": "D", "shuffled": "x"}
_CONTROL_COLOURS = {None: COLOURS[0], "separable": COLOURS[2], "rbf": COLOURS[1], "shuffled": GREY}


def study_panels(comparison: Comparison, swept: dict[str, list[str]]) -> Iterator[Panel]:
    for metric in ("accuracy", "r2", "nmi"):
        if len(rows := [row for row in comparison.rows if metric in row.estimates]) > 1:
            yield from _overview(rows, [*swept], metric)
            for key, followers in swept.items():
                remark = f" These change with it: {', '.join(followers)}." * bool(followers)
                yield from (
                    each._replace(reading=each.reading + remark) for each in _against(key, rows, [*swept], metric)
                )


def swept_keys(comparison: Comparison) -> dict[str, list[str]]:
    """The differing settings, each with those that follow from it, as a default follows from its model."""
    own = [row for row in comparison.rows if not row.control] or comparison.rows
    values = {key: [repr(row.settings.get(key)) for row in own] for key in comparison.keys}
    swept: dict[str, list[str]] = {}
    for key in sorted(values, key=lambda key: ("." in key or key == "tune", -len(set(values[key])))):
        leaders = [
            other for other in swept if len({*zip(values[other], values[key], strict=True)}) == len({*values[other]})
        ]
        if leaders and len(set(values[key])) > 1:
            swept[leaders[0]].append(key)
        elif len(set(values[key])) > 1:
            swept[key] = []
    return {key: swept[key] for key in comparison.keys if key in swept}


def _grouped(rows: Sequence[Row], by: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[by(row)].append(row)
    return groups


def label_of(row: Row, keys: Sequence[str]) -> str:
    """A row by its values for some keys, in few words."""
    if row.control == "rbf":
        keys = [*(key for key in keys if key not in ("model", "tune")), "tune"]

    def words(key: str, text: str) -> str:
        if key == "tune":
            return f"{text} candidates"
        last = key.rpartition(".")[2]
        is_clear = sum(other.endswith(f".{last}") for other in keys) == 1
        return text if key.isalpha() else f"{last if is_clear else '.'.join(key.split('.')[-2:])} {text}"

    values = (words(key, text) for key in keys if (text := as_text(row.settings.get(key))))
    return ", ".join(filter(None, [row.control, *values]))


def _score_name(rows: Sequence[Row], metric: str) -> str:
    return f"{'Test' if rows[0].runs[0].n_test else 'Training'} {TITLES[metric]}"


def _errors(rows: Sequence[Row], metric: str) -> tuple[Any, Any]:
    mean, low, high = np.array([row.estimates[metric] for row in rows], dtype=float).T
    return mean, np.nan_to_num([mean - low, high - mean]).clip(0)


def _overview(rows: Sequence[Row], swept: Sequence[str], metric: str) -> Iterator[Panel]:
    by_dataset = _grouped(rows, lambda row: as_text(row.settings.get("dataset")))
    if len(by_dataset) > _MOST_DATASETS:
        by_dataset, keys = {"": list(rows)}, swept
    else:
        keys = [key for key in swept if key != "dataset"]
    has_names = len({row.name for row in rows if not row.control}) > 1
    names_suffice = has_names and all(len({row.name for row in each}) == len(each) for each in by_dataset.values())

    def label(row: Row) -> str:
        return row.name if names_suffice else label_of(row, keys) or row.name

    lines = {text: place for place, text in enumerate(_grouped(rows, label))}
    if len(lines) > _MOST_LINES:
        return
    size = 2.4 + 2.3 * len(by_dataset), 1 + 0.26 * len(lines)
    figure, (all_axes,) = new_figure(*size, len(by_dataset), squeeze=False, sharex=True, sharey=True)
    for axes, (dataset, members) in zip(all_axes, by_dataset.items(), strict=True):
        for row in members:
            mean, errors = _errors([row], metric)
            look = {"marker": _MARKERS.get(row.control, "o"), "color": _CONTROL_COLOURS.get(row.control, GREY)}
            axes.errorbar(mean, lines[label(row)], xerr=errors, ms=4.5, lw=1.2, **look)
        axes.set(title=plain(dataset), xlabel=TITLES[metric])
        axes.grid(axis="x", color="#e4e7eb")
    all_axes[0].set_yticks(range(len(lines)), [*map(plain, lines)])
    all_axes[0].set_ylim(len(lines) - 0.4, -0.6)
    reading = "Means with 95% intervals. Intervals can overlap where a paired test finds a difference: see the table."
    yield Panel(metric, _score_name(rows, metric), reading, figure)


def _against(key: str, rows: Sequence[Row], swept: Sequence[str], metric: str) -> Iterator[Panel]:
    # A classical control has no encoding or back end, and is drawn as a level to reach.
    levels = [row for row in rows if row.control == "rbf" and key not in row.settings]
    placed = [row for row in rows if row.control != "rbf" or key in row.settings]
    placed.sort(key=lambda row: (key not in row.settings, sort_key(row.settings.get(key))))
    values: list[Any] = [*{repr(row.settings.get(key)): row.settings.get(key) for row in placed}.values()]
    if len(values) < 2:
        return
    others = [other for other in swept if other != key]
    series = _grouped(placed, lambda row: label_of(row, others))
    if len(series) + len(levels) > _MOST_SERIES:  # controls would only crowd it further
        series, levels = {label: each for label, each in series.items() if not each[0].control} or series, []
    has_legend = 1 < len(series) + len(levels) <= _MOST_SERIES

    figure, axes = new_figure(7.4 if has_legend else 4.8, 3.4)
    is_numeric = all(type(value) in (int, float) for value in values if value is not None)
    places, room = _lay_out_values(axes, key, values, is_numeric)
    shades: dict[str, str] = {}
    handles = {}
    for index, (label, members) in enumerate(series.items()):
        first, aside = members[0], room * ((index + 0.5) / len(series) - 0.5)
        family = label if first.control == "rbf" else repr([first.settings.get(other) for other in others])
        look: dict[str, Any] = {"color": shades.setdefault(family, colour(len(shades)))}
        look["marker"] = _MARKERS.get(first.control, "o")
        if len(series) > _MOST_SERIES:
            look |= {"color": COLOURS[0], "alpha": 0.4}
        line = ("--" if first.control else "-") if is_numeric else ""
        x = [places[repr(row.settings.get(key))] + aside for row in members]
        bars = axes.errorbar(x, *_errors(members, metric), ls=line, ms=4, lw=1.1, elinewidth=0.8, **look)
        handles[label or "the runs"] = bars
    for index, row in enumerate(levels, len(shades)):
        handles[label_of(row, others)] = axes.axhline(row.estimates[metric].mean, color=colour(index), ls=":")
    axes.set_ylabel(TITLES[metric])
    if has_legend:
        figure.legend(handles.values(), [*map(plain, handles)], loc="outside right upper")
    reading = "Means with 95% intervals. Choosing a value by its test score flatters that score: `tune` chooses fairly."
    reading += " Each line is one set of the other values; `--where` picks fewer." * (len(series) > _MOST_SERIES)
    yield Panel(f"{metric}-by-{key}", f"{_score_name(rows, metric)} against {key}", reading, figure)


def _lay_out_values(axes: Any, key: str, values: list[Any], is_numeric: bool) -> tuple[dict[str, float], float]:
    """Where each value lies on the x axis, and the room there for setting series side by side."""
    axes.set_xlabel(plain(key))
    if is_numeric and len(values) > _MOST_TICKS and None not in values:
        axes.set_xscale("log" if 0 < 100 * values[0] < values[-1] else "linear")
        return {repr(value): value for value in values}, 0.0
    step = 1 + len(values) // (2 * _MOST_TICKS)
    names = [plain(as_text(value) or ("exact" if key == "backend.shots" else "none"), 18) for value in values]
    tilt = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 45 else {}
    axes.set_xticks(range(len(values))[::step], names[::step], **tilt)
    axes.set_xlim(-0.5, len(values) - 0.5)
    return {repr(value): place for place, value in enumerate(values)}, 0.25 if is_numeric else 0.6
