"""`qml jobs`: the hardware jobs of a results folder."""

from __future__ import annotations

import json
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qmlcli.cli.console import print_table
from qmlcli.support.errors import QmlError, QmlWarning

if TYPE_CHECKING:
    from qmlcli.backends.ibm.journal import Entry


def jobs(
    out: Annotated[Path, typer.Option(help="The results folder.")] = Path("results"),
    cancel: Annotated[
        list[str] | None, typer.Option(metavar="JOB", help="Cancel this job, or `all` unfinished ones.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each job.")] = False,
) -> None:
    """List the jobs sent to IBM Quantum, or cancel some."""
    from qmlcli.backends.ibm.overview import Overview

    overview = Overview(out / ".shared")
    if cancel:
        overview.cancel(cancel)
    else:
        try:
            overview.refresh()
        except QmlError as error:
            warnings.warn(f"These are the states last seen. {error}", QmlWarning, stacklevel=1)
    rows = [_row(entry) for entry in overview.entries()]
    if as_json:
        for row in rows:
            print(json.dumps(row))
    elif rows:
        _print_table(rows)
    else:
        typer.echo(f"No hardware jobs were sent from {out}.", err=True)


def _row(entry: Entry) -> dict[str, object]:
    return {
        "job": entry.job_id or entry.tag,
        "state": entry.state,
        "device": entry.device,
        "submitted": time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.created)),
        "circuits": sum(piece.rows for piece in entry.pieces),
        "shots": entry.shots,
        "qpu_seconds": round(entry.seconds, 1),
        "billed": entry.charged is not None,
    }


def _print_table(rows: list[dict[str, object]]) -> None:
    names = [name for name in rows[0] if name != "billed"]
    shown = (row if row["billed"] else row | {"qpu_seconds": f"about {row['qpu_seconds']}"} for row in rows)
    print_table(names, [[str(row[name]) for name in names] for row in shown])
