"""What `qml run` shows of finished runs."""

from collections.abc import Sequence

from qmlcli.analysis.summary import description, facts
from qmlcli.cli.compare import print_tables
from qmlcli.cli.console import print_fields, say, warn
from qmlcli.runs.stored import StoredRun
from qmlcli.support.text import counted


def print_run(run: StoredRun) -> None:
    say((run.name, "bold"), f": {description(run)}")
    print_fields([*facts(run), ("folder", str(run.path))])


def print_study(runs: Sequence[StoredRun]) -> None:
    from qmlcli.analysis.comparison import Comparison
    from qmlcli.analysis.scores import HEADLINES
    from qmlcli.analysis.tables import tables_of

    comparison = Comparison.of(runs)
    print_tables(tables_of(comparison, HEADLINES, cost=False))
    notes: dict[str, list[str]] = {}
    for row in (row for row in comparison.rows if not row.is_shuffled):
        for note in dict.fromkeys(note for each in row.runs for note in each.run.provenance["notes"]):
            notes.setdefault(note, []).append(f"#{row.number}")
    for note, numbers in notes.items():
        warn(note if len(numbers) == len(comparison.rows) else f"{', '.join(numbers)}: {note}")
    folder = runs[0].path.parent
    say(f"{counted(len(runs), 'run')} in {folder}. `qml compare` shows more, and `qml report` draws them.", stderr=True)
