"""`qml verify`."""

from pathlib import Path
from typing import Annotated

import typer

from qmlcli.cli.console import say
from qmlcli.cli.live import showing_progress
from qmlcli.cli.options import RESULTS, RunPaths
from qmlcli.support import progress
from qmlcli.support.errors import InputError
from qmlcli.support.text import counted

CHECK_FAILED = 1


def verify(
    paths: RunPaths = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the data files are, if they have moved.")
    ] = None,
) -> None:
    """Recompute stored runs, and name the first stage that differs."""
    from qmlcli.runs.predict import Run
    from qmlcli.runs.sharing import Shared
    from qmlcli.runs.stored import DamagedRun, run_folders
    from qmlcli.runs.verify import Verdict, Verifier

    paths = paths or [RESULTS]
    if not (folders := run_folders(paths)):
        raise InputError(f"There is no run in {', '.join(map(str, paths))}, so nothing was verified.")
    shared, n_failed = Shared(), 0
    with showing_progress(), progress.task("Verifying", len(folders)) as advance:
        for folder in folders:
            try:
                stage, detail, changed_versions = Verifier(Run.open(folder), shared, data).verdict()
            except DamagedRun as damage:
                stage, detail, changed_versions = Verdict("files", str(damage), {})
            if stage is None:
                say(("ok      ", "green"), str(folder), f" ({detail})" if detail else "")
            else:
                n_failed += 1
                say(("differs ", "bold red"), f"{folder} at the stage ", (stage, "bold"), f": {detail}")
            for name, (then, now) in changed_versions.items():
                say(f"        {name} was {then}, and is now {now}")
            advance()
    say(f"{len(folders) - n_failed:,} of {counted(len(folders), 'run')} verified.", stderr=True)
    if n_failed:
        raise typer.Exit(CHECK_FAILED)
