"""Small hardware specs, and the `qml` command pointed at one results folder."""

import json

import yaml

from tests.ibm.loopback import QUICK

DATA = {"kind": "adhoc", "features": 2, "train_per_class": 4, "test_per_class": 2, "gap": 0.3}
BACKEND = QUICK | {"shots": 64}
# Two jobs for the training matrix, then two for the test matrix.
KERNEL = {"dataset": DATA, "encoding": "zz", "model": "qsvc", "backend": BACKEND | {"max_job_circuits": 16}}
TRAINING = KERNEL | {
    "model": {
        "kind": "vqc",
        "ansatz": {"kind": "real_amplitudes", "reps": 1},
        "optimizer": {"kind": "spsa", "steps": 7},
    },
    "backend": BACKEND,
}


class Project:
    def __init__(self, qml, folder):
        self.qml, self.folder, self.out = qml, folder, folder / "results"

    def arguments(self, command, spec):
        (path := self.folder / "spec.yaml").write_text(yaml.safe_dump(spec))
        return [command, str(path), "--out", str(self.out)]

    def run(self, spec, *options):
        return self._lines(*self.arguments("run", spec), *options)

    def plan(self, spec):
        return self._lines(*self.arguments("plan", spec))

    def jobs(self, *options):
        return self._lines("jobs", "--out", self.out, *options)

    def fail(self, spec, *options, expect=3):
        return self.qml(*self.arguments("run", spec), *options, expect=expect).err

    def answer(self):
        [metrics] = self.out.glob("*/metrics.json")
        return metrics.read_text(), metrics.with_name("predictions.csv").read_text()

    def _lines(self, *arguments):
        return [json.loads(line) for line in self.qml(*arguments, "--json").out.splitlines()]
