"""`qml run`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated

import typer

from qmlcli.cli.console import complain, say, warn
from qmlcli.cli.live import showing_progress
from qmlcli.cli.options import RESULTS, AsJson, Out, Settings, SpecFiles
from qmlcli.cli.specs import read_specs
from qmlcli.support import progress
from qmlcli.support.errors import InputError, RunError
from qmlcli.support.text import counted

if TYPE_CHECKING:
    from qmlcli.runs.outcome import Outcome


def run(
    specs: SpecFiles,
    settings: Settings = None,
    out: Out = RESULTS,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, metavar="N", help="Run in N processes.")] = 1,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Compute finished runs again. Counts are kept.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Submit hardware jobs and return.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run what is missing of some specs. The same command again resumes."""
    resolved = read_specs(specs, settings)
    from qmlcli.runs.api import folders_for, run_folders

    folders, outcomes = folders_for(resolved, out), {}
    options = {"jobs": jobs, "cluster": cluster, "detach": detach, "source": specs[0].parent}
    description = folders[0].spec.name if len(folders) == 1 else counted(len(folders), "run")
    with showing_progress(), progress.task(description, len(folders) if len(folders) > 1 else None) as advance:
        for outcome in run_folders(folders, force, **options):
            outcomes[outcome.folder.path] = outcome
            if as_json and (done := outcome.run):
                print(
                    json.dumps({"id": done.id, "name": done.name, "path": str(done.path), "metrics": done.metrics}),
                    flush=True,
                )
            advance(note=outcome.folder.spec.name if len(folders) > 1 else "")
    _conclude([outcomes[folder.path] for folder in folders], as_json)


def _conclude(outcomes: list[Outcome], as_json: bool) -> None:
    from qmlcli.cli.summary import print_run, print_study

    runs, is_study = [outcome.run for outcome in outcomes if outcome.run], len(outcomes) > 1
    if n_old := sum(outcome.was_finished for outcome in outcomes):
        which = f"{n_old:,} of {len(outcomes):,} runs were" if is_study else "This run was"
        warn(f"{which} already finished. --force computes {'it' if n_old == 1 else 'them'} again.")
    if as_json or not is_study:
        for note in dict.fromkeys(note for run in runs for note in run.provenance["notes"]):
            warn(note)
    if runs and not as_json:
        print_study(runs) if is_study else print_run(runs[0])
    if pending := {job for outcome in outcomes for job in outcome.pending_jobs}:
        queued = counted(len(pending), "job")
        say(f"{queued} queued. See `qml jobs`; this command without --detach collects the result.", stderr=True)
    _raise_failures(outcomes)


def _raise_failures(outcomes: list[Outcome]) -> None:
    failures = [(outcome.folder.path.name, outcome.error) for outcome in outcomes if outcome.error]
    if not failures:
        return
    if len(outcomes) == 1:
        raise failures[0][1]
    by_message: dict[str, list[str]] = {}
    for name, error in failures:
        by_message.setdefault(str(error), []).append(name)
    for message, (first, *others) in by_message.items():
        complain(f"{first}{f' and {len(others):,} more' if others else ''}: {message}")
    all_refused = all(isinstance(outcome.error, InputError) for outcome in outcomes)
    raise (InputError if all_refused else RunError)(f"{len(failures):,} of {len(outcomes):,} runs failed.")
