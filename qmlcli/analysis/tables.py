"""A comparison as tables, and tables as text, Markdown, LaTeX and CSV. Users' text stays text in each."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from qmlcli.analysis.comparison import Comparison
from qmlcli.analysis.contrasts import Contrast
from qmlcli.analysis.rows import Row
from qmlcli.analysis.scores import ERRORS, TITLES
from qmlcli.analysis.settings import as_text
from qmlcli.analysis.statistics import Estimate
from qmlcli.support.text import aligned, csv_text, one_line

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|(?<=\w):(?=//)|(?<=www)\.|@")
_LISTED_CHANGES = 8

Column = tuple[str, Callable[[Any], str]]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str

    def lines(self) -> list[str]:
        return aligned([self.header, *self.rows])

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return f"| {' | '.join(_MARKDOWN.sub(_backslashed, one_line(cell)) for cell in cells)} |"

        lines = [line(self.header), "|---" * len(self.header) + "|", *map(line, self.rows)]
        return "\n".join([*lines, "", self.caption]).rstrip()

    def latex(self) -> str:
        """A tabular that needs the booktabs package."""
        header, *rows = (" & ".join(map(_latex, cells)) + r" \\" for cells in (self.header, *self.rows))
        start = [f"% {self.caption}", rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\toprule"]
        return "\n".join([*start, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def _backslashed(match: re.Match[str]) -> str:
    return f"\\{match[0]}"


@cache
def _latex(cell: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if re.fullmatch(r"[\w .,()+]*", cell, re.ASCII):
        return cell.replace("_", r"\_")
    return unicode_to_latex(one_line(cell), unknown_char_warning=False).replace("|", r"\textbar{}")


def tables_of(comparison: Comparison, metrics: Sequence[str] | None = None, cost: bool = True) -> list[Table]:
    """The scores and, if a spec ran on several back ends, how they agree."""
    tables = [_scores(comparison, comparison.metrics if metrics is None else metrics, cost)]
    return [*tables, _agreements(comparison)] if comparison.agreements else tables


def _table(columns: Sequence[Column], items: Sequence[Any], caption: str) -> Table:
    """Without the columns that stay empty."""
    filled = [(title, cells) for title, cell in columns if any(cells := [*map(cell, items)])]
    return Table([title for title, _ in filled], [*zip(*(cells for _, cells in filled), strict=True)], caption)


def _identity(comparison: Comparison) -> Iterator[Column]:
    yield from (("#", lambda row: str(row.number)), ("name", lambda row: row.name))
    for key in comparison.keys:
        yield key, lambda row, key=key: as_text(row.settings.get(key))  # type: ignore[misc]


def _scores(comparison: Comparison, metrics: Sequence[str], cost: bool) -> Table:
    def score(metric: str) -> Column:
        return TITLES[metric], lambda row: estimate_text(row.estimates.get(metric), metric)

    def of_contrast(text: Callable[[Any], str]) -> Callable[[Row], str]:
        return lambda row: text(comparison.contrasts[row]) if row in comparison.contrasts else ""

    tested = sorted({TITLES[contrast.metric] for contrast in comparison.contrasts.values()})
    columns = list(_identity(comparison))
    if any(len(row.runs) > 1 for row in comparison.rows):
        columns.append(("runs", lambda row: f"{len(row.runs):,}"))
    columns += map(score, metrics)
    if cost:
        columns += [
            ("circuits", lambda row: f"{row.circuits:,}" * bool(row.circuits)),
            ("shots", lambda row: f"{row.shots:,}" * bool(row.shots)),
        ]
    columns += [
        (f"{' or '.join(tested)} gap", of_contrast(_difference)),
        ("p", of_contrast(lambda each: f"{each.p_holm:.3f}" if each.p_holm >= 0.0005 else "<0.001")),
        ("verdict", comparison.verdict),
    ]
    is_held_out = any(row.runs[0].n_test for row in comparison.rows)
    caption = (
        "Test scores, with 95% intervals." if is_held_out else "No rows were held out."
    ) + " Costs are those of one run." * cost
    if tests := sorted({contrast.test for contrast in comparison.contrasts.values()}):
        count = len(comparison.contrasts)
        caption += f" p: {' or '.join(tests)}" + (
            f", with Holm's correction for {count:,} tests." if count > 1 else "."
        )
    return _table(columns, comparison.rows, caption)


def _agreements(comparison: Comparison) -> Table:
    def changed_rows(agreement: Any) -> str:
        rows = sorted({change[1] for change in agreement.changed})
        return ", ".join([*map(str, rows[:_LISTED_CHANGES]), *["..."] * (len(rows) > _LISTED_CHANGES)])

    columns: list[Column] = [
        ("#", lambda each: str(each.row.number)),
        ("name", lambda each: each.row.name),
        ("against", lambda each: f"#{each.reference.number}"),
        ("kernel error, RMS", lambda each: "" if each.kernel_rms is None else f"{each.kernel_rms:.2g}"),
        ("largest", lambda each: "" if each.kernel_max is None else f"{each.kernel_max:.2g}"),
        ("predictions changed", lambda each: f"{len(each.changed):,} of {each.test_rows:,}" * bool(each.test_rows)),
        ("in rows", changed_rows),
    ]
    return _table(columns, comparison.agreements, "The same spec on other back ends, against the most exact of them.")


def _difference(contrast: Contrast) -> str:
    return f"{contrast.difference:+{_digits(contrast.metric)}}"


def _digits(metric: str) -> str:
    return ".4g" if metric in ERRORS else ".3f"


def estimate_text(estimate: Estimate | None, metric: str) -> str:
    if estimate is None:
        return ""
    mean, digits = f"{estimate.mean:{_digits(metric)}}", ".3g" if metric in ERRORS else ".2f"
    return mean if estimate.low is None else f"{mean} ({estimate.low:{digits}}, {estimate.high:{digits}})"


def spreadsheet(comparison: Comparison, metrics: Sequence[str]) -> str:
    """One CSV table, with a number to a cell and nothing rounded."""
    agreements = {each.row: each for each in comparison.agreements}

    def record(row: Row) -> dict[str, Any]:
        cells: dict[str, Any] = {title: cell(row) for title, cell in _identity(comparison)} | {"runs": len(row.runs)}
        for metric in metrics:
            ends = row.estimates.get(metric, (None, None, None))
            cells |= zip((metric, f"{metric}_low", f"{metric}_high"), ends, strict=True)
        contrast, agreement = comparison.contrasts.get(row), agreements.get(row)
        cells |= {"circuits": row.circuits, "shots": row.shots, "baseline": contrast and contrast.baseline.number}
        cells |= {name: getattr(contrast, name, None) for name in ("metric", "difference", "test", "p", "p_holm")}
        cells["verdict"] = comparison.verdict(row)
        if agreements:
            cells |= {name: getattr(agreement, name, None) for name in ("kernel_rms", "kernel_max")}
            cells["predictions_changed"] = agreement and len(agreement.changed)
        return cells

    records = [*map(record, comparison.rows)]
    return csv_text([records[0], *(each.values() for each in records)])
