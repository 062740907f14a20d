"""What a stored run offers to figures and diagnostics, and how much more they may simulate."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qmlcli.backends.cost import Demand
from qmlcli.backends.simulator import Simulator
from qmlcli.circuits.circuit import Circuit
from qmlcli.models.kernel_model import KernelModel
from qmlcli.runs.predict import Run
from qmlcli.runs.stored import FEATURES, KERNEL, MODEL, PREDICTIONS, Predictions
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.support.arrays import Array, random_stream
from qmlcli.support.errors import InputError

SAMPLE_ROWS = 400
_SECONDS = 2.0


class Side(NamedTuple):
    """The training rows or the test rows."""

    predictions: Predictions
    rows: Array | None  # as the model gets them; None if there were too many to store
    targets: Array | None  # class numbers as the model has them, or values
    sample: Array  # the places of up to SAMPLE_ROWS rows in random order, so that any first few are a sample too


class Evidence:
    """Nothing here reaches a device, or needs the run's data file."""

    def __init__(self, run: Run) -> None:
        self.run, self.task = run, run.metrics["task"]
        self.model: Any = run.model()
        with run.reading(MODEL):
            self.circuit: Circuit | None = self.model.circuit(self.model.n_features_in_)
            self.labels: list[str] = run.arrays(MODEL)["labels"].tolist()
        stored_rows = run.arrays(FEATURES)
        self.train, self.test = (self._side(name, stored_rows.get(name)) for name in ("train", "test"))

    def _side(self, name: str, rows: Array | None) -> Side:
        predictions, targets = self.run.predictions.side(test=name == "test"), None
        with self.run.reading(PREDICTIONS):
            if rows is not None and len(rows) != len(predictions.row):
                raise ValueError("it has lost or gained rows")
            if self.task == "regression":
                targets = predictions.label.astype(float)
            elif self.task == "classification":
                numbers = {label: number for number, label in enumerate(self.labels)}
                targets = np.array([numbers[label] for label in predictions.label.tolist()], dtype=int)
        sample = random_stream(self.run.settings["seed"], "report", name).permutation(len(predictions.row))
        return Side(predictions, rows, targets, sample[:SAMPLE_ROWS])

    @property
    def kernel_kind(self) -> str | None:
        return self.run.tuned_spec.kernel_kind

    @property
    def is_exact(self) -> bool:
        backend = self.run.spec.backend
        return backend.kind != "ibm" and not backend.shots and not backend.noise

    @cached_property
    def stored_kernels(self) -> dict[str, Array]:
        """Under `train` and `test`, and with `_raw` as measured: for the rows of the samples."""
        places = {"train": self.train.sample, "test": self.test.sample}
        with self.run.reading(KERNEL):
            matrices = self.run.arrays(KERNEL).items()
            return {name: each[np.ix_(places[name.split("_")[0]], self.train.sample)] for name, each in matrices}

    @cached_property
    def kernels(self) -> dict[str, Array]:
        """Those stored or, for a run too large to keep any, a noiseless one for the start of each sample."""
        if self.stored_kernels or not isinstance(self.model, KernelModel) or self.train.rows is None:
            return self.stored_kernels
        kernel = self.model.fitted_kernel()
        if not (count := self.affordable(lambda n: kernel.demands(n, n), SAMPLE_ROWS)):
            return {}
        train, test = (side.rows[side.sample[:count]] for side in (self.train, self.test))  # type: ignore[index]
        points = kernel.embed(train)
        matrices = {"train": kernel.compare(points, None)["kernel"]}
        return matrices | ({"test": kernel.compare(kernel.embed(test), points)["kernel"]} if len(test) else {})

    @staticmethod
    def affordable(demands: Callable[[int], list[Demand]], most: int, least: int = 20, shots: int | None = None) -> int:
        """The size, halved from `most`, whose demands take about two seconds or less; 0 if `least` takes more."""
        simulator = Simulator(SimulatorSpec(shots=shots), 0)
        while True:
            try:
                if simulator.seconds(demands(most)) <= _SECONDS:
                    return most
            except InputError:  # too wide for this machine
                pass
            if (most := most // 2) < least:
                return 0
