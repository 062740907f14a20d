"""The trainable circuits: ansätze that follow an encoding, and data re-uploading."""

from collections.abc import Callable, Iterator
from itertools import count

from qmlcli.circuits.circuit import Circuit, Gate, limited, rotation
from qmlcli.circuits.entanglement import groups
from qmlcli.circuits.expressions import Expr, feature, weight
from qmlcli.spec import circuits as spec

Weights = Iterator[Expr]


def _cx(pair: tuple[int, ...], weights: Weights) -> Iterator[Gate]:
    yield Gate("cx", pair)


def _controlled_general(pair: tuple[int, ...], weights: Weights) -> Iterator[Gate]:
    for axis in "ZYZ":
        half = next(weights) * 0.5
        yield rotation(axis, pair[1:], half)
        yield rotation("Z" + axis, pair, -half)


# The axes of each rotation layer, and the gate on each pair between two layers.
_LAYERS: dict[str, tuple[str, Callable[[tuple[int, ...], Weights], Iterator[Gate]]]] = {
    "real_amplitudes": ("Y", _cx),
    "efficient_su2": ("YZ", _cx),
    "circuit_centric": ("ZYZ", _controlled_general),
}


def build_ansatz(ansatz: spec.AnsatzSpec, n_qubits: int, n_features: int) -> Circuit:
    if isinstance(ansatz, spec.CustomAnsatz):
        from qmlcli.circuits.custom import custom_ansatz, read_circuit

        circuit = custom_ansatz(read_circuit(ansatz.path), n_qubits, n_features, ansatz.features)
        return circuit.separated() if ansatz.separable else circuit

    axes, entangler = _LAYERS[ansatz.kind]
    entanglement = "none" if ansatz.separable else ansatz.entanglement

    def gates(weights: Weights) -> Iterator[Gate]:
        for rep in range(ansatz.reps + 1):
            for pair in groups(entanglement, n_qubits) if rep else ():
                yield from entangler(pair, weights)
            yield from (rotation(axis, [qubit], next(weights)) for axis in axes for qubit in range(n_qubits))

    return _numbering_weights(n_qubits, n_features, gates)


def build_reuploading(n_qubits: int, n_features: int, layers: int, entanglement: spec.Entanglement) -> Circuit:
    """Pérez-Salinas et al.: on each qubit, each layer turns by t + w x, three features to a general gate."""

    def general_gate(qubit: int, first: int, weights: Weights) -> Iterator[Gate]:
        tilt, after, before = (
            next(weights) + next(weights) * feature(index) if index < n_features else next(weights)
            for index in range(first, first + 3)
        )
        yield from (rotation(a, [qubit], angle) for a, angle in (("Z", -before), ("Y", tilt), ("Z", -after)))

    def gates(weights: Weights) -> Iterator[Gate]:
        for layer in range(layers):
            if layer:
                yield from (Gate("cz", pair) for pair in groups(entanglement, n_qubits))
            for qubit in range(n_qubits):
                for first in range(0, n_features, 3):
                    yield from general_gate(qubit, first, weights)

    return _numbering_weights(n_qubits, n_features, gates)


def _numbering_weights(n_qubits: int, n_features: int, gates: Callable[[Weights], Iterator[Gate]]) -> Circuit:
    numbers = count()
    taken = limited(gates(map(weight, numbers)))
    return Circuit(n_qubits, n_features, taken, (None,) * next(numbers))
