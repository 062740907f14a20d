"""`qml predict` and `qml export`: using a finished run."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from qmlcli.cli.live import showing_progress
from qmlcli.cli.options import RunPath
from qmlcli.support.errors import InputError
from qmlcli.support.text import csv_text, terminal_safe

Target = Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Write here, not to standard output.")]


def predict(
    folder: RunPath,
    file: Annotated[Path, typer.Argument(help="New rows, with the training data's columns.")],
    out: Target = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A key of `backend`, or of the file's layout under `dataset`."),
    ] = None,
) -> None:
    """Apply a stored model to new rows, and print them as CSV."""
    from qmlcli.runs.labelling import as_text
    from qmlcli.runs.predict import Run
    from qmlcli.spec.data import FileLayout
    from qmlcli.spec.document import Document
    from qmlcli.spec.mistakes import validated

    run = Run.open(folder)
    backend = {"kind": run.simulated_backend.kind} | run.simulated_backend.model_dump(
        mode="json", exclude_defaults=True
    )
    given = Document({"backend": backend}).with_settings(settings or ()).data
    if unknown := given.keys() - {"backend", "dataset"}:
        raise InputError(
            f"--set {unknown.pop()}: a stored model is fixed. Only `backend` and `dataset` keys apply here."
        )
    _check_target(out, run.path)
    if out and out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out would overwrite the rows in {file}. Give another name.")
    layout = validated(FileLayout, given["dataset"]) if "dataset" in given else None
    with showing_progress():
        predicted, scores, names = run.apply(file, given["backend"], layout)
    columns = {"row": range(len(scores))} | ({} if predicted is None else {"predicted": as_text(predicted).tolist()})
    columns |= zip(names, (scores.round(10) + 0.0).T.tolist(), strict=True)
    _deliver(csv_text([columns, *zip(*columns.values(), strict=True)]).encode(), out)


def export(folder: RunPath, out: Target = None) -> None:
    """Write a run's circuit, with its trained weights, as OpenQASM 3 (or as QPY, to a .qpy file)."""
    from qmlcli.runs.export import exported
    from qmlcli.runs.predict import Run

    _check_target(out, folder)
    _deliver(exported(Run.open(folder), as_qpy=bool(out and out.suffix.lower() == ".qpy")), out)


def _check_target(out: Path | None, run: Path) -> None:
    if out is None:
        return
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name.")
    if out.suffix.lower() in (".xlsx", ".parquet"):
        raise InputError(f"{out.suffix} files are read but not written. Give --out a name that ends in .csv.")
    if out.exists() and out.resolve().is_relative_to(run.resolve()):
        raise InputError(f"--out would overwrite {out}, which belongs to the run. Give another name.")


def _deliver(content: bytes, out: Path | None) -> None:
    from qmlcli.support.files import write_atomically

    if out:
        write_atomically(out, content)
    else:
        sys.stdout.write(terminal_safe(content.decode()) if sys.stdout.isatty() else content.decode())
