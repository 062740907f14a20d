"""`qml report`."""

from pathlib import Path
from typing import Annotated

import typer

from qmlcli.cli.console import say, warn
from qmlcli.cli.live import showing_progress
from qmlcli.cli.options import Baseline, RunPaths, Where
from qmlcli.support.errors import InputError
from qmlcli.support.text import counted


def report(
    paths: RunPaths = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The page to write.")] = Path("report.html"),
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each figure here.")] = None,
    file_format: Annotated[
        str | None, typer.Option("--format", metavar="pdf|svg|png", help="Of those figures. By default, pdf.")
    ] = None,
    details: Annotated[int, typer.Option(min=0, metavar="N", help="How many rows to show in detail.")] = 6,
    baseline: Baseline = None,
    where: Where = None,
) -> None:
    """Write one self-contained HTML page with the scores, figures and diagnostics of a run or a study."""
    if file_format and not figures:
        raise InputError("--format is that of exported figures. Add --figures DIR to export them.")
    from qmlcli.analysis import report as analysis

    with showing_progress():
        written = analysis.report(
            *paths or (),
            out=out,
            figures=figures,
            figure_format=(file_format or "pdf").lower(),
            details=details,
            baseline=baseline,
            where=where or (),
        )
    for problem in written.problems:
        warn(problem)
    if figures:
        say(f"{counted(len(written.figures), 'figure')} in {figures}", stderr=True)
    say(str(written.path))
