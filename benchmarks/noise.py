"""Noisy simulation against Qiskit Aer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.harness import FASTEST, OURS, Contender, Workload

N_ROWS, AER_PAIRS, SHOTS = 200, 1990, 1024
# The two quickest of Aer's settings for many small noisy circuits.
AER_SETTINGS: dict[str, dict[str, Any]] = {
    "Aer, a circuit a core": {"max_parallel_experiments": 0},
    "Aer, binding at run time": {"runtime_parameter_bind_enable": True},
}


def _ours(job: str, kind: str, shots: int | None) -> Callable[[], Any]:
    from benchmarks import noise_jobs

    return getattr(noise_jobs, job)(noise_jobs.our_backend(kind, shots))


def _aer(job: str, shots: int | None, settings: dict[str, Any]) -> Callable[[], Any]:
    from benchmarks import noise_jobs

    return getattr(noise_jobs, job)(noise_jobs.PlainAer(shots, settings))


def _aers(job: str, shots: int | None) -> dict[str, Contender]:
    return {name: partial(_aer, job, shots, settings) for name, settings in AER_SETTINGS.items()}


WORKLOADS = [
    Workload(
        f"noisy kernel, 5 qubits × {N_ROWS} rows",
        {OURS: partial(_ours, "whole_kernel", "simulator", None), **_aers("pair_by_pair", None)},
        targets={FASTEST: 200},
        tolerance=1e-7,
        scaled=dict.fromkeys(AER_SETTINGS, N_ROWS * (N_ROWS - 1) / 2 / AER_PAIRS),
    ),
    *(
        Workload(
            f"noisy VQC step, 4 qubits × 32 rows, {shots or 'no'} shots",
            {OURS: partial(_ours, "training_step", "simulator", shots), **_aers("training_step", shots)},
            targets={FASTEST: 20},
            tolerance=6 / shots**0.5 if shots else 1e-7,
        )
        for shots in (None, SHOTS)
    ),
    Workload(
        f"noisy circuits through our Aer back end, {AER_PAIRS} × {SHOTS} shots",
        {OURS: partial(_ours, "pair_by_pair", "aer", SHOTS), **_aers("pair_by_pair", SHOTS)},
        targets={FASTEST: 1 / 1.2},
        tolerance=3 / SHOTS**0.5,
    ),
]
