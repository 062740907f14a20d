"""Support vector machines on any kernel, solved by scikit-learn."""

from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from qmlcli.models.base import Classifier, Outputs, Regressor
from qmlcli.models.kernel_model import KernelModel
from qmlcli.models.kernels import Kernel, Matrices, NystroemKernel
from qmlcli.spec import models as spec
from qmlcli.spec.base import Section
from qmlcli.support.arrays import Array
from qmlcli.support.interrupts import interruptibly
from qmlcli.support.memory import require_memory


def _solver_input(kernel: Kernel, points: Array) -> tuple[Array, dict[str, Any], Matrices]:
    if kernel.native is not None:
        return points, kernel.native, {}
    matrices = kernel.compare(points, None)
    return matrices["kernel"], {"kernel": "precomputed"}, matrices


class QSVC(Classifier, KernelModel):
    """A support vector classifier on a quantum kernel, one class against one. It does not rescale its input."""

    section: ClassVar[type[Section]] = spec.Qsvc

    def __init__(
        self,
        encoding: Any = "zz",
        *,
        C: float = 1.0,
        kernel: Any = "fidelity",
        align: Any = None,
        class_weight: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.C = C
        self.kernel = kernel
        self.align = align
        self.class_weight = class_weight
        self.backend = backend
        self.seed = seed

    def predict(self, X: Any) -> Array:
        return self._lean_outputs(X).predicted

    def decision_function(self, X: Any) -> Array:
        scores = self._lean_outputs(X).scores
        return scores[:, 1] if len(self.classes_) == 2 else scores

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        """A column of `coef_` each, whose values are positive for the pair's first class."""
        return list(combinations(range(len(self.classes_)), 2))

    def _solve(self, kernel: Kernel, points: Array, targets: Array) -> Matrices:
        from sklearn.svm import SVC

        n_classes = len(self.classes_)
        require_memory(
            8 * len(points) * n_classes * (n_classes - 1),
            None,
            f"An SVM for each pair of {n_classes:,} classes",
            "Check dataset.label, or keep fewer with dataset.classes.",
        )
        weights = dict(enumerate(self._class_weights(targets)))
        if isinstance(kernel, NystroemKernel):
            self._solve_primal(points, targets, weights)
            return {}
        inputs, arguments, matrices = _solver_input(kernel, points)
        machine = interruptibly(SVC(C=self._settings().C, class_weight=weights, **arguments).fit, inputs, targets)
        self.points_, self.support_, self.n_support_ = points, machine.support_, machine.n_support_
        sign = -1 if n_classes == 2 else 1  # scikit-learn flips the two-class case
        self.coef_, self.intercept_ = np.zeros((len(points), len(self._pairs))), sign * machine.intercept_
        of_class = np.split(np.arange(len(self.support_)), np.cumsum(self.n_support_))
        for column, (first, second) in enumerate(self._pairs):
            for own, row in ((of_class[first], second - 1), (of_class[second], first)):
                self.coef_[self.support_[own], column] = sign * machine.dual_coef_[row, own]
        return matrices

    def _solve_primal(self, points: Array, targets: Array, weights: dict[int, float]) -> None:
        """With the squared hinge loss, whose solver takes time linear in the rows."""
        from sklearn.svm import LinearSVC

        machines = []
        for first, second in self._pairs:
            members = np.isin(targets, (first, second))
            machine = LinearSVC(C=self._settings().C, dual=False, class_weight={1: weights[first], 0: weights[second]})
            machines.append(machine.fit(points[members], (targets[members] == first).astype(int)))
        self.coef_ = np.column_stack([machine.coef_[0] for machine in machines])
        self.intercept_ = np.array([machine.intercept_[0] for machine in machines])

    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs:
        if len(self.classes_) == 2:
            return self._classified(np.hstack([values, -values]))
        first, second = np.eye(len(self.classes_))[np.transpose(self._pairs)]
        votes, margins = (values > 0) @ first + (values <= 0) @ second, values @ (first - second)
        # As scikit-learn's decision function: the margins break ties between votes, and nothing else.
        return self._classified(votes + margins / (3 * (np.abs(margins) + 1)))


class QSVR(Regressor, KernelModel):
    """Support vector regression on a quantum kernel. It does not rescale its input."""

    section: ClassVar[type[Section]] = spec.Qsvr

    def __init__(
        self,
        encoding: Any = "zz",
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "fidelity",
        align: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.align = align
        self.backend = backend
        self.seed = seed

    def predict(self, X: Any) -> Array:
        return self._lean_outputs(X).predicted

    def _solve(self, kernel: Kernel, points: Array, targets: Array) -> Matrices:
        from sklearn.svm import SVR, LinearSVR

        margin = self._settings().model_dump(include={"C", "epsilon"})
        if isinstance(kernel, NystroemKernel):
            primal = LinearSVR(loss="squared_epsilon_insensitive", dual=False, **margin).fit(points, targets)
            self.coef_, self.intercept_ = primal.coef_[:, None], primal.intercept_
            return {}
        inputs, arguments, matrices = _solver_input(kernel, points)
        machine = interruptibly(SVR(**margin, **arguments).fit, inputs, targets)
        self.points_, self.support_, self.intercept_ = points, machine.support_, machine.intercept_
        self.coef_ = np.zeros((len(points), 1))
        self.coef_[self.support_, 0] = machine.dual_coef_[0]
        return matrices

    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs:
        return self._rescaled(values)


class ClassicalSVC(QSVC):
    section = spec.Svc


class ClassicalSVR(QSVR):
    section = spec.Svr
