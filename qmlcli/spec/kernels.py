"""Kernels, and training them."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Number, Positive, Section, default_kind, expecting
from qmlcli.spec.training import Adam, OptimizerSpec

Gamma = Annotated[Positive | Literal["scale"], expecting("a positive number, or scale")]


class Fidelity(Section):
    """The squared overlap of two rows' states: a circuit for each pair."""

    kind: Literal["fidelity"] = "fidelity"
    repair: Literal["clip", "shift", "none"] = "clip"
    """How an estimated matrix is made positive semidefinite: clip its negative eigenvalues, or shift them all."""


class Nystroem(Section):
    """The fidelity kernel, approximated from each row's overlaps with a few landmark rows."""

    kind: Literal["nystroem"] = "nystroem"
    landmarks: Count = 100
    """Training rows drawn as landmarks, or all of them if there are fewer."""


class _Gaussian(Section):
    kind: str
    gamma: Gamma = "scale"
    """`scale` is 1 / (dimensions × variance) of the training rows."""


class Projected(_Gaussian):
    """A Gaussian of the distance between two rows' one-qubit expectations: three circuits a row."""

    kind: Literal["projected"] = "projected"


class Rbf(_Gaussian):
    """Classical: exp(-gamma |x - y|²)."""

    kind: Literal["rbf"] = "rbf"
    bandwidth: Positive = 1.0
    """Multiplies the distances, as an encoding's bandwidth does."""


class Polynomial(_Gaussian):
    """Classical: (gamma x·y + coef0)^degree."""

    kind: Literal["poly"] = "poly"
    degree: Annotated[Count, Field(le=20)] = 3
    """The power."""
    coef0: Number = 1.0
    """The constant."""


class Linear(Section):
    """Classical: x·y."""

    kind: Literal["linear"] = "linear"


QuantumKernelSpec = Annotated[Fidelity | Projected | Nystroem, BY_KIND, BARE_WORD, default_kind("fidelity")]
ClassicalKernelSpec = Annotated[Rbf | Polynomial | Linear, BY_KIND, BARE_WORD, default_kind("rbf")]
KernelSpec = Annotated[
    Fidelity | Projected | Nystroem | Rbf | Polynomial | Linear, BY_KIND, BARE_WORD, default_kind("fidelity")
]


class Align(Section):
    """Trains the encoding's weights before the kernel is used. A bare word names the loss."""

    loss: Literal["target", "svm", "hilbert_schmidt"] = "target"
    """Target alignment, the SVM's dual optimum, or the Hilbert-Schmidt cost of quantum metric learning."""
    optimizer: OptimizerSpec = Field(default_factory=lambda: Adam(steps=50))
    """By default, 50 steps of Adam."""


def _word_as_loss(value: Any) -> Any:
    return {"loss": value} if isinstance(value, str) else value


AlignSpec = Annotated[Align | None, BeforeValidator(_word_as_loss)]
