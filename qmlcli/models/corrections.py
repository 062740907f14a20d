"""Correcting an estimated kernel matrix (Hubregtsen et al., arXiv:2105.02276)."""

import math

import numpy as np

from qmlcli.support.arrays import Array
from qmlcli.support.errors import RunError


def repaired(matrix: Array, method: str) -> Array:
    """Positive semidefinite. `clip` gives the nearest such matrix."""
    if method == "none":
        return matrix
    if method == "shift":
        return matrix - min(0.0, np.linalg.eigvalsh(matrix)[0]) * np.eye(len(matrix))
    values, vectors = np.linalg.eigh(matrix)
    negative = vectors[:, values < 0] * np.sqrt(-values[values < 0])
    return matrix + negative @ negative.T


def survival_rate(diagonal: Array, n_qubits: int, shots: int | None) -> float:
    """1 - r in the model G = (1 - r) K + r / 2^n, from the measured self-overlaps."""
    floor, mean = 0.5**n_qubits, float(diagonal.mean())
    error = math.sqrt(max(mean * (1 - mean), 0) / (shots * len(diagonal))) if shots else 0.0
    if mean - floor <= max(4 * error, 1e-6):
        raise RunError(
            f"Depolarising mitigation cannot work: a row's measured overlap with itself is {mean:.3g}, and pure "
            f"noise would give {floor:.3g}. Use a shallower encoding or a quieter device, or remove the mitigation."
        )
    return (mean - floor) / (1 - floor)


def without_depolarising(measured: Array, survival: float, n_qubits: int) -> Array:
    return (measured - (1 - survival) * 0.5**n_qubits) / survival
