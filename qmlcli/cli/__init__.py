"""The `qml` command. It parses, calls and renders; heavy libraries load only where they are needed."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from qmlcli import __version__
from qmlcli.cli import compare, jobs, plan, predict, report, run, specs, verify
from qmlcli.cli.console import complain, reporting
from qmlcli.support.errors import explained

INTERRUPTED = 130

app = typer.Typer(
    help="Quantum machine learning experiments from a short YAML spec. Start with `qml init`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    specs.init,
    run.run,
    plan.plan,
    compare.compare,
    report.report,
    verify.verify,
    predict.predict,
    predict.export,
    jobs.jobs,
    specs.schema,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qmlcli {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def invoke(arguments: Sequence[str]) -> int:
    """Runs a command line. This is the one place where exceptions become exit codes."""
    try:
        with reporting():
            app(list(arguments), prog_name="qml")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:  # Typer's answer to Ctrl-C
            complain("Interrupted. Finished work is kept, and the same command resumes.", label="")
        return int(stop.code or 0)
    except Exception as error:
        failure = explained(error)
        complain(failure)
        return failure.exit_code
    return 0


def main() -> None:
    # Importing scikit-learn and Numba makes half a million objects, none of them garbage: the first collection waits.
    gc.set_threshold(700_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000, 20, 20))
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    code = invoke(sys.argv[1:])
    gc.freeze()  # or the interpreter walks them all once more as it exits
    sys.exit(code)
