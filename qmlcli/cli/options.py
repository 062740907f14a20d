"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SpecFiles = Annotated[list[Path], typer.Argument(metavar="SPEC...", help="YAML specs.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
RunPaths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH]...", help="Runs, or folders that hold runs. By default, ./results."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in --set model.C=10. Repeatable."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON a run.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Keep only such runs, as in model=qsvc or 'encoding.reps>1'. Repeatable."),
]
Baseline = Annotated[
    str | None,
    typer.Option(
        metavar="ROW",
        help="What to test against: a row's number or name, a control, a run's folder, or KEY=VALUE. "
        "By default the rbf control, or else the first row on the same data.",
    ),
]

RESULTS = Path("results")
