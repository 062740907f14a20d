"""Large kernels, against the bare BLAS product of as many ready-made states, into memory that is ready too."""

from functools import partial

import numpy as np

from benchmarks.gates import uniform_rows
from benchmarks.harness import OURS, Workload


def _ours(n_qubits, n_rows, memory):
    from qmlcli import QuantumKernel

    kernel, rows = QuantumKernel("zz", {"memory": memory}), uniform_rows(n_rows, n_qubits)
    kernel(rows[:8])
    return lambda: kernel(rows)[0]


def _zherk(n_amplitudes, n_rows):
    from scipy.linalg.blas import zherk

    states = np.random.default_rng(0).random((n_rows, 2 * n_amplitudes)).view(complex).T
    products = np.ones((n_rows, n_rows), complex, order="F")
    return lambda: zherk(1.0, states, trans=2, c=products, overwrite_c=True)[0]


def _against_blas(n_qubits, n_rows, memory, share):
    return Workload(
        f"scale: ZZ kernel, {n_qubits} qubits × {n_rows:,} rows, within {memory}",
        {OURS: partial(_ours, n_qubits, n_rows, memory), "zherk": partial(_zherk, 2**n_qubits // share, n_rows)},
        targets={"zherk": 0.8},
        tolerance=None,
        scaled={"zherk": share} if share > 1 else {},
        fewest_calls=1,
    )


WORKLOADS = [
    _against_blas(10, 20_000, "5 GB", 1),
    _against_blas(12, 8000, "2 GB", 1),
    _against_blas(14, 4000, "2 GB", 1),
    _against_blas(22, 500, "12 GB", 16),
]
