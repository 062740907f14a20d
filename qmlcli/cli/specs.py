"""`qml init` and `qml schema`, and reading the specs of a command line."""

from __future__ import annotations

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qmlcli.cli.console import say
from qmlcli.support.errors import InputError

if TYPE_CHECKING:
    from qmlcli.spec.experiment import Spec


def init(path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("spec.yaml")) -> None:
    """Write a commented starter spec."""
    if path.exists():
        raise InputError(f"{path} exists already, and was left alone. Give another name: qml init other.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((files("qmlcli.spec") / "starter.yaml").read_bytes())
    say(f"Wrote {path}. Run it with: ", (f"qml run {path}", "bold"), stderr=True)


def schema(markdown: Annotated[bool, typer.Option("--md", help="Print a reference to read instead.")] = False) -> None:
    """Print the JSON Schema of specs, for editors."""
    from qmlcli.spec.reference import reference
    from qmlcli.spec.schema import json_schema

    print(reference() if markdown else json.dumps(json_schema(), indent=2) + "\n", end="")


def read_specs(paths: Sequence[Path], settings: Sequence[str] | None) -> list[Spec]:
    """The mistakes in all of them are reported together, before anything runs."""
    from qmlcli.spec.document import Document
    from qmlcli.spec.study import expand

    specs, problems = [], []
    for path in paths:
        try:
            specs += expand(Document.read(path).with_settings(settings or ()))
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        raise InputError("\n".join(problems))
    return specs
