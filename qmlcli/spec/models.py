"""The `model` section."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Number, Positive, Section, expecting
from qmlcli.spec.circuits import AnsatzSpec, EfficientSU2, Entanglement, Qubits, Repetitions
from qmlcli.spec.data import Task
from qmlcli.spec.kernels import (
    AlignSpec,
    ClassicalKernelSpec,
    Fidelity,
    KernelSpec,
    Nystroem,
    Projected,
    QuantumKernelSpec,
    Rbf,
)
from qmlcli.spec.training import Adam, Lbfgs, Loss, Observable, Observables, OptimizerSpec, ReadoutSpec, Steps

NonNegative = Annotated[Number, Field(ge=0)]


def _labels_as_text(value: Any) -> Any:
    return {str(label): weight for label, weight in value.items()} if isinstance(value, dict) else value


class _Model(Section):
    kind: str
    default_task: ClassVar[Task] = "classification"

    @property
    def task(self) -> Task:
        return self.default_task

    @property
    def is_quantum(self) -> bool:
        return True

    @property
    def needs_encoding(self) -> bool:
        return self.is_quantum


class _Classifier(_Model):
    class_weight: Annotated[
        Literal["balanced"] | dict[str, NonNegative] | None,
        expecting("balanced, or a weight for each label"),
        BeforeValidator(_labels_as_text),
    ] = None
    """`balanced` makes every class count alike in training; a mapping gives labels their weights."""


class KernelModelSpec(_Model):
    kernel: KernelSpec = Field(default_factory=Fidelity)
    """How rows are compared. By default, `fidelity`."""
    align: AlignSpec = None
    """Trains the encoding's weights."""

    @property
    def is_quantum(self) -> bool:
        return isinstance(self.kernel, Fidelity | Projected | Nystroem)


class _Margin(KernelModelSpec):
    C: Positive = 1.0
    """The penalty on training errors."""


class Qsvc(_Classifier, _Margin):
    """A support vector classifier on a quantum kernel."""

    kind: Literal["qsvc"] = "qsvc"
    kernel: QuantumKernelSpec = Field(default_factory=Fidelity)
    """How rows are compared. By default, `fidelity`."""


class Svc(_Classifier, _Margin):
    """A classical support vector classifier."""

    kind: Literal["svc"] = "svc"
    kernel: ClassicalKernelSpec = Field(default_factory=Rbf)
    """How rows are compared. By default, `rbf`."""


class _MarginRegressor(_Margin):
    default_task: ClassVar[Task] = "regression"
    epsilon: NonNegative = 0.1
    """Errors below this many standard deviations of the training targets cost nothing."""


class Qsvr(_MarginRegressor):
    """Support vector regression on a quantum kernel."""

    kind: Literal["qsvr"] = "qsvr"
    kernel: QuantumKernelSpec = Field(default_factory=Fidelity)
    """How rows are compared. By default, `fidelity`."""


class Svr(_MarginRegressor):
    """Classical support vector regression."""

    kind: Literal["svr"] = "svr"
    kernel: ClassicalKernelSpec = Field(default_factory=Rbf)
    """How rows are compared. By default, `rbf`."""


class Spectral(KernelModelSpec):
    """Spectral clustering on a kernel. Labels, if any, only score it. By default no rows are held out."""

    kind: Literal["spectral"] = "spectral"
    default_task: ClassVar[Task] = "unsupervised"
    clusters: Count = 2
    """Clusters to find."""


class KernelPca(KernelModelSpec):
    """Kernel principal components, alone or feeding a linear classifier."""

    kind: Literal["kpca"] = "kpca"
    components: Count = 2
    """Components to keep."""
    classifier: Literal["logistic", "none"] = "none"
    """`logistic` fits a logistic regression to the components."""

    @property
    def task(self) -> Task:
        return "unsupervised" if self.classifier == "none" else "classification"


class _Variational(_Model):
    ansatz: AnsatzSpec = Field(default_factory=EfficientSU2)
    """The trainable circuit after the encoding. By default, `efficient_su2`."""
    optimizer: OptimizerSpec = Field(default_factory=Adam)
    """How the weights are trained. By default, `adam`."""


class Vqc(_Classifier, _Variational):
    """A variational classifier."""

    kind: Literal["vqc"] = "vqc"
    readout: ReadoutSpec = Field(default_factory=Observables)
    """From measurements to class probabilities. By default, `observables`."""
    loss: Loss = "cross_entropy"
    """What training lowers."""


class _Observed(_Variational):
    observable: Observable = {"Z0": 1.0}
    """O: a product of Paulis such as `Z0 Z1`, or a sum such as `{Z0: 0.5, X0 X1: 0.5}`."""


class Qnn(_Classifier, _Observed):
    """A quantum neural network: f(x) = <O>, fitted to -1 and +1 for two classes by squared error."""

    kind: Literal["qnn"] = "qnn"


class Vqr(_Observed):
    """A variational regressor: a <O> + b, by squared error."""

    kind: Literal["vqr"] = "vqr"
    default_task: ClassVar[Task] = "regression"


class Reuploading(_Classifier):
    """Data re-uploading with trained input weights. It is its own encoding."""

    kind: Literal["reuploading"] = "reuploading"
    layers: Repetitions = 4
    """Times that the row is uploaded."""
    qubits: Qubits = 1
    """Each qubit gets every feature."""
    entanglement: Entanglement = "linear"
    """Pairs that get a CZ between layers."""
    optimizer: OptimizerSpec = Field(default_factory=Lbfgs)
    """How the weights are trained. By default, `lbfgs`."""

    @property
    def needs_encoding(self) -> bool:
        return False


class _Classical(_Classifier):
    @property
    def is_quantum(self) -> bool:
        return False


class Logistic(_Classical):
    """Classical logistic regression."""

    kind: Literal["logistic"] = "logistic"
    C: Positive = 1.0
    """The inverse of the L2 penalty."""


class Mlp(_Classical):
    """A classical multilayer perceptron, with ReLU units, trained by Adam."""

    kind: Literal["mlp"] = "mlp"
    hidden: Annotated[list[Annotated[Count, Field(le=4096)]], Field(max_length=16)] = [100]
    """Units in each hidden layer."""
    alpha: NonNegative = 1e-4
    """The L2 penalty."""
    learning_rate: Positive = 0.01
    """The size of a step."""
    epochs: Steps = 500
    """The most passes over the training rows."""


ModelSpec = Annotated[
    Qsvc | Vqc | Qnn | Reuploading | Qsvr | Vqr | Spectral | KernelPca | Svc | Svr | Logistic | Mlp, BY_KIND, BARE_WORD
]
