"""Looks for slow paths: every model × encoding × back end, and every command, at one size and at ten times that."""

import tempfile
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import qmlcli
from benchmarks.commands import QML, output_of, write_spec

STEPS = {"optimizer": {"kind": "adam", "steps": 5}}
MODELS = {
    "qsvc": "qsvc",
    "qsvr": "qsvr",
    "projected": {"kind": "qsvc", "kernel": "projected"},
    "nystroem": {"kind": "qsvc", "kernel": {"kind": "nystroem", "landmarks": 7}},
    "aligned": {"kind": "qsvc", "align": {"optimizer": {"kind": "spsa", "steps": 2}}},
    "spectral": "spectral",
    "kpca": "kpca",
    "vqc": {"kind": "vqc", "ansatz": {"kind": "real_amplitudes", "reps": 1}, **STEPS},
    "qnn": {"kind": "qnn", "ansatz": {"reps": 1}, **STEPS},
    "vqr": {"kind": "vqr", "ansatz": {"reps": 1}, **STEPS},
    "reuploading": {"kind": "reuploading", "layers": 2, **STEPS},
}
ENCODINGS = {
    **{kind: {"kind": kind} for kind in ("basis", "amplitude", "angle", "z", "zz", "iqp", "ising", "covariant")},
    "pauli": {"kind": "pauli", "paulis": ["Y", "XY"]},
}
# Each with its usual number of rows.
BACKENDS = {
    "exact": ({}, 301),
    "shots": ({"shots": 1000}, 101),
    "noise": ({"shots": 1000, "noise": "fake_manila"}, 31),
    "aer": ({"kind": "aer", "shots": 100}, 9),
}


def _dataset(folder, n_rows, n_features, n_classes):
    """Without classes, the label is a quantity."""
    rows = np.random.default_rng(n_rows).normal(size=(n_rows, n_features))
    signal = rows.sum(axis=1)
    labels = signal.argsort().argsort() * n_classes // n_rows if n_classes else signal
    path, header = Path(folder, "rows.csv"), ",".join([*(f"f{index}" for index in range(n_features)), "y"])
    np.savetxt(path, np.column_stack([rows, labels]), "%.8g", ",", header=header, comments="")
    return {"path": str(path), "label": "y"}


def _seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _run_seconds(model, encoding, backend, n_rows):
    n_classes = {"qsvr": 0, "vqr": 0, "qnn": 2}.get(model, 3)
    with tempfile.TemporaryDirectory() as folder:
        spec = {
            "dataset": _dataset(folder, n_rows, 6 if encoding == "covariant" else 5, n_classes),
            "preprocess": {"binarize": "median"} if encoding == "basis" else {},
            "encoding": ENCODINGS[encoding] | ({"trainable": ["layer"]} if model == "aligned" else {}),
            "model": MODELS[model],
            "backend": BACKENDS[backend][0],
        }
        return _seconds(partial(qmlcli.run, spec, folder))


def _encodings(model):
    """Re-uploading is its own encoding, and amplitudes have no angles to train."""
    return (
        ["z"] if model == "reuploading" else [each for each in ENCODINGS if (model, each) != ("aligned", "amplitude")]
    )


def _survey_models(words):
    for backend, model in product(BACKENDS, MODELS):
        if all(word in f"{backend} {model}" for word in words):
            n_rows, times = BACKENDS[backend][1], {}
            for encoding in _encodings(model):
                small, large = (_run_seconds(model, encoding, backend, size) for size in (n_rows, 10 * n_rows))
                times[encoding] = large, small
            slowest = max(times, key=times.get)
            large, small = times[slowest]
            print(
                f"{backend:<6}{model:<12}{n_rows:>4} rows {small:7.3f} s, ×10 {large:7.3f} s  ({slowest})", flush=True
            )


def _command_seconds(model, n_rows):
    with tempfile.TemporaryDirectory() as folder:
        dataset = _dataset(folder, n_rows, 7, 5)
        spec = write_spec({"dataset": dataset, "encoding": "zz", "model": model}, folder)
        qml = partial(output_of, cwd=folder)
        times = {name: _seconds(partial(qml, [*QML, name, spec])) for name in ("plan", "run")}
        times |= {name: _seconds(partial(qml, [*QML, name])) for name in ("verify", "compare", "report")}
        (run,) = Path(folder, "results").glob("spec-*")
        times["predict"] = _seconds(partial(qml, [*QML, "predict", run, dataset["path"]]))
        calls = {
            "Run.predict": lambda: qmlcli.load(run).predict(dataset["path"]),
            "qmlcli.compare": partial(qmlcli.compare, run),
            "qmlcli.report": partial(qmlcli.report, run, out=Path(folder, "report.html")),
        }
        return times | {name: min(_seconds(call), _seconds(call)) for name, call in calls.items()}


def _survey_commands():
    for model in ("qsvc", "vqc"):
        small, large = _command_seconds(model, 701), _command_seconds(model, 7010)
        for name in small:
            print(f"{model:<6}{name:<16}701 rows {small[name]:7.3f} s, ×10 {large[name]:7.3f} s", flush=True)


def main(
    words: Annotated[list[str] | None, typer.Argument(help="Only this back end or model, or `commands`.")] = None,
) -> None:
    """Of each model's encodings, the slowest is shown."""
    warnings.simplefilter("ignore")
    _run_seconds("qsvc", "zz", "noise", 9)  # imports and compiles
    _survey_models(words or ())
    if not words or "commands" in words:
        _survey_commands()


if __name__ == "__main__":
    typer.run(main)
