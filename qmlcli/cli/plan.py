"""`qml plan`."""

import json
from collections.abc import Iterator
from typing import Any

from qmlcli.cli.console import print_fields, print_table, say, warn
from qmlcli.cli.options import RESULTS, AsJson, Out, Settings, SpecFiles
from qmlcli.cli.specs import read_specs
from qmlcli.support.memory import format_bytes
from qmlcli.support.text import counted


def plan(specs: SpecFiles, settings: Settings = None, out: Out = RESULTS, as_json: AsJson = False) -> None:
    """Say what some specs would cost. It works offline, and runs nothing."""
    resolved = read_specs(specs, settings)
    from qmlcli.backends import Workspace
    from qmlcli.runs.api import folders_for
    from qmlcli.runs.folder import SHARED
    from qmlcli.runs.forecast import forecast
    from qmlcli.runs.plan import joint_cost
    from qmlcli.runs.problem import Datasets, Problem

    folders, datasets, workspace = (folders_for(resolved, out), Datasets(), Workspace(shared_folder=out / SHARED))
    reports: list[dict[str, Any]] = [
        {"id": each.id, "name": each.spec.name, "finished": bool(each.finished())}
        | forecast(Problem.of(each.spec, datasets), workspace)
        for each in folders
    ]
    if as_json:
        print("\n".join(map(json.dumps, reports)))
    elif len(reports) == 1:
        say((reports[0]["name"], "bold"), " (already finished)" if reports[0]["finished"] else "")
        print_fields(_fields(reports[0]))
    else:
        rows = [{"run": each.path.name, **dict(_fields(report))} for each, report in zip(folders, reports, strict=True)]
        columns = [name for name in _COLUMNS if any(name in row for row in rows)]
        print_table(columns, [[row.get(name, "") for name in columns] for row in rows])
        total, _ = joint_cost((Problem.of(each.spec, datasets) for each in folders), workspace)
        say(f"{counted(len(reports), 'run')} with shared kernels counted once:")
        print_fields(_cost_fields(vars(total)))

    for note in dict.fromkeys(note for report in reports for note in report["notes"]):
        warn(note)
    if on_hardware := [each.spec for each in folders if each.spec.backend.kind == "ibm"]:
        seconds = joint_cost((Problem.of(spec, datasets) for spec in on_hardware), workspace)[0].qpu_seconds
        if seconds > (budget := min(getattr(spec.backend, "max_qpu_seconds", 0) for spec in on_hardware)):
            warn(f"{seconds:,.0f} QPU seconds are above the budget of {budget:g}, so `qml run` would submit nothing.")


_COLUMNS = ("run", "qubits", "depth", "circuits", "shots", "jobs", "QPU time", "memory", "method", "device")


def _cost_fields(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from ((name, f"{report[name]:,}") for name in ("circuits", "shots", "jobs") if report[name])
    if report["qpu_seconds"]:
        yield "QPU time", f"{report['qpu_seconds']:,.0f} s"


def _fields(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "rows", f"{report['train_rows']:,} train, {report['test_rows']:,} test"
    for name in ("qubits", "weights", "method", "device", "depth", "two_qubit_gates"):
        if report[name]:
            yield name.replace("two_qubit_", "two-qubit "), str(report[name])
    yield from _cost_fields(report)
    yield "memory", format_bytes(report["memory"])
    if found := report.get("resolution"):
        verdict = "stands clear of" if found["resolved"] else "is lost in"
        needed = f"{found['shots_needed']:,} shots are needed" if found["shots_needed"] else "no number of shots helps"
        yield (
            "kernel",
            f"its spread of {found['spread']:.2g} {verdict} shot noise of {found['shot_noise']:.2g}; {needed}",
        )
