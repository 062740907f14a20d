"""The built-in encodings, each defined once for every back end."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from qmlcli.circuits.circuit import Circuit, Gate, Load, check_width, limited, rotation
from qmlcli.circuits.entanglement import groups
from qmlcli.circuits.expressions import Expr, feature, weight
from qmlcli.spec import circuits as spec
from qmlcli.support.errors import InputError


def _on_features(gates: Callable[[Any, list[Expr]], Iterable[Gate]]) -> Callable[[Any, int], Circuit]:
    """A builder of circuits with one qubit a feature, from a generator of their gates."""

    def build(encoding: Any, n_features: int) -> Circuit:
        check_width(n_features)
        return Circuit(n_features, n_features, limited(gates(encoding, [*map(feature, range(n_features))])))

    return build


def _hadamards(n_qubits: int) -> Iterator[Gate]:
    return (Gate("h", (qubit,)) for qubit in range(n_qubits))


def _rotations(axis: str, angles: Iterable[Expr]) -> Iterator[Gate]:
    return (rotation(axis, [qubit], angle) for qubit, angle in enumerate(angles))


def _angle(encoding: spec.Angle, x: list[Expr]) -> Iterator[Gate]:
    if encoding.rotation == "z":
        yield from _hadamards(len(x))
    for rep in range(encoding.reps):
        if rep:
            yield from (Gate("cz", pair) for pair in groups(encoding.entanglement, len(x)))
        yield from _rotations(encoding.rotation.upper(), x)


def _iqp(encoding: spec.Iqp, x: list[Expr]) -> Iterator[Gate]:
    for _ in range(encoding.reps):
        yield from _hadamards(len(x))
        yield from _rotations("Z", x)
        yield from (rotation("ZZ", (i, j), x[i] * x[j]) for i, j in groups(encoding.entanglement, len(x)))


def _ising(encoding: spec.Ising, x: list[Expr]) -> Iterator[Gate]:
    yield from _hadamards(len(x))
    for _ in range(encoding.reps):
        yield from _rotations("Z", (2 * encoding.coupling * value for value in x))
        for i, j in groups(encoding.entanglement, len(x)):
            yield rotation("XX", (i, j), (1 - x[i]) * (1 - x[j]) * (math.pi * encoding.coupling**2))


def _pauli_gates(encoding: spec.PauliMap, x: list[Expr]) -> Iterator[Gate]:
    distances = [math.pi - value for value in x]
    for _ in range(encoding.reps):
        yield from _hadamards(len(x))
        for word in encoding.paulis:
            if len(word) > max(len(x), 2):
                raise InputError(f"The Pauli word {word} needs {len(word)} features, and there are {len(x)}.")
            for group in groups(encoding.entanglement, len(x), len(word)):
                # As in Qiskit, a word's last letter is on the group's first qubit.
                letters = {q: letter for q, letter in zip(group, word[::-1], strict=True) if letter != "I"}
                factors = [distances[q] for q in group] if len(group) > 1 else [x[group[0]]]
                yield rotation("".join(letters.values()), list(letters), reduce(operator.mul, factors) * 2)


def _pauli(encoding: spec.PauliMap, n_features: int) -> Circuit:
    circuit = _on_features(_pauli_gates)(encoding, n_features)
    # Qiskit builds these maps from phase gates, each a rotation times a global phase.
    return replace(circuit, phases=tuple(gate.angle * 0.5 for gate in circuit.gates if gate.angle))


def _z(encoding: spec.ZMap, n_features: int) -> Circuit:
    return _pauli(spec.PauliMap(paulis=["Z"], reps=encoding.reps), n_features)


def _zz(encoding: spec.ZZMap, n_features: int) -> Circuit:
    return _pauli(spec.PauliMap(reps=encoding.reps, entanglement=encoding.entanglement), n_features)


def _basis(encoding: spec.Basis, n_features: int) -> Circuit:
    build = _on_features(lambda _, x: _rotations("Y", (math.pi * bit for bit in x)))
    return replace(build(encoding, n_features), takes_bits=True)


def _amplitude(encoding: spec.Amplitude, n_features: int) -> Circuit:
    width = max(1, (n_features + (encoding.pad is not None) - 1).bit_length())
    check_width(n_qubits := width * encoding.copies)
    copies = (tuple(range(first, first + width)) for first in range(0, n_qubits, width))
    return Circuit(n_qubits, n_features, (), loads=tuple(Load(q, encoding.bandwidth, encoding.pad) for q in copies))


def _covariant(encoding: spec.Covariant, n_features: int) -> Circuit:
    if n_features % 2:
        raise InputError(
            f"The covariant encoding takes two features a qubit, and there are {n_features}. "
            "Drop a column, or set preprocess.pca to an even number."
        )
    check_width(n_qubits := n_features // 2)
    gates = (
        *_rotations("Y", (weight(0 if encoding.shared else qubit) for qubit in range(n_qubits))),
        *limited(Gate("cz", edge) for edge in groups(encoding.entanglement, n_qubits)),
        *_rotations("Z", (feature(2 * qubit + 1) * -2 for qubit in range(n_qubits))),
        *_rotations("X", (feature(2 * qubit) * -2 for qubit in range(n_qubits))),
    )
    return Circuit(n_qubits, n_features, gates, (encoding.initial,) * (1 if encoding.shared else n_qubits))


def _custom(encoding: spec.CustomEncoding, n_features: int) -> Circuit:
    from qmlcli.circuits.custom import custom_encoding, read_circuit

    return custom_encoding(read_circuit(encoding.path), n_features, encoding.features)


_BUILDERS: dict[str, Callable[[Any, int], Circuit]] = {
    "basis": _basis,
    "amplitude": _amplitude,
    "angle": _on_features(_angle),
    "z": _z,
    "zz": _zz,
    "pauli": _pauli,
    "iqp": _on_features(_iqp),
    "ising": _on_features(_ising),
    "covariant": _covariant,
    "custom": _custom,
}


def build_encoding(encoding: spec.EncodingSpec, n_features: int) -> Circuit:
    circuit = _BUILDERS[encoding.kind](encoding, n_features)
    if encoding.bandwidth != 1:
        circuit = circuit.substituted(lambda x: x if x.trainable else x * encoding.bandwidth)
    if encoding.trainable and circuit.loads:
        raise InputError("Amplitude encoding has no angles to train. Remove encoding.trainable.")
    if "scales" in encoding.trainable:
        circuit = _with_scales(circuit)
    if "layer" in encoding.trainable:
        circuit = _with_layer(circuit)
    return circuit.separated() if encoding.separable else circuit


def _with_scales(circuit: Circuit) -> Circuit:
    scaled = circuit.substituted(lambda x: x if x.trainable else x * weight(circuit.n_weights + int(x.value)))
    return replace(scaled, initial_weights=circuit.initial_weights + (1.0,) * circuit.n_features)


def _with_layer(circuit: Circuit) -> Circuit:
    # It goes first: after the encoding it would cancel in every overlap.
    n, first = circuit.n_qubits, circuit.n_weights
    weights = [weight(first + index) for index in range(2 * n)]
    gates = (*_rotations("Y", weights[:n]), *_rotations("Z", weights[n:]), *circuit.gates)
    return replace(circuit, gates=gates, initial_weights=circuit.initial_weights + (0.1,) * 2 * n)
