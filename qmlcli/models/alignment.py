"""Losses for training a kernel. Each gives its value and its derivative by the matrix."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from qmlcli.support.arrays import Array

# From (matrix, targets, C). Targets are class numbers, or standardised values for regression.
KernelLoss = Callable[[Array, Array, float], tuple[float, Array]]


def ideal_kernel(targets: Array) -> Array:
    """y yᵀ, with each label ±1 divided by its class's size; for more classes, the mean over pairs of them."""
    if targets.dtype.kind == "f":
        return np.outer(targets, targets)
    _, numbers, sizes = np.unique(targets, return_inverse=True, return_counts=True)
    n_classes = len(sizes)
    contrasts = (n_classes * np.eye(n_classes) - 1) / max(1, n_classes * (n_classes - 1) // 2)
    return (contrasts / np.outer(sizes, sizes))[np.ix_(numbers, numbers)]


def target_misalignment(matrix: Array, targets: Array, penalty: float = 1.0) -> tuple[float, Array]:
    """1 minus the cosine between the matrix and the ideal one."""
    ideal, norm = ideal_kernel(targets), np.linalg.norm(matrix)
    ideal /= np.linalg.norm(ideal) or 1.0  # a batch of one class has no ideal
    alignment = np.vdot(matrix, ideal) / norm
    return float(1 - alignment), (alignment * matrix / norm - ideal) / norm


def hilbert_schmidt_cost(matrix: Array, targets: Array, penalty: float = 1.0) -> tuple[float, Array]:
    """1 - tr((rho - sigma)²) / 2, for the mean states of two classes."""
    ideal = ideal_kernel(targets)
    return float(1 - np.vdot(matrix, ideal) / 2), -ideal / 2


def svm_dual_optimum(matrix: Array, targets: Array, penalty: float) -> tuple[float, Array]:
    """Summed over pairs of classes. At the optimum, the multipliers' own change adds nothing to the derivative."""
    from sklearn.svm import SVC

    loss, by_matrix = 0.0, np.zeros_like(matrix)
    for pair in combinations(np.unique(targets), 2):
        members = np.flatnonzero(np.isin(targets, pair))
        machine = SVC(kernel="precomputed", C=penalty, tol=1e-8).fit(matrix[np.ix_(members, members)], targets[members])
        support, signed = members[machine.support_], machine.dual_coef_[0]
        block = np.ix_(support, support)
        loss += np.abs(signed).sum() - signed @ matrix[block] @ signed / 2
        by_matrix[block] -= np.outer(signed, signed) / 2
    return float(loss), by_matrix


KERNEL_LOSSES: dict[str, KernelLoss] = {
    "target": target_misalignment,
    "hilbert_schmidt": hilbert_schmidt_cost,
    "svm": svm_dual_optimum,
}
