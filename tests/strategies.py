"""Random circuits, and the same circuits as Qiskit simulates them."""

import numpy as np
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparseObservable, Statevector

from qmlcli.circuits.circuit import Circuit, Gate, rotation
from qmlcli.circuits.expressions import apply, constant, feature, weight
from qmlcli.circuits.terms import Term

N_FEATURES, N_WEIGHTS = 3, 4
seeds = st.integers(0, 2**32 - 1)


def random_angle(rng):
    x, w = feature(int(rng.integers(N_FEATURES))), weight(int(rng.integers(N_WEIGHTS)))
    return [constant(rng.normal()), x, w, w * x + 0.3, apply("sin", w * w) - x][rng.integers(5)]


def random_circuit(rng, n_qubits, n_gates=30):
    gates = []
    for name in rng.choice(["h", "X", "Y", "Z", "ZZ", "cx", "cx", "cz", "word"], n_gates):
        if name == "word":
            name = "".join(rng.choice(list("XYZ"), rng.integers(1, 5)))
        if len(name) <= n_qubits:
            qubits = tuple(rng.choice(n_qubits, len(name), replace=False).tolist())
            name = str(name)
            gates.append(Gate(name, qubits) if name.islower() else rotation(name, qubits, random_angle(rng)))
    return Circuit(n_qubits, N_FEATURES, tuple(gates), (None,) * N_WEIGHTS)


def random_terms(rng, n_qubits, n_terms=3):
    sizes = rng.integers(1, min(n_qubits, 3) + 1, n_terms)
    return tuple(
        Term("".join(rng.choice(list("XYZ01"), size)), tuple(rng.choice(n_qubits, size, replace=False).tolist()))
        for size in sizes
    )


def qiskit_states(circuit, rows, weights):
    states = []
    for variable in circuit.tape.angles(rows, weights):
        angles, bound = iter(variable), QuantumCircuit(circuit.n_qubits)
        for gate in circuit.gates:
            if gate.angle is None:
                getattr(bound, gate.name)(*gate.qubits)
            else:
                angle = next(angles) if gate.is_variable else gate.angle.value
                word = SparseObservable(gate.name[::-1])
                bound.append(PauliEvolutionGate(word, angle / 2), gate.qubits)
        states.append(Statevector(bound.decompose(["PauliEvolution"])))
    return states


def qiskit_expectations(states, terms):
    matrices = {
        "X": [[0, 1], [1, 0]],
        "Y": [[0, -1j], [1j, 0]],
        "Z": [[1, 0], [0, -1]],
        "0": [[1, 0], [0, 0]],
        "1": [[0, 0], [0, 1]],
    }

    def expectation(state, term):
        image = state
        for qubit, letter in term.factors.items():
            image = image.evolve(np.array(matrices[letter]), [qubit])
        return state.inner(image).real

    return np.array([[expectation(state, term) for term in terms] for state in states])


def finite_differences(function, point, step=1e-6):
    shifts = np.eye(len(point)) * step
    return np.array([(function(point + shift) - function(point - shift)) / (2 * step) for shift in shifts])
