"""What `qml plan` reports: a run's cost, and whether its shots can resolve its kernel."""

import math
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from qmlcli.backends import Workspace, make_backend
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import Circuit
from qmlcli.models.catalogue import make_estimator
from qmlcli.models.training import initial_weights
from qmlcli.runs.plan import check_feasible
from qmlcli.runs.problem import Problem
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.support.arrays import Array, random_stream
from qmlcli.support.errors import InputError

_SAMPLE_ROWS = 64
_SIMULATED_BYTES = 10**9
# The spread counts as resolved when it is this many standard errors of an entry.
_CLEAR_RATIO = 3


def forecast(problem: Problem, workspace: Workspace) -> dict[str, Any]:
    spec = problem.spec
    backend = make_backend(spec.backend, spec.seed, workspace)
    cost = check_feasible(problem, backend)
    rows = problem.preprocessed(spec.preprocess, problem.split)[1]
    circuit = make_estimator(spec.model, spec.encoding, backend, spec.seed).circuit(rows.shape[1])
    report = {
        "train_rows": len(problem.split.train),
        "test_rows": len(problem.split.test),
        "qubits": circuit and circuit.n_qubits,
        "weights": circuit and circuit.n_weights,
        **asdict(replace(cost, memory=round(cost.memory))),
    }
    if circuit and spec.kernel_kind in ("fidelity", "nystroem") and spec.backend.shots:
        sample = rows[random_stream(spec.seed, "plan").permutation(len(rows))[:_SAMPLE_ROWS]]
        report["resolution"] = _sample_resolution(circuit, sample, spec.backend.shots, spec.seed)
    return report


def _sample_resolution(circuit: Circuit, rows: Array, shots: int, seed: int) -> dict[str, Any] | None:
    """From the noiseless kernel among some training rows; None if that cannot be simulated."""
    simulator = make_backend(SimulatorSpec.model_validate({"memory": _SIMULATED_BYTES}))
    try:
        circuit.check_rows(rows)
        simulator.estimate([Demand(circuit, len(rows))])
    except InputError:
        return None
    values = simulator.overlaps(circuit, initial_weights(circuit, seed), rows, None)[np.triu_indices(len(rows), 1)]
    return resolution(values, shots)


def resolution(values: Array, shots: int, has_shot_noise: bool = False) -> dict[str, Any]:
    """How the spread of a kernel's off-diagonal values compares with the error of one measured with some shots."""
    variance_a_shot = max(0.0, float(np.mean(values * (1 - values))))
    spread = math.sqrt(max(0.0, values.var() - has_shot_noise * variance_a_shot / max(1, shots - 1)))
    needed = max(1, math.ceil(_CLEAR_RATIO**2 * variance_a_shot / spread**2)) if spread**2 > 1e-300 else None
    return {
        "spread": spread,
        "shot_noise": math.sqrt(variance_a_shot / shots),
        "shots_needed": needed,
        "resolved": needed is not None and shots >= needed,
    }
