"""What kernel models share: once fitted, each is a linear map of a row's kernel values."""

from abc import abstractmethod
from typing import Any

import numpy as np

from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import Circuit
from qmlcli.models.base import Model, Outputs
from qmlcli.models.kernels import CircuitKernel, Kernel, Matrices
from qmlcli.models.quantum_kernel import HasKernel
from qmlcli.spec.limits import KERNEL_FILE_ROWS
from qmlcli.support.arrays import Array

_CHUNK_ENTRIES = 2**25


class KernelModel(Model, HasKernel):
    """Its values are K(row, points_) @ coef_ + intercept_ or, without `points_`, point(row) @ coef_ + intercept_."""

    coef_: Array
    intercept_: Array

    def circuit(self, n_features: int) -> Circuit | None:
        return getattr(self._new_kernel(n_features), "circuit", None)

    def demands(self, n_features: int, n_classes: int, n_train: int, n_test: int) -> list[Demand]:
        return self._kernel_demands(n_features, n_train, n_test)

    def memory(self, n_features: int, n_train: int) -> float:
        return self._new_kernel(n_features).memory(n_train)

    def outputs(self, X: Any) -> Outputs:
        rows, kernel = self._new_rows(X), self.fitted_kernel()
        return self._outputs(kernel, kernel.embed(rows))

    def remeasure(self, X: Any, y: Any = None) -> Outputs:
        rows, targets = self._training_data(X, y)
        return self._fit_points(*self._fit_kernel(rows, targets, keep_weights=True), targets)

    def _fit(self, rows: Array, targets: Any, with_outputs: bool) -> Outputs | None:
        kernel, points = self._fit_kernel(rows, targets)
        if with_outputs:
            return self._fit_points(kernel, points, targets)
        self._solve(kernel, points, targets)
        return None

    def _fit_points(self, kernel: Kernel, points: Array, targets: Any) -> Outputs:
        matrices = self._solve(kernel, points, targets)
        is_small = len(points) <= KERNEL_FILE_ROWS
        if not matrices and not is_small:
            return self._outputs(kernel, points)
        matrices = matrices or kernel.compare(points, None)
        values = (matrices["kernel"] if hasattr(self, "points_") else points) @ self.coef_ + self.intercept_
        return self._interpreted(values, is_training=True)._replace(matrices=matrices if is_small else {})

    def _outputs(self, kernel: Kernel, points: Array, lean: bool = False) -> Outputs:
        """`lean` skips the training points whose coefficients are all 0, and so gives no matrices."""
        if not hasattr(self, "points_"):
            return self._interpreted(points @ self.coef_ + self.intercept_)
        lean = lean or (len(self.points_) > KERNEL_FILE_ROWS and kernel.native is not None)
        used = self.coef_.any(axis=1) if lean and self.coef_.any() else slice(None)
        others, coef = self.points_[used], self.coef_[used]
        # Measured matrices stay whole, since their shots and their jobs go by the request.
        in_one_piece = isinstance(kernel, CircuitKernel) and kernel.native is None and not kernel.backend.is_exact
        step = len(points) if in_one_piece else max(1, _CHUNK_ENTRIES // len(others))
        values = []
        for start in range(0, len(points), step):
            matrices = kernel.compare(points[start : start + step], others)
            values.append(matrices["kernel"] @ coef + self.intercept_)
        is_whole = not lean and len(values) == 1 and len(others) <= KERNEL_FILE_ROWS
        return self._interpreted(np.vstack(values))._replace(matrices=matrices if is_whole else {})

    def _lean_outputs(self, X: Any) -> Any:
        rows, kernel = self._new_rows(X), self.fitted_kernel()
        return self._outputs(kernel, kernel.embed(rows), lean=True)

    @abstractmethod
    def _solve(self, kernel: Kernel, points: Array, targets: Any) -> Matrices:
        """Sets `coef_`, `intercept_` and perhaps `points_`. Returns the training matrices, if it needed them."""

    @abstractmethod
    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs: ...
