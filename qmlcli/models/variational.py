"""Models that train a circuit's weights through a readout."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from qmlcli.backends import for_training
from qmlcli.backends.cost import Demand
from qmlcli.circuits.ansatze import build_ansatz, build_reuploading
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.structure import light_cone
from qmlcli.models import readouts
from qmlcli.models.base import Classifier, Model, Outputs, Regressor
from qmlcli.models.optimizers import workload
from qmlcli.models.readouts import LOSSES, Readout
from qmlcli.models.training import NO_GRADIENT, initial_weights, train
from qmlcli.spec import models as spec
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError


class VariationalModel(Model):
    def circuit(self, n_features: int) -> Circuit:
        encoding = self._encoding(n_features)
        return encoding.then(build_ansatz(self._settings().ansatz, encoding.n_qubits, n_features))

    def predict(self, X: Any) -> Any:
        return self.outputs(X).predicted

    def outputs(self, X: Any) -> Outputs:
        rows = self._new_rows(X)
        circuit = self.circuit(rows.shape[1])
        circuit.check_rows(rows)
        readout = self._readout(circuit.n_qubits, len(getattr(self, "classes_", ())))
        values, _ = self._backend().expectations(circuit, rows, readout.terms)(self.weights_)
        return self._interpreted(readout(values, self.readout_weights_)[0])

    def demands(self, n_features: int, n_classes: int, n_train: int, n_test: int) -> list[Demand]:
        circuit, readout = self._trainable(n_features, n_classes)
        calls, points, rows, gradient = workload(self._settings().optimizer, n_train)
        training = Demand(circuit, points * rows, readout.terms, gradient=gradient, calls=calls, training=True)
        return [training, *(Demand(circuit, n_rows, readout.terms) for n_rows in (n_train, n_test) if n_rows)]

    def objective(self, rows: Array, targets: Array, importance: Array) -> tuple[Any, Array]:
        """The function that training lowers, and its starting point: circuit weights, then readout weights."""
        circuit, readout = self._trainable(rows.shape[1], targets.shape[1])
        circuit.check_rows(rows)
        expectations = for_training(self._backend()).expectations(circuit, rows, readout.terms)
        loss_of = LOSSES[getattr(self._settings(), "loss", "squared_error")]
        n, all_shares = circuit.n_weights, importance[:, None] / importance.sum()

        def evaluate(point: Array, batch: Array | None, gradient: bool, draw: int) -> tuple[Any, Array]:
            values, by_weights = expectations(point[..., :n], batch=batch, gradient=gradient, draw=draw)
            wanted = targets if batch is None else targets[batch]
            shares = all_shares if batch is None else all_shares[batch] * len(rows) / len(batch)
            if point.ndim == 2:
                outputs = (readout(*each)[0] for each in zip(np.split(values, len(point)), point[:, n:], strict=True))
                return [loss_of(each, wanted, shares, readout.floor)[0] for each in outputs], NO_GRADIENT
            output, pull_back = readout(values, point[n:])
            loss, by_outputs = loss_of(output, wanted, shares, readout.floor)
            if not gradient:
                return loss, NO_GRADIENT
            by_values, by_readout_weights = pull_back(by_outputs)
            return loss, np.concatenate([by_weights(by_values), by_readout_weights])

        return evaluate, np.concatenate([initial_weights(circuit, self.seed), readout.initial])

    def _train(self, rows: Array, targets: Array, importance: Array) -> None:
        objective, start = self.objective(rows, targets, importance)
        settings, circuit = self._settings(), self.circuit(rows.shape[1])
        identity = (circuit.digest, rows, targets, importance, settings)
        backend = for_training(self._backend())
        point, self.history_, self.evaluations_ = train(
            objective, start, settings.optimizer, len(rows), backend, self.seed, identity
        )
        self.weights_, self.readout_weights_ = np.split(point, [circuit.n_weights])

    def _trainable(self, n_features: int, n_classes: int) -> tuple[Circuit, Readout]:
        circuit = self.circuit(n_features)
        readout = self._readout(circuit.n_qubits, n_classes)
        if not any(gate.is_trainable for gate in light_cone(circuit, readout.terms).circuit.gates):
            raise InputError(
                "No weight affects the loss: every trainable gate commutes with what is measured, or never "
                "reaches it. Give the ansatz RX or RY gates on the measured qubits."
            )
        return circuit, readout

    @abstractmethod
    def _readout(self, n_qubits: int, n_classes: int) -> Readout: ...

    @abstractmethod
    def _interpreted(self, outputs: Array) -> Outputs: ...


class VariationalClassifier(Classifier, VariationalModel):
    def predict_proba(self, X: Any) -> Any:
        return self.outputs(X).scores

    def _fit(self, rows: Array, targets: Array, with_outputs: bool) -> None:
        self._train(rows, np.eye(len(self.classes_))[targets], self._class_weights(targets)[targets])

    def _interpreted(self, outputs: Array) -> Outputs:
        chances = outputs.clip(0) + 1e-300
        return self._classified(chances / chances.sum(axis=1, keepdims=True))


class VQC(VariationalClassifier):
    """A variational classifier: an encoding, a trained ansatz and a readout. It does not rescale its input."""

    section = spec.Vqc

    def __init__(
        self,
        encoding: Any = "zz",
        ansatz: Any = "efficient_su2",
        *,
        readout: Any = "observables",
        loss: str = "cross_entropy",
        optimizer: Any = "adam",
        class_weight: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.ansatz = ansatz
        self.readout = readout
        self.loss = loss
        self.optimizer = optimizer
        self.class_weight = class_weight
        self.backend = backend
        self.seed = seed

    def _readout(self, n_qubits: int, n_classes: int) -> Readout:
        return readouts.class_readout(self._settings().readout, n_qubits, n_classes)


class QNN(VariationalClassifier):
    """f(x) = <O>, fitted to -1 for the first class and +1 for the second."""

    section = spec.Qnn

    def __init__(
        self,
        encoding: Any = "zz",
        ansatz: Any = "efficient_su2",
        *,
        observable: Any = "Z0",
        optimizer: Any = "adam",
        class_weight: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.ansatz = ansatz
        self.observable = observable
        self.optimizer = optimizer
        self.class_weight = class_weight
        self.backend = backend
        self.seed = seed

    def _readout(self, n_qubits: int, n_classes: int) -> Readout:
        return readouts.sign_readout(self._settings().observable, n_qubits, n_classes, "qnn")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class ReuploadingClassifier(VariationalClassifier):
    """Data re-uploading with trained input weights, on as little as one qubit."""

    section = spec.Reuploading

    def __init__(
        self,
        layers: int = 4,
        *,
        qubits: int = 1,
        entanglement: Any = "linear",
        optimizer: Any = "lbfgs",
        class_weight: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.layers = layers
        self.qubits = qubits
        self.entanglement = entanglement
        self.optimizer = optimizer
        self.class_weight = class_weight
        self.backend = backend
        self.seed = seed

    def circuit(self, n_features: int) -> Circuit:
        settings = self._settings()
        return build_reuploading(settings.qubits, n_features, settings.layers, settings.entanglement)

    def _readout(self, n_qubits: int, n_classes: int) -> Readout:
        return readouts.fidelity_readout(n_classes)


class VQR(Regressor, VariationalModel):
    """A variational regressor: a <O> + b, with a and b trained beside the circuit."""

    section = spec.Vqr

    def __init__(
        self,
        encoding: Any = "zz",
        ansatz: Any = "efficient_su2",
        *,
        observable: Any = "Z0",
        optimizer: Any = "adam",
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.ansatz = ansatz
        self.observable = observable
        self.optimizer = optimizer
        self.backend = backend
        self.seed = seed

    def _fit(self, rows: Array, targets: Array, with_outputs: bool) -> None:
        self._train(rows, targets[:, None], np.ones(len(rows)))

    def _readout(self, n_qubits: int, n_classes: int) -> Readout:
        linear = readouts.observed([self._settings().observable], n_qubits)
        return replace(linear, initial_scale=1.0, bias_pattern=np.ones((1, 1)))

    def _interpreted(self, outputs: Array) -> Outputs:
        return self._rescaled(outputs)
