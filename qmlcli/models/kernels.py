"""The kernels. Each embeds rows as points, and compares points."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qmlcli.backends import Backend
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit
from qmlcli.circuits.terms import Term, Terms
from qmlcli.models.corrections import repaired, survival_rate, without_depolarising
from qmlcli.spec.kernels import Linear
from qmlcli.support.arrays import Array, random_stream
from qmlcli.support.memory import require_memory

Matrices = dict[str, Array]
# From (weights, batch, gradient, draw) to the matrix among the batch's rows, and its pullback.
Trainable = Callable[[Array, Array | None, bool, int], tuple[Array, Any]]


@dataclass(eq=False)
class Kernel(ABC):
    spec: Any
    learned: dict[str, Any] = field(default_factory=dict)  # from the training rows alone

    def learn(self, rows: Array) -> Array:
        """Learns what it must from the training rows, and gives their points."""
        return self.embed(rows)

    def embed(self, rows: Array) -> Array:
        return rows

    @abstractmethod
    def compare(self, points: Array, others: Array | None) -> Matrices:
        """`kernel`, and `raw` if the measured values were corrected."""

    @property
    def native(self) -> dict[str, Any] | None:
        """Arguments under which scikit-learn's SVM computes this kernel from the points, and needs no matrix."""
        return None

    def demands(self, n_train: int, n_test: int) -> list[Demand]:
        return []

    def memory(self, n_train: int) -> float:
        return 0.0


class ClassicalKernel(Kernel):
    def learn(self, rows: Array) -> Array:
        points = self.embed(rows)
        self.learned["gamma"] = self._gamma(points)
        return points

    def _gamma(self, points: Array) -> float:
        gamma = getattr(self.spec, "gamma", 1.0)
        if gamma == "scale":
            gamma = 1 / (points.shape[1] * points.var()) if points.var() > 1e-20 else 1.0
        return float(gamma * getattr(self.spec, "bandwidth", 1.0) ** 2)

    def compare(self, points: Array, others: Array | None) -> Matrices:
        from sklearn.metrics.pairwise import pairwise_kernels

        require_memory(
            8 * len(points) * len(points if others is None else others),
            None,
            f"A kernel matrix of {len(points):,} rows",
            "Use fewer rows (dataset.subsample), or an SVM, which needs no whole matrix.",
        )
        arguments = dict(self.native)
        return {"kernel": pairwise_kernels(points, others, arguments.pop("kernel"), filter_params=True, **arguments)}

    @property
    def native(self) -> dict[str, Any]:
        shape = self.spec.model_dump(include={"degree", "coef0"})
        name = self.spec.kind if self.spec.kind in ("linear", "poly") else "rbf"
        return {"kernel": name, "gamma": self.learned["gamma"], **shape}


@dataclass(eq=False, kw_only=True)
class CircuitKernel(Kernel):
    circuit: Circuit
    backend: Backend
    seed: int

    @property
    def weights(self) -> Array:
        return self.learned.get("weights", NO_WEIGHTS)

    def trainable(self, rows: Array) -> Trainable:
        def evaluate(weights: Array, batch: Array | None, gradient: bool, draw: int) -> tuple[Array, Any]:
            chosen = rows if batch is None else rows[batch]
            if gradient:
                return self.backend.overlaps_with_gradient(self.circuit, weights, chosen, draw)
            return self.backend.overlaps(self.circuit, weights, chosen, None, draw), None

        return evaluate

    def training_demands(self, n_train: int, n_rows: int, gradient: bool, calls: int) -> list[Demand]:
        return [Demand(self.circuit, n_rows, gradient=gradient, calls=calls, training=True)]


class FidelityKernel(CircuitKernel):
    def learn(self, rows: Array) -> Array:
        self.circuit.check_rows(rows)
        if self._mitigates:
            diagonal = self.backend.self_overlaps(self.circuit, self.weights, rows)
            self.learned["survival"] = survival_rate(diagonal, self.circuit.n_qubits, self.backend.spec.shots)
        return rows

    def embed(self, rows: Array) -> Array:
        self.circuit.check_rows(rows)
        return rows

    def compare(self, points: Array, others: Array | None) -> Matrices:
        matrix = raw = self.backend.overlaps(self.circuit, self.weights, points, others)
        if self.backend.is_exact:
            return {"kernel": matrix}
        if self._mitigates:
            matrix = without_depolarising(raw, self.learned.get("survival", 1.0), self.circuit.n_qubits)
            if others is None:
                np.fill_diagonal(matrix, 1)
        if others is None:
            matrix = repaired(matrix, getattr(self.spec, "repair", "none"))
        return {"kernel": matrix} if matrix is raw else {"kernel": matrix, "raw": raw}

    def demands(self, n_train: int, n_test: int) -> list[Demand]:
        diagonal = [Demand(self.circuit, n_train, others=1)] * self._mitigates
        test = [Demand(self.circuit, n_test, others=n_train)] * bool(n_test)
        return [*diagonal, Demand(self.circuit, n_train), *test]

    def memory(self, n_train: int) -> float:
        return 0.0 if self.backend.is_exact else 4 * 8.0 * n_train**2  # the eigendecomposition

    @property
    def _mitigates(self) -> bool:
        return "depolarising" in self.backend.spec.mitigation


