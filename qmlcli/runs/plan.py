"""What runs would cost, found without running them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from qmlcli.backends import Backend, Workspace, for_training, make_backend
from qmlcli.backends.cost import Cost, Demand
from qmlcli.data import Split
from qmlcli.models.base import Model
from qmlcli.models.catalogue import make_estimator
from qmlcli.models.variational import VariationalModel
from qmlcli.runs.problem import Problem
from qmlcli.runs.sharing import measurement_key, pooled_rows
from qmlcli.runs.tuning import by_measurement, candidates_of
from qmlcli.spec.experiment import Spec
from qmlcli.spec.identity import fingerprint
from qmlcli.support.memory import BASELINE_BYTES, require_memory


@dataclass(frozen=True)
class Needs:
    """A run's demands, by a key that is equal wherever runs share the measurement."""

    demands: dict[tuple[object, ...], Demand]
    model_memory: float

    def on_backend(self, spec: Spec) -> dict[tuple[object, ...], Demand]:
        moves_training = spec.backend.train_on == "simulator"
        return {key: each for key, each in self.demands.items() if not (moves_training and each.training)}


def needs_of(problem: Problem, backend: Backend) -> Needs:
    """With tuning, the final fit is taken to be the costliest candidate's."""
    spec = problem.spec
    specs = [spec]
    if spec.grid:
        candidates = candidates_of(spec)
        specs = [candidates[group[0]].spec for group in by_measurement(candidates)]
    tunes_here = bool(spec.grid) and spec.backend.train_on == "backend"
    tuning_splits = problem.tuning_splits() if spec.grid else []
    demands: dict[tuple[object, ...], Demand] = {}
    final_fits, memory = [], 0.0
    for candidate in specs:
        model = make_estimator(problem.numbered(candidate.model), candidate.encoding, backend, spec.seed)
        n_features = problem.preprocessed(candidate.preprocess, problem.split)[1].shape[1]
        memory = max(memory, model.memory(n_features, len(problem.split.train)))
        final_fits.append(_fit_demands(problem, candidate, model, n_features, None, tunes_here))
        for fold in tuning_splits:
            for key, demand in _fit_demands(problem, candidate, model, n_features, fold, True).items():
                demands[("tuning", *key) if not tunes_here else key] = replace(demand, training=True)
    return Needs(demands | max(final_fits, key=lambda fit: _circuits(fit.values())), memory)


def _circuits(demands: Iterable[Demand]) -> int:
    return sum(demand.circuits for demand in demands)


def _fit_demands(
    problem: Problem, spec: Spec, model: Model, n_features: int, fold: Split | None, shares_with_tuning: bool
) -> dict[tuple[object, ...], Demand]:
    train, test = fold or problem.split
    demands = model.demands(n_features, len(problem.classes), len(train), len(test))
    if fold and isinstance(model, VariationalModel):
        del demands[-2]  # tuning does not score a variational model's training rows
    fit = measurement_key(spec), fold and fold.test.tobytes()
    shared: dict[tuple[object, ...], Demand] = {}
    if (pool := pooled_rows(problem, shares_with_tuning)) is not None:
        # The pool's matrix replaces the training matrix, and the test matrix too if it covers the test rows.
        covers_test = fold is not None or spec.evaluation.folds is not None
        shared[measurement_key(spec, across_folds=True), "pool"] = Demand(demands[0].circuit, len(pool))
        demands = [each for each in demands if each.others == 1 or (each.others and not covers_test)]
    return shared | {(*fit, place): each for place, each in enumerate(demands)}


def check_feasible(problem: Problem, backend: Backend) -> Cost:
    """The run's cost, with the memory of the whole process. Refuses a run that cannot fit."""
    needs = needs_of(problem, backend)
    own = needs.on_backend(problem.spec)
    cost = backend.estimate(list(own.values()))
    if moved := [demand for key, demand in needs.demands.items() if key not in own]:
        cost = replace(cost, memory=max(cost.memory, for_training(backend).estimate(moved).memory))
    memory = cost.memory + needs.model_memory + 3 * problem.dataset.features.nbytes
    if needs.model_memory:
        job = f"A kernel of {len(problem.split.train):,} training rows"
        require_memory(
            needs.model_memory, backend.memory_limit, job, "Use fewer rows (dataset.subsample), or kernel: nystroem."
        )
    return replace(cost, memory=memory + BASELINE_BYTES)


def joint_cost(problems: Iterable[Problem], workspace: Workspace) -> tuple[Cost, bool]:
    """What the runs cost together, with shared measurements counted once, and whether any trains there."""
    by_backend: dict[str, tuple[Backend, dict[tuple[object, ...], Demand]]] = {}
    for problem in problems:
        spec = problem.spec
        fresh = make_backend(spec.backend, spec.seed, workspace)
        backend, demands = by_backend.setdefault(fingerprint(spec.backend), (fresh, {}))
        demands |= needs_of(problem, backend).on_backend(spec)
    costs = [backend.estimate(list(demands.values())) for backend, demands in by_backend.values()]
    totals: Any = {
        name: sum(getattr(cost, name) for cost in costs) for name in ("circuits", "shots", "jobs", "qpu_seconds")
    }
    return Cost(**totals), any(each.training for _, demands in by_backend.values() for each in demands.values())
