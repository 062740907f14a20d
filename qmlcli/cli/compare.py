"""`qml compare`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from qmlcli.cli.console import print_table, say, warn
from qmlcli.cli.options import Baseline, RunPaths, Where
from qmlcli.support.errors import InputError, suggestion

if TYPE_CHECKING:
    from qmlcli.analysis.tables import Table


def compare(
    paths: RunPaths = None,
    baseline: Baseline = None,
    where: Where = None,
    sort: Annotated[str | None, typer.Option(metavar="COLUMN", help="A metric (best first), or a setting.")] = None,
    metrics: Annotated[str | None, typer.Option(metavar="A,B", help="Show only these, as in accuracy,auc.")] = None,
    test: Annotated[
        str | None, typer.Option(metavar="METRIC", help="What to test across folds. By default, accuracy or RMSE.")
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="A row for each run, not for each group of them.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_markdown: Annotated[bool, typer.Option("--md", help="Print Markdown.")] = False,
    as_latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX, for the booktabs package.")] = False,
) -> None:
    """Show runs side by side: what differs, the scores, and whether a difference is more than chance."""
    if as_json + as_csv + as_markdown + as_latex > 1:
        raise InputError("Give only one of --json, --csv, --md and --latex.")
    from qmlcli.analysis import comparison as analysis
    from qmlcli.analysis.tables import spreadsheet, tables_of

    comparison = analysis.compare(*paths or (), baseline=baseline, where=where or (), sort=sort, each=each, test=test)
    shown = [name.strip().lower() for name in metrics.split(",")] if metrics else comparison.metrics
    if unknown := [name for name in shown if name not in comparison.metrics]:
        raise InputError(f"--metrics: these runs have no '{unknown[0]}'. {suggestion(unknown[0], comparison.metrics)}")
    for problem in comparison.problems:
        warn(problem)
    if as_json:
        print(json.dumps(comparison.to_json()))
    elif as_csv:
        print(spreadsheet(comparison, shown), end="")
    elif as_markdown or as_latex:
        print("\n\n".join(table.latex() if as_latex else table.markdown() for table in tables_of(comparison, shown)))
    else:
        print_tables(tables_of(comparison, shown))


def print_tables(tables: Sequence[Table]) -> None:
    for index, table in enumerate(tables):
        print(end="\n" * bool(index))
        print_table(table.header, table.rows)
        say((table.caption, "dim"))
