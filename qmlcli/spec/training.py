"""Optimisers, readouts and observables."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from qmlcli.spec import limits
from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Index, Number, Positive, Section, default_kind

Steps = Annotated[Count, Field(le=limits.STEPS)]


class _Stepwise(Section):
    kind: str
    steps: Steps = 200
    """Updates of the weights."""
    learning_rate: Positive = 0.1
    """About how far a step moves each weight."""
    batch_size: Count | None = None
    """Rows a step, drawn without replacement within each pass over the data. By default, all rows."""


class GradientDescent(_Stepwise):
    """Plain gradient descent."""

    kind: Literal["gd"] = "gd"
    learning_rate: Positive = 0.3
    """Multiplies the gradient."""


class Adam(_Stepwise):
    """Adam, with its usual decay rates of 0.9 and 0.999."""

    kind: Literal["adam"] = "adam"


class Spsa(_Stepwise):
    """Simultaneous perturbation: two evaluations a step, whatever the number of weights."""

    kind: Literal["spsa"] = "spsa"
    learning_rate: Positive = 0.2
    """About how far the first steps move each weight. Later ones shrink."""
    perturbation: Positive = 0.2
    """How far from the weights the first two evaluations lie."""


class Lbfgs(Section):
    """SciPy's L-BFGS-B, on all rows."""

    kind: Literal["lbfgs"] = "lbfgs"
    steps: Steps = 2000
    """The most iterations. Together they may take twice as many evaluations, and 20 more."""


class Cobyla(Section):
    """SciPy's COBYLA, on all rows."""

    kind: Literal["cobyla"] = "cobyla"
    steps: Steps = 200
    """The most evaluations."""


OptimizerSpec = Annotated[GradientDescent | Adam | Spsa | Lbfgs | Cobyla, BY_KIND, BARE_WORD, default_kind("adam")]


def _pauli_product(word: str) -> str:
    word = word.upper().strip()
    if re.fullmatch("[IXYZ]*[XYZ][IXYZ]*", word):
        return " ".join(f"{letter}{qubit}" for qubit, letter in enumerate(word[::-1]) if letter != "I")
    factors = re.findall(r"([XYZ])(\d+)", word)
    if not re.fullmatch(r"([XYZ]\d+ *)+", word) or len({int(qubit) for _, qubit in factors}) < len(factors):
        raise ValueError(f"'{word}' is not a product of Paulis on different qubits, such as Z0 X2 (or XIZ)")
    return " ".join(f"{letter}{int(qubit)}" for letter, qubit in factors)


def _pauli_sum(terms: dict[str, float]) -> dict[str, float]:
    total: dict[str, float] = {}
    for word, coefficient in terms.items():
        product = _pauli_product(word)
        total[product] = total.get(product, 0.0) + coefficient
    return total


def _word_as_sum(value: Any) -> Any:
    return {value: 1.0} if isinstance(value, str) else value


Observable = Annotated[
    dict[str, Number], Field(min_length=1), AfterValidator(_pauli_sum), BeforeValidator(_word_as_sum)
]


class Parity(Section):
    """Two classes: an even or an odd number of ones."""

    kind: Literal["parity"] = "parity"


class OneQubit(Section):
    """Two classes: the probability that one qubit reads 1, plus a trained bias."""

    kind: Literal["qubit"] = "qubit"
    qubit: Index = 0
    """The qubit to read."""


class Outcomes(Section):
    """Class c is outcome c of the first qubits. Outcomes of no class are left out."""

    kind: Literal["outcomes"] = "outcomes"


class Observables(Section):
    """An observable a class, each with a trained scale and bias, then a softmax."""

    kind: Literal["observables"] = "observables"
    observables: list[Observable] | None = None
    """By default Z on qubit c for class c or, with more classes than qubits, the probability of outcome c."""


ReadoutSpec = Annotated[Parity | OneQubit | Outcomes | Observables, BY_KIND, BARE_WORD, default_kind("observables")]
Loss = Literal["cross_entropy", "squared_error"]
