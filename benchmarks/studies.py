"""Tuning, worker processes and comparing many runs, each as a whole process."""

import atexit
import math
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.commands import IRIS_QSVC, QML, output_of, running, write_spec
from benchmarks.harness import OURS, Workload

# From github.com/XanaduAI/qml-benchmarks, in a folder beside the checkout.
_FILES = Path(__file__).parents[2] / "shared" / "data" / "qmlbench"
GRID_SEARCH = {
    "dataset": {
        "path": str(_FILES / "linearly_separable_10d_train.csv"),
        "test_path": str(_FILES / "linearly_separable_10d_test.csv"),
        "label": -1,
    },
    "preprocess": {"scale": [-math.pi / 2, math.pi / 2]},
    "encoding": "iqp",
    "model": "qsvc",
    "tune": {"encoding.reps": [1, 5, 10], "model.C": [0.1, 1, 10, 100]},
}
LONG_STUDY = {
    "dataset": "breast_cancer",
    "preprocess": {"pca": 8},
    "encoding": "zz",
    "model": "vqc",
    "evaluation": {"folds": 5, "repeats": 5},
    "sweep": {"model.ansatz.reps": [2, 3, 4], "encoding.bandwidth": [0.25, 0.5, 1]},
}


def _on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def _comparing(n_runs):
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    sweep = {"model.C": [1 + index for index in range(n_runs // 10)]}
    spec = write_spec(IRIS_QSVC | {"sweep": sweep, "evaluation": {"folds": 10}}, folder)
    output_of([*QML, "run", spec, "--json", "-j", "2"], cwd=folder)
    return lambda: len(output_of([*QML, "compare", "--baseline", "1"], cwd=folder))


WORKLOADS = [
    Workload(
        "study: the IQP grid search of qml-benchmarks, 60 fits on 10 qubits",
        {OURS: partial(running, GRID_SEARCH), "one Iris QSVC run": partial(running, IRIS_QSVC)},
        targets={"one Iris QSVC run": 1 / 3},
        tolerance=None,
    ),
    Workload(
        "study: 225 VQC runs with -j 2",
        {
            OURS: partial(running, LONG_STUDY, "-j", "2"),
            "one core": partial(running, LONG_STUDY, preexec_fn=_on_one_core),
        },
        targets={"one core": 1.7},
        fewest_calls=1,
    ),
    Workload(
        "study: comparing 5,000 runs against a baseline",
        {OURS: partial(_comparing, 5000), "1,000 runs": partial(_comparing, 1000)},
        targets={"1,000 runs": 1},
        tolerance=None,
        scaled={"1,000 runs": 5},
    ),
]
