"""What all estimators share: arguments that are a spec's keys, and a fitted state of plain arrays."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qmlcli.backends import Backend
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import Circuit
from qmlcli.models.arguments import Placement, backend_from, encoding_circuit, parse
from qmlcli.spec.base import Section
from qmlcli.spec.grids import changed
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

State = dict[str, Array]


class Outputs(NamedTuple):
    """All that a model says about some rows."""

    predicted: Array | None  # labels, values or clusters
    scores: Array | None = None  # a column a class, or a component
    matrices: Mapping[str, Array] = {}  # `kernel`, and `raw` where repair or mitigation changed it


class Configured(BaseEstimator):
    """An estimator whose arguments are the keys of `section`, plus `encoding`, `backend` and `seed`."""

    section: ClassVar[type[Section]]
    seed: int

    def set_params(self, **params: Any) -> Self:
        """`encoding__reps` sets a key within a section, as `encoding.reps` does in a spec."""
        nested = {key.replace("__", "."): value for key, value in params.items() if "__" in key}
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        sections = {name: getattr(self, name, None) for name in {key.partition(".")[0] for key in nested}}
        return super().set_params(**changed(sections, nested))

    def _settings(self) -> Any:
        return parse(
            self.section, {key: value for key, value in vars(self).items() if key in self.section.model_fields}
        )

    def _backend(self) -> Backend:
        return backend_from(getattr(self, "backend", "simulator"), self.seed)

    def _encoding(self, n_features: int) -> Circuit:
        encoding = parse(Placement, {"encoding": getattr(self, "encoding", None), "seed": self.seed}).encoding
        if encoding is None:
            raise InputError(f"{type(self).__name__} needs an encoding, such as encoding='zz'.")
        return encoding_circuit(encoding, n_features)

    def _new_rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64, order="C")

    def state(self) -> State:
        """What was learned. The names are those in a run's model.npz."""
        return {name[:-1]: np.asarray(value) for name, value in vars(self).items() if name.endswith("_")}

    def restore(self, state: Mapping[str, Any]) -> Self:
        for name, value in state.items():
            setattr(self, f"{name}_", value if np.ndim(value) else np.asarray(value).item())
        return self


class Model(Configured, ABC):
    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(*self._training_data(X, y), with_outputs=False)
        return self

    def fit_outputs(self, X: Any, y: Any = None) -> Outputs:
        """Fits, and gives the outputs on the training rows without measuring anything twice."""
        return self._fit(*self._training_data(X, y), with_outputs=True) or self.outputs(X)

    def remeasure(self, X: Any, y: Any = None) -> Outputs:
        """As `fit_outputs`, but keeps the trained weights: for scoring a fitted model on another back end."""
        return self.outputs(X)

    @abstractmethod
    def outputs(self, X: Any) -> Outputs: ...

    @abstractmethod
    def _fit(self, rows: Array, targets: Any, with_outputs: bool) -> Outputs | None: ...

    def circuit(self, n_features: int) -> Circuit | None:
        """None for a classical model."""
        return None

    def demands(self, n_features: int, n_classes: int, n_train: int, n_test: int) -> list[Demand]:
        """What `fit_outputs`, and then `outputs` on the test rows, ask of the back end."""
        return []

    def memory(self, n_features: int, n_train: int) -> float:
        """The bytes of the model's own large arrays, beside the back end's."""
        return 0.0

    def _training_data(self, X: Any, y: Any) -> tuple[Array, Any]:
        return validate_data(self, X, dtype=np.float64, order="C", ensure_min_samples=2), None


class Classifier(ClassifierMixin, Model):
    """Trains on class numbers: places in `classes_`."""

    def _training_data(self, X: Any, y: Any) -> tuple[Array, Any]:
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The training rows hold only one class, and a classifier needs two or more.")
        return rows, numbers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # An encoding scores well only on features scaled to suit it, and estimators do not rescale.
        tags.classifier_tags.poor_score = hasattr(self, "encoding")
        return tags

    def _class_weights(self, numbers: Array) -> Array:
        given = getattr(self._settings(), "class_weight", None) or {}
        # The key 0 also names the label 0.0, which is what np.loadtxt gives.
        is_float = self.classes_.dtype.kind == "f"
        names = [f"{label:.0f}" if is_float and str(label) not in given else str(label) for label in self.classes_]
        if given == "balanced":
            return len(numbers) / (len(names) * np.bincount(numbers))
        if unknown := given.keys() - set(names):
            raise InputError(f"class_weight names {sorted(unknown)}, but the classes are {names}.")
        return np.array([given.get(name, 1.0) for name in names])

    def _classified(self, scores: Array) -> Outputs:
        return Outputs(self.classes_[scores.argmax(axis=1)], scores)


class Regressor(RegressorMixin, Model):
    """Trains on standardised targets, so that no default depends on their unit."""

    def _training_data(self, X: Any, y: Any) -> tuple[Array, Any]:
        rows, values = validate_data(self, X, y, dtype=np.float64, order="C", y_numeric=True)
        self.target_mean_, self.target_scale_ = float(values.mean()), float(values.std()) or 1.0
        return rows, (values - self.target_mean_) / self.target_scale_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # as for a classifier
        return tags

    def _rescaled(self, standardised: Array) -> Outputs:
        return Outputs(standardised[:, 0] * self.target_scale_ + self.target_mean_)
