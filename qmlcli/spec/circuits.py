"""Encodings and ansätze."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from qmlcli.spec import limits
from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Index, Number, Positive, Section, SpecPath, default_kind
from qmlcli.support.errors import suggestion

PATTERNS = ("full", "linear", "reverse_linear", "circular", "none")


def _pattern_or_pairs(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, str) and value not in PATTERNS:
        raise ValueError(f"'{value}' is not a pattern of pairs. {suggestion(value, PATTERNS)}")
    try:
        value = handler(value)
    except ValueError:
        raise ValueError(f"expected {', '.join(PATTERNS)} or pairs of qubits, as in [[0, 1], [1, 2]]") from None
    if not isinstance(value, str) and any(first == second for first, second in value):
        raise ValueError("a pair needs two different qubits")
    return value


def _pauli_word(word: str) -> str:
    if set(word) - set("IXYZ") or not word.strip("I"):
        raise ValueError(f"'{word}' is not a word of I, X, Y and Z with at least one X, Y or Z")
    return word


Entanglement = Annotated[
    Literal["full", "linear", "reverse_linear", "circular", "none"] | list[tuple[Index, Index]],
    WrapValidator(_pattern_or_pairs),
]
LOWERCASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
UPPERCASE = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)
PauliWord = Annotated[str, UPPERCASE, AfterValidator(_pauli_word)]
Repetitions = Annotated[Count, Field(le=limits.GATES)]
Layers = Annotated[Index, Field(le=limits.GATES)]
Qubits = Annotated[Count, Field(le=limits.QUBITS)]


class _Circuit(Section):
    kind: str
    separable: bool = False
    """Leave out every gate on more than one qubit, as the `separable` control does."""


class _Encoding(_Circuit):
    bandwidth: Annotated[Positive, Field(le=1e9)] = 1.0
    """Multiplies the features first."""
    trainable: list[Literal["scales", "layer"]] = []
    """Adds weights: `scales`, a factor on each feature that starts at 1; `layer`, RY and RZ on each qubit
    before the encoding, which start near 0."""


class Basis(_Encoding):
    """A row of bits becomes that basis state."""

    kind: Literal["basis"] = "basis"


class Amplitude(_Encoding):
    """A row, normalised, becomes the amplitudes of a state."""

    kind: Literal["amplitude"] = "amplitude"
    pad: Number | None = None
    """A constant appended to each row, which keeps the row's length visible after normalising."""
    copies: Qubits = 1
    """Copies of the state, side by side."""


class Angle(_Encoding):
    """A product state: one rotation a feature."""

    kind: Literal["angle"] = "angle"
    rotation: Annotated[Literal["x", "y", "z"], LOWERCASE] = "y"
    """The axis. An H comes before the first rotation about Z, which would otherwise do nothing."""
    reps: Repetitions = 1
    """Repetitions."""
    entanglement: Entanglement = "none"
    """Pairs that get a CZ between repetitions."""


class ZMap(_Encoding):
    """Qiskit's `z_feature_map`."""

    kind: Literal["z"] = "z"
    reps: Repetitions = 2
    """Repetitions."""


class _Entangled(_Encoding):
    reps: Repetitions = 2
    """Repetitions."""
    entanglement: Entanglement = "full"
    """Which pairs of qubits interact."""


class ZZMap(_Entangled):
    """Qiskit's `zz_feature_map`."""

    kind: Literal["zz"] = "zz"


class PauliMap(_Entangled):
    """Qiskit's `pauli_feature_map`."""

    kind: Literal["pauli"] = "pauli"
    paulis: Annotated[list[PauliWord], Field(min_length=1)] = ["Z", "ZZ"]
    """The Pauli words to evolve by."""


class Iqp(_Entangled):
    """H and RZ(x_i) on each qubit, then RZZ(x_i x_j) on each pair."""

    kind: Literal["iqp"] = "iqp"
    reps: Repetitions = 1
    """Repetitions."""


class Ising(_Entangled):
    """Metcalf et al.: H on each qubit, then repeatedly RZ(2 g x_i) and RXX(pi g² (1 - x_i)(1 - x_j))."""

    kind: Literal["ising"] = "ising"
    entanglement: Entanglement = "linear"
    """Which pairs of qubits interact."""
    coupling: Positive = 0.1
    """g."""


class Covariant(_Encoding):
    """Glick et al.: trainable RY, CZ on a graph's edges, then RZ and RX of two features on each qubit."""

    kind: Literal["covariant"] = "covariant"
    entanglement: Entanglement = "linear"
    """The graph's edges."""
    shared: bool = True
    """One RY weight for all qubits, or one each."""
    initial: Number = 0.1
    """Where the RY weights start."""


class _FromFile(Section):
    kind: str
    path: SpecPath
    """A QPY or OpenQASM 3 file."""
    features: list[str] | None = None
    """The parameters (or parameter vectors) that take the features, in column order. The rest are weights."""


class CustomEncoding(_FromFile, _Encoding):
    """Your own circuit. Unless `features` says otherwise, the parameters named x are the features."""

    kind: Literal["custom"] = "custom"


EncodingSpec = Annotated[
    Basis | Amplitude | Angle | ZMap | ZZMap | PauliMap | Iqp | Ising | Covariant | CustomEncoding, BY_KIND, BARE_WORD
]


class _Layers(_Circuit):
    reps: Layers = 3
    """Entangling layers. A layer of rotations comes before the first and after each."""
    entanglement: Entanglement = "linear"
    """The (control, target) pairs of each layer. Qiskit's default is `reverse_linear`, under which the first
    qubit depends on all the others and a wide circuit cannot be simulated."""


class RealAmplitudes(_Layers):
    """Qiskit's `real_amplitudes`: layers of RY and CX."""

    kind: Literal["real_amplitudes"] = "real_amplitudes"


class EfficientSU2(_Layers):
    """Qiskit's `efficient_su2`: layers of RY, RZ and CX."""

    kind: Literal["efficient_su2"] = "efficient_su2"


class CircuitCentric(_Layers):
    """Schuld et al.: layers of general one-qubit gates and general controlled gates."""

    kind: Literal["circuit_centric"] = "circuit_centric"
    reps: Layers = 2
    """Entangling layers. A layer of rotations comes before the first and after each."""
    entanglement: Entanglement = "circular"
    """The (control, target) pairs of each layer."""


class CustomAnsatz(_FromFile, _Circuit):
    """Your own circuit. Its parameters are weights, except those that `features` names."""

    kind: Literal["custom"] = "custom"


AnsatzSpec = Annotated[
    RealAmplitudes | EfficientSU2 | CircuitCentric | CustomAnsatz, BY_KIND, BARE_WORD, default_kind("efficient_su2")
]
