"""Choosing among candidates by cross-validation within the training rows. The test rows play no part."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from qmlcli.backends import Backend
from qmlcli.data import Split
from qmlcli.models.catalogue import make_estimator
from qmlcli.runs.problem import Problem
from qmlcli.runs.sharing import measurement_key
from qmlcli.spec.experiment import Spec
from qmlcli.spec.grids import combinations
from qmlcli.spec.study import with_changes
from qmlcli.support import progress
from qmlcli.support.arrays import Array
from qmlcli.support.checkpoints import Checkpoint


class Candidate(NamedTuple):
    changes: dict[str, Any]
    spec: Spec


class Tuning(NamedTuple):
    candidates: list[Candidate]
    scores: Array  # each candidate's mean over the folds

    @property
    def best(self) -> Candidate:
        """The first of those with the highest score."""
        return self.candidates[int(self.scores.round(9).argmax())]


def candidates_of(spec: Spec) -> list[Candidate]:
    return [Candidate(changes, with_changes(spec, changes)) for changes in combinations(spec.grid)]


def by_measurement(candidates: list[Candidate]) -> list[list[int]]:
    """The candidates' places, in groups that share a kernel."""
    groups = defaultdict(list)
    for place, candidate in enumerate(candidates):
        groups[measurement_key(candidate.spec)].append(place)
    return list(groups.values())


def tune(problem: Problem, backend: Backend) -> Tuning:
    candidates, splits = candidates_of(problem.spec), problem.tuning_splits()
    checkpoint = Checkpoint(backend.workspace.checkpoints, "tuning")
    scores = np.zeros(len(candidates))
    with progress.task("Tuning", len(candidates) * len(splits)) as advance:
        for group in by_measurement(candidates):
            for split in splits:
                if (entry := next(checkpoint.saved, None)) is None:
                    circuits_before = backend.usage.circuits
                    on_fold = _scores(problem, [candidates[place].spec for place in group], split, backend)
                    entry = np.array([backend.usage.circuits - circuits_before, *on_fold])
                    checkpoint.append(entry)
                else:
                    backend.usage.add(int(entry[0]), backend.spec.shots)
                scores[group] += entry[1:] / len(splits)
                advance(len(group))
    return Tuning(candidates, scores)


def _scores(problem: Problem, specs: list[Spec], split: Split, backend: Backend) -> list[float]:
    """Accuracy (balanced, if classes are weighted), or for regression the negative mean squared error."""
    _, train, test = problem.preprocessed(specs[0].preprocess, split)
    truth: Any = problem.targets(split.test)
    scores = []
    for spec in specs:
        model = make_estimator(problem.numbered(spec.model), spec.encoding, backend, spec.seed)
        with problem.naming_rows(split.train):
            model.fit(train, problem.targets(split.train))
        with problem.naming_rows(split.test):
            predicted = model.outputs(test).predicted
        if spec.model.task == "regression":
            scores.append(-np.mean((predicted - truth) ** 2))
        else:
            is_weighted = getattr(problem.spec.model, "class_weight", None) is not None
            scores.append(
                np.average(predicted == truth, weights=1 / np.bincount(truth)[truth] if is_weighted else None)
            )
    return scores
