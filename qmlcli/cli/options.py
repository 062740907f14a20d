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

RESULTS = Path("results")
