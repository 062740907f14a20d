"""A kernel as an object of its own, and the training of its weights."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from qmlcli.backends import for_training
from qmlcli.backends.cost import Demand
from qmlcli.models.alignment import KERNEL_LOSSES
from qmlcli.models.base import Configured
from qmlcli.models.kernels import CIRCUIT_KERNELS, CircuitKernel, ClassicalKernel, Kernel
from qmlcli.models.optimizers import workload
from qmlcli.models.training import NO_GRADIENT, NumberedObjective, initial_weights, train
from qmlcli.spec.models import KernelModelSpec
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_LEARNED = ("weights", "gamma", "survival", "landmarks", "whitening")


class HasKernel(Configured):
    """An estimator with the arguments `kernel` and `align`. What its kernel learns becomes its own state."""

    def fitted_kernel(self) -> Kernel:
        kernel = self._new_kernel(self.n_features_in_)
        kernel.learned.update({name: getattr(self, f"{name}_") for name in _LEARNED if hasattr(self, f"{name}_")})
        return kernel

    def _new_kernel(self, n_features: int) -> Kernel:
        settings = self._settings()
        if not settings.is_quantum:
            return ClassicalKernel(settings.kernel)
        circuit = self._encoding(n_features)
        if settings.align and not circuit.n_weights:
            raise InputError(
                "model.align has nothing to train, as the encoding has no weights. "
                "Set encoding.trainable: [scales], or use the covariant encoding."
            )
        learned = {"weights": initial_weights(circuit, self.seed)}
        kind = CIRCUIT_KERNELS[settings.kernel.kind]
        return kind(settings.kernel, learned, circuit=circuit, backend=self._backend(), seed=self.seed)

    def _fit_kernel(self, rows: Array, targets: Array | None, keep_weights: bool = False) -> tuple[Kernel, Array]:
        """The fitted kernel, and the points of the training rows."""
        kernel = self.fitted_kernel() if keep_weights else self._new_kernel(rows.shape[1])
        if isinstance(kernel, CircuitKernel) and self._settings().align and not keep_weights:
            kernel.learned["weights"] = self._aligned_weights(kernel, rows, targets)
        points = kernel.learn(rows)
        self.restore(kernel.learned)
        return kernel, points

    def alignment_objective(self, rows: Array, targets: Array) -> tuple[NumberedObjective, Array]:
        """The function of the encoding's weights that training lowers, and its starting point."""
        kernel, settings = self._new_kernel(rows.shape[1]), self._settings()
        assert isinstance(kernel, CircuitKernel)
        kernel.circuit.check_rows(rows)
        kernel.backend = for_training(kernel.backend)
        matrix_at, loss_of = kernel.trainable(rows), KERNEL_LOSSES[settings.align.loss]

        def evaluate(point: Array, batch: Array | None, gradient: bool, draw: int) -> tuple[Any, Array]:
            if point.ndim == 2:
                return [evaluate(each, batch, False, draw)[0] for each in point], NO_GRADIENT
            matrix, pull_back = matrix_at(point, batch, gradient, draw)
            loss, by_matrix = loss_of(matrix, targets if batch is None else targets[batch], getattr(settings, "C", 1.0))
            return loss, pull_back(by_matrix) if gradient else NO_GRADIENT

        return evaluate, kernel.weights

    def _aligned_weights(self, kernel: CircuitKernel, rows: Array, targets: Array | None) -> Array:
        if targets is None:
            raise InputError("Training a kernel needs labels. Fit it with y before using it, or remove `align`.")
        settings, (objective, start) = self._settings(), self.alignment_objective(rows, targets)
        identity = (kernel.circuit.digest, rows, targets, settings)
        weights, self.history_, self.evaluations_ = train(
            objective, start, settings.align.optimizer, len(rows), for_training(kernel.backend), self.seed, identity
        )
        return weights

    def _kernel_demands(self, n_features: int, n_train: int, n_test: int) -> list[Demand]:
        kernel, align = self._new_kernel(n_features), self._settings().align
        demands = kernel.demands(n_train, n_test)
        if isinstance(kernel, CircuitKernel) and align:
            calls, points, n_rows, gradient = workload(align.optimizer, n_train)
            return kernel.training_demands(n_train, n_rows, gradient, calls * points) + demands
        return demands


class _KernelArguments(KernelModelSpec):
    kind: str = "kernel"


class QuantumKernel(HasKernel):
    """Called as `kernel(X, Y=None)`, so that it serves in `SVC(kernel=kernel)`. It does not rescale its input.

    Only a kernel with `align` must be fitted first. Any other, unfitted, takes Y (or X, without Y) as the
    training rows, which is where scikit-learn passes them.
    """

    section = _KernelArguments

    def __init__(
        self,
        encoding: Any = "zz",
        backend: Any = "simulator",
        *,
        kernel: Any = "fidelity",
        align: Any = None,
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.backend = backend
        self.kernel = kernel
        self.align = align
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` holds classes. It is used only by `align`."""
        if y is None:
            self._fit_kernel(validate_data(self, X, dtype=np.float64, order="C"), None)
        else:
            rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
            self._fit_kernel(rows, np.unique(labels, return_inverse=True)[1])
        return self

    def __call__(self, X: Any, Y: Any = None) -> Array:
        rows = check_array(X, dtype=np.float64, order="C")
        reference = rows if Y is None else check_array(Y, dtype=np.float64, order="C")
        if hasattr(self, "n_features_in_"):
            kernel = self.fitted_kernel()
            points = kernel.embed(reference)
        else:
            kernel, points = type(self)(**vars(self))._fit_kernel(reference, None)
        if Y is None or np.array_equal(rows, reference):
            return kernel.compare(points, None)["kernel"]
        return kernel.compare(kernel.embed(rows), points)["kernel"]
