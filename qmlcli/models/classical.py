"""Classical networks, trained by scikit-learn and kept as plain layers: weights, with the biases as a last row."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from qmlcli.models.base import Classifier, Outputs
from qmlcli.spec import models as spec
from qmlcli.support.arrays import Array, derived_seed


def logistic_layer(rows: Array, numbers: Array, importance: Array | None = None, penalty: float = 1.0) -> Array:
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=penalty, max_iter=10_000).fit(rows, numbers, importance)
    return _last_layer(fitted.coef_.T, fitted.intercept_)


def _last_layer(weights: Array, biases: Array) -> Array:
    """With a column for each class. For two, scikit-learn leaves out the first, which is 0."""
    layer = np.vstack([weights, biases])
    return np.hstack([np.zeros_like(layer), layer]) if layer.shape[1] == 1 else layer


class _Network(Classifier):
    last_layer_: Array
    n_hidden_ = 0

    def predict(self, X: Any) -> Any:
        return self.outputs(X).predicted

    def outputs(self, X: Any) -> Outputs:
        values = self._new_rows(X)
        for index in range(self.n_hidden_):
            layer = getattr(self, f"hidden_layer_{index}_")
            values = (values @ layer[:-1] + layer[-1]).clip(0)
        return self._classified(softmax(values @ self.last_layer_[:-1] + self.last_layer_[-1], axis=1))


class Logistic(_Network):
    section = spec.Logistic

    def __init__(self, C: float = 1.0, class_weight: Any = None) -> None:
        self.C = C
        self.class_weight = class_weight

    def _fit(self, rows: Array, targets: Array, with_outputs: bool) -> None:
        self.last_layer_ = logistic_layer(rows, targets, self._class_weights(targets)[targets], self._settings().C)


class Mlp(_Network):
    section = spec.Mlp

    def __init__(
        self, hidden: Any, alpha: float, learning_rate: float, epochs: int, class_weight: Any, seed: int
    ) -> None:
        self.hidden = hidden
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.class_weight = class_weight
        self.seed = seed

    def _fit(self, rows: Array, targets: Array, with_outputs: bool) -> None:
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            self.hidden,
            alpha=self.alpha,
            learning_rate_init=self.learning_rate,
            max_iter=self.epochs,
            random_state=derived_seed(self.seed, "weights"),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the loss history shows as much
            # scikit-learn turns Ctrl-C into this warning, and would hand back a half-trained network.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                network.fit(rows, targets, self._class_weights(targets)[targets])
            except UserWarning:
                raise KeyboardInterrupt from None
        *hidden, last = zip(network.coefs_, network.intercepts_, strict=True)
        self.restore({f"hidden_layer_{index}": np.vstack(layer) for index, layer in enumerate(hidden)})
        self.n_hidden_, self.last_layer_, self.history_ = (
            len(hidden),
            _last_layer(*last),
            np.array(network.loss_curve_),
        )
