"""`qml jobs`: the hardware jobs of a results folder."""

from __future__ import annotations

import json
import time
from typing import TYPE_CHECKING, Annotated

import typer

from qmlcli.cli.console import print_table, warn
from qmlcli.cli.options import RESULTS, Out
from qmlcli.support.errors import QmlError

if TYPE_CHECKING:
    from qmlcli.backends.ibm.journal import Entry

_COLUMNS = ("job", "state", "device", "submitted", "circuits", "shots")


def jobs(
    out: Out = RESULTS,
    cancel: Annotated[
        list[str] | None, typer.Option(metavar="JOB", help="Cancel this job, or `all` unfinished ones.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each job.")] = False,
) -> None:
    """List the jobs sent to IBM Quantum, or cancel some."""
    from qmlcli.backends.ibm.overview import Overview
    from qmlcli.runs.folder import SHARED

    overview = Overview(out / SHARED)
    if cancel:
        overview.cancel(cancel)
    else:
        try:
            overview.refresh()
        except QmlError as error:
            warn(f"These are the states last seen. {error}")
    rows = [_row(entry) for entry in overview.entries()]
    if as_json:
        for row in rows:
            print(json.dumps(row))
    elif rows:
        print_table([*_COLUMNS, "QPU time"], map(_cells, rows))
    else:
        warn(f"No hardware jobs were sent from {out}.")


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


def _cells(row: dict[str, object]) -> list[str]:
    seconds = f"{'' if row['billed'] else 'about '}{row['qpu_seconds']} s"
    return [*(str(row[name]) for name in _COLUMNS), seconds]
