"""Whole processes, from start to exit."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import OURS, Workload

QML = [sys.executable, "-m", "qmlcli"]
IRIS_QSVC = {"dataset": "iris", "preprocess": {"scale": [0, 1]}, "encoding": "zz", "model": "qsvc"}
IRIS_VQC = IRIS_QSVC | {
    "encoding": {"kind": "zz", "reps": 1},
    "model": {
        "kind": "vqc",
        "ansatz": {"kind": "real_amplitudes", "reps": 3, "entanglement": "reverse_linear"},
        "optimizer": {"kind": "cobyla", "steps": 100},
    },
}


def output_of(command, expect=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode != expect:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    return done.stdout


def write_spec(spec, folder):
    path = Path(folder, "spec.yaml")
    path.write_text(json.dumps(spec))
    return path


def running(spec, *options, expect=0, **process_options):
    """`qml run` into an empty folder. The answer is each run's training and test accuracy."""

    def call():
        with tempfile.TemporaryDirectory() as folder:
            command = [*QML, "run", write_spec(spec, folder), "--json", *options]
            lines = sorted(output_of(command, expect, cwd=folder, **process_options).splitlines())
        return [[json.loads(line)["metrics"][side]["accuracy"] for side in ("train", "test")] for line in lines]

    return call


def _qiskit_ml(model):
    import qmlcli

    with tempfile.TemporaryDirectory() as folder:
        test_rows = qmlcli.run(IRIS_QSVC, folder).predictions.side(test=True).row
    command = [sys.executable, Path(__file__).with_name("qiskit_ml_iris.py"), model, *map(str, test_rows)]
    return lambda: [*map(float, output_of(command).split())]


def _printing(*command):
    return lambda: len(output_of(command))


_IMPORTS = {"bare imports": partial(_printing, sys.executable, "-c", "import typer, pydantic, rich, numpy")}

WORKLOADS = [
    Workload(
        "command: Iris QSVC",
        {OURS: partial(running, IRIS_QSVC), "Qiskit ML": partial(_qiskit_ml, "qsvc")},
        targets={"Qiskit ML": 1},
    ),
    Workload(
        "command: Iris VQC, 100 COBYLA evaluations",
        {OURS: partial(running, IRIS_VQC), "Qiskit ML": partial(_qiskit_ml, "vqc")},
        targets={"Qiskit ML": 15},
        tolerance=None,  # it has its own readout and its own random start
    ),
    *(
        Workload(f"command: {name}", {OURS: ours, **_IMPORTS}, targets={"bare imports": 0.5}, tolerance=None)
        for name, ours in {
            "--help": partial(_printing, *QML, "--help"),
            "a mistake in a spec": partial(running, IRIS_QSVC | {"encodng": "zz"}, expect=2),
        }.items()
    ),
]
