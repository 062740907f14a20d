"""The benchmarks' circuits, written once for all peers.

A circuit is a function from (features, weights) to gates. Features may be numbers, columns, JAX tracers or
Qiskit parameters. A gate is (name, qubits, angle): "h", "cx", or a Pauli word P for exp(-i angle P / 2).
"""

import math
from itertools import combinations, pairwise

import numpy as np


def uniform_rows(n_rows, n_features, seed=0):
    """In a narrow range: wide angles make every overlap near 0, and so any two answers agree."""
    return np.random.default_rng(seed).uniform(0, 2 / n_features, (n_rows, n_features))


def pauli_map(x, w=None, single="Z", double="ZZ", reps=2, linear=False):
    """Qiskit's `pauli_feature_map`, with one gate for each rotation."""
    qubits = range(len(x))
    for _ in range(reps):
        yield from (("h", (i,), None) for i in qubits)
        yield from ((single, (i,), 2 * x[i]) for i in qubits)
        for i, j in pairwise(qubits) if linear else combinations(qubits, 2):
            yield double[::-1], (i, j), 2 * (math.pi - x[i]) * (math.pi - x[j])


def product(x, w=None):
    return (("Y", (i,), x[i]) for i in range(len(x)))


def layered(x, w, layers=3):
    """Layers of RY(x), RZ(w) and RY(w) on each qubit, then a chain of CX."""
    n = len(x)
    for layer in range(layers):
        yield from product(x)
        for i in range(n):
            yield "Z", (i,), w[2 * (layer * n + i)]
            yield "Y", (i,), w[2 * (layer * n + i) + 1]
        yield from (("cx", pair, None) for pair in pairwise(range(n)))


def in_qiskit(gates, n_qubits):
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(n_qubits)
    for name, qubits, angle in gates:
        if angle is None:
            getattr(circuit, name)(*qubits)
        else:
            getattr(circuit, f"r{name.lower()}")(angle, *qubits)
    return circuit


def in_pennylane(gates):
    """Queues the gates, within a QNode."""
    import pennylane as qml

    named = {"h": qml.Hadamard, "cx": qml.CNOT, "X": qml.RX, "Y": qml.RY, "Z": qml.RZ}
    named |= {"XX": qml.IsingXX, "YY": qml.IsingYY, "ZZ": qml.IsingZZ}
    for name, qubits, angle in gates:
        named[name](*([] if angle is None else [angle]), wires=qubits)


def jax_node(n_qubits):
    """Makes QNodes that JAX can compile, in double precision."""
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    return qml.qnode(qml.device("default.qubit", wires=n_qubits), interface="jax")


class QulacsCircuit:
    """Built once, with every angle a parameter. Qulacs turns the other way."""

    def __init__(self, circuit, n_qubits, weights=None):
        import qulacs

        self._circuit, self._weights = circuit, weights
        self.gates, self.state = qulacs.ParametricQuantumCircuit(n_qubits), qulacs.QuantumState(n_qubits)
        for name, qubits, angle in circuit(np.zeros(n_qubits), weights):
            if angle is None:
                {"h": self.gates.add_H_gate, "cx": self.gates.add_CNOT_gate}[name](*qubits)
            elif len(name) == 1:
                getattr(self.gates, f"add_parametric_R{name}_gate")(*qubits, 0)
            else:
                self.gates.add_parametric_multi_Pauli_rotation_gate(qubits, ["IXYZ".index(p) for p in name], 0)

    def states(self, rows):
        """Each row's state in turn, in one buffer."""
        columns = [angle for *_, angle in self._circuit(rows.T, self._weights) if angle is not None]
        for angles in (-np.column_stack(np.broadcast_arrays(*columns))).tolist():
            for index, angle in enumerate(angles):
                self.gates.set_parameter(index, angle)
            self.state.set_zero_state()
            self.gates.update_quantum_state(self.state)
            yield self.state