class NystroemKernel(CircuitKernel):
    """Points are K(row, landmarks) K(landmarks, landmarks)^(-1/2), so that their dot products approximate K."""

    @property
    def _fidelity(self) -> FidelityKernel:
        return FidelityKernel(self.spec, self.learned, circuit=self.circuit, backend=self.backend, seed=self.seed)

    def learn(self, rows: Array) -> Array:
        self.circuit.check_rows(rows)
        chosen = np.sort(random_stream(self.seed, "landmarks").permutation(len(rows))[: self.spec.landmarks])
        landmarks = self.learned["landmarks"] = self._fidelity.learn(rows[chosen])
        values, vectors = np.linalg.eigh(self._fidelity.compare(landmarks, None)["kernel"])
        # Noise moves eigenvalues both ways, so those no larger than the most negative one are noise too.
        kept = values > max(1e-8 * values[-1], -values[0])
        self.learned["whitening"] = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        return self.embed(rows)

    def embed(self, rows: Array) -> Array:
        overlaps = self._fidelity.compare(self._fidelity.embed(rows), self.learned["landmarks"])["kernel"]
        return overlaps @ self.learned["whitening"]

    def compare(self, points: Array, others: Array | None) -> Matrices:
        return ClassicalKernel(Linear(), {"gamma": 1.0}).compare(points, others)

    @property
    def native(self) -> dict[str, Any]:
        return {"kernel": "linear"}

    def demands(self, n_train: int, n_test: int) -> list[Demand]:
        n_landmarks = min(n_train, self.spec.landmarks)
        against = (Demand(self.circuit, n_rows, others=n_landmarks) for n_rows in (n_train, n_test) if n_rows)
        return [*self._fidelity.demands(n_landmarks, 0), *against]

    def memory(self, n_train: int) -> float:
        return 3 * 8.0 * n_train * min(n_train, self.spec.landmarks)  # the points, and the solver's copy


class ProjectedKernel(ClassicalKernel, CircuitKernel):
    """A Gaussian kernel on each qubit's <X>, <Y> and <Z>."""

    @property
    def _terms(self) -> Terms:
        return tuple(Term(axis, (qubit,)) for axis in "XYZ" for qubit in range(self.circuit.n_qubits))

    def embed(self, rows: Array) -> Array:
        self.circuit.check_rows(rows)
        return np.ascontiguousarray(self.backend.expectations(self.circuit, rows, self._terms)(self.weights)[0])

    def trainable(self, rows: Array) -> Trainable:
        self.learn(rows)  # gamma stays as it is at the starting weights
        expectations = self.backend.expectations(self.circuit, rows, self._terms)

        def evaluate(weights: Array, batch: Array | None, gradient: bool, draw: int) -> tuple[Array, Any]:
            points, by_weights = expectations(weights, batch=batch, gradient=gradient, draw=draw)
            matrix = self.compare(points, None)["kernel"]

            def pull_back(by_matrix: Array) -> Array:
                pulls = 2 * self.learned["gamma"] * (by_matrix + by_matrix.T) * matrix
                return by_weights(pulls @ points - pulls.sum(axis=1, keepdims=True) * points)

            return matrix, pull_back

        return evaluate

    def demands(self, n_train: int, n_test: int) -> list[Demand]:
        return [Demand(self.circuit, n_rows, self._terms) for n_rows in (n_train, n_test) if n_rows]

    def training_demands(self, n_train: int, n_rows: int, gradient: bool, calls: int) -> list[Demand]:
        steps = Demand(self.circuit, n_rows, self._terms, gradient=gradient, calls=calls, training=True)
        return [Demand(self.circuit, n_train, self._terms, training=True), steps]


CIRCUIT_KERNELS: dict[str, type[CircuitKernel]] = {
    "fidelity": FidelityKernel,
    "nystroem": NystroemKernel,
    "projected": ProjectedKernel,
}
