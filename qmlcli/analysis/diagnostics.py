"""Numbers that say why a model did as it did. docs/report.md defines them."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from qmlcli.analysis.evidence import Evidence
from qmlcli.backends.cost import Demand
from qmlcli.backends.simulator import Simulator
from qmlcli.circuits.circuit import Circuit
from qmlcli.models.base import Regressor
from qmlcli.models.training import INITIAL_SPREAD
from qmlcli.models.variational import VariationalModel
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.support.arrays import Array, digest, random_stream

RIDGE = 0.01
SHOTS = (4, 16, 64, 256, 1024, 4096, 16384)
SHOT_DRAWS = 3
GRADIENT_DRAWS = 30


def spectrum(matrix: Array) -> tuple[Array, float]:
    """The eigenvalues as shares of the trace, largest first, and the effective rank (the inverse of Σ share²)."""
    shares = np.linalg.eigvalsh(matrix)[::-1].clip(0)
    shares /= shares.sum() or 1.0
    return shares, float(1 / (shares @ shares)) if shares.any() else 0.0


def _scaled_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    values = values.clip(0)
    return values * len(values) / (values.sum() or 1.0), vectors


def geometric_difference(classical: Array, quantum: Array, ridge: float = RIDGE) -> float:
    """√‖√Kq √Kc (Kc + ridge)⁻² √Kc √Kq‖, with both kernels scaled to a trace of their size."""
    (c_values, c_vectors), (q_values, q_vectors) = _scaled_eigenpairs(classical), _scaled_eigenpairs(quantum)
    half = (np.sqrt(c_values) / (c_values + ridge))[:, None] * (c_vectors.T @ q_vectors) * np.sqrt(q_values)
    return math.sqrt(max(0.0, np.linalg.eigvalsh(half.T @ half)[-1]))


def model_complexity(matrix: Array, targets: Array, ridge: float = RIDGE) -> float:
    """yᵀ (K + ridge)⁻¹ y, for standardised values; for classes, its mean over each one (+1) against the rest (-1)."""
    if targets.dtype.kind == "f":
        signs = (targets[:, None] - targets.mean()) / (targets.std() or 1.0)
    else:
        signs = np.where(targets[:, None] == np.unique(targets), 1.0, -1.0)
    values, vectors = _scaled_eigenpairs(matrix)
    return float(np.mean((1 / (values + ridge)) @ (vectors.T @ signs) ** 2))


def default_rbf(rows: Array) -> Array:
    """What `model: svc` would use, untuned."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.preprocessing import StandardScaler

    return rbf_kernel(StandardScaler().fit_transform(rows))


class ShotCurve(NamedTuple):
    accuracies: Array  # `SHOTS` by draws
    exact: float
    n_train: int
    n_test: int


@dataclass(eq=False)
class _Remembering(Simulator):
    """Draws fresh shots from matrices that it simulates only once."""

    known: dict[str, Array] = field(default_factory=dict)

    def exact_overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None) -> Array:
        if (key := digest(rows, others)) not in self.known:
            self.known[key] = super().exact_overlaps(circuit, weights, rows, others)
        return self.known[key].copy()


def accuracy_against_shots(evidence: Evidence) -> ShotCurve | None:
    """With the trained weights on a noiseless simulator. A kernel machine is fitted anew to each estimated kernel."""
    model, (train, test), known = evidence.model, (evidence.train, evidence.test), {}
    if train.rows is None or test.rows is None or train.targets is None or test.targets is None:
        return None
    is_fidelity, count = evidence.kernel_kind == "fidelity", max(len(train.sample), len(test.sample))
    if is_fidelity and evidence.is_exact and len(stored := evidence.stored_kernels) == 2:
        rows, others = train.rows[train.sample], test.rows[test.sample]
        known = {digest(rows, None): stored["train"], digest(others, rows): stored["test"]}
    else:
        passes = 1 if is_fidelity else len(SHOTS) * SHOT_DRAWS
        count = evidence.affordable(lambda n: _scoring(evidence, n, passes), count, shots=SHOTS[0])
    fitted, scored = train.sample[:count], test.sample[:count]
    if len(np.unique(train.targets[fitted])) < len(evidence.labels):
        return None
    rows, targets, others, truth = train.rows[fitted], train.targets[fitted], test.rows[scored], test.targets[scored]

    def accuracy(shots: int | None, draw: int) -> float:
        backend = _Remembering(SimulatorSpec(shots=shots), draw, known=known)
        copy = clone(model).set_params(backend=backend).restore(model.state())
        if evidence.kernel_kind:
            copy.remeasure(rows, targets)
        return float(np.mean(copy.outputs(others).predicted == truth))

    accuracies = [[accuracy(shots, draw) for draw in range(SHOT_DRAWS)] for shots in SHOTS]
    return ShotCurve(np.array(accuracies), accuracy(None, 0), len(fitted), len(scored))


def _demands(evidence: Evidence, n_rows: int) -> list[Demand]:
    return evidence.model.demands(evidence.model.n_features_in_, len(evidence.labels), n_rows, n_rows)


def _scoring(evidence: Evidence, n_rows: int, passes: int) -> list[Demand]:
    return [replace(demand, calls=passes) for demand in _demands(evidence, n_rows) if not demand.training]


class GradientVariance(NamedTuple):
    at_start: float
    anywhere: float
    n_rows: int


def gradient_variance(evidence: Evidence) -> GradientVariance | None:
    """Of a trained model's loss, by a circuit weight: over random weights, averaged over the weights."""
    circuit, train = evidence.circuit, evidence.train
    if circuit is None or train.rows is None or train.targets is None:
        return None

    def demands(n_rows: int) -> list[Demand]:
        training = [demand for demand in _demands(evidence, n_rows) if demand.training]
        return [replace(training[-1], rows=n_rows, gradient=True, calls=2 * GRADIENT_DRAWS)]

    if not (count := evidence.affordable(demands, min(200, len(train.sample)), least=4)):
        return None
    objective, start = _objective(evidence.model, train.rows[train.sample[:count]], train.targets[train.sample[:count]])
    random, n = random_stream(evidence.run.spec.seed, "report", "gradients"), circuit.n_weights
    centre = np.nan_to_num(np.array(circuit.initial_weights, dtype=float))

    def variance(draws: Array) -> float:
        slopes = [objective(np.concatenate([weights, start[n:]]), None, True, 0)[1][:n] for weights in draws]
        return float(np.var(slopes, axis=0, ddof=1).mean())

    near = random.normal(centre, INITIAL_SPREAD, (GRADIENT_DRAWS, n))
    return GradientVariance(variance(near), variance(random.uniform(-np.pi, np.pi, (GRADIENT_DRAWS, n))), count)


def _objective(model: Any, rows: Array, targets: Array) -> tuple[Any, Array]:
    if is_regressor := isinstance(model, Regressor):
        targets = (targets - model.target_mean_) / model.target_scale_
    if not isinstance(model, VariationalModel):
        return model.alignment_objective(rows, targets)
    wanted = targets[:, None] if is_regressor else np.eye(len(model.classes_))[targets]
    return model.objective(rows, wanted, np.ones(len(rows)))
