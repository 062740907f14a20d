"""The loss and its gradient for one training step: the mean of (<Z> - y)² / 4, as `QNN` trains on it.

Z is read on the last qubit, which every gate reaches, so that no light cone shortens the circuit.
"""

from functools import partial
from itertools import islice

import numpy as np

from benchmarks.gates import QulacsCircuit, in_pennylane, in_qiskit, jax_node, layered, uniform_rows
from benchmarks.harness import FASTEST, OURS, Workload


def _ours(circuit, rows, signs, weights):
    from qiskit.circuit import ParameterVector

    from qmlcli import QNN

    n = rows.shape[1]
    after_encoding = islice(circuit(ParameterVector("x", n), ParameterVector("w", len(weights))), n, None)
    ansatz = {"kind": "custom", "path": in_qiskit(after_encoding, n), "features": ["x"]}
    targets = np.eye(2)[(signs > 0).astype(int)]
    objective, _ = QNN("angle", ansatz, observable=f"Z{n - 1}").objective(rows, targets, np.ones(len(rows)))
    return lambda: np.append(*objective(weights, None, True, 0))


def _loss(node, circuit, rows, signs):
    import pennylane as qml

    @node
    def values(x, weights):
        in_pennylane(circuit(x, weights))
        return qml.expval(qml.Z(len(x) - 1))

    return lambda weights, x: ((values(x, weights) - signs) ** 2).sum() / (4 * len(rows))


def _jax(circuit, rows, signs, weights):
    import jax

    compiled = jax.jit(jax.value_and_grad(_loss(jax_node(rows.shape[1]), circuit, rows, signs)))
    return lambda: np.append(*compiled(weights, rows.T))


def _lightning(circuit, rows, signs, weights):
    import pennylane as qml

    node = qml.qnode(qml.device("lightning.qubit", wires=rows.shape[1]), diff_method="adjoint")
    loss = _loss(node, circuit, rows, signs)
    gradient = qml.grad(lambda weights: loss(weights, rows.T))

    def step():
        slopes = gradient(qml.numpy.array(weights))
        return np.append(gradient.forward, slopes)

    return step


def _qulacs(circuit, rows, signs, weights):
    import qulacs

    n = rows.shape[1]
    prepared, observable = QulacsCircuit(circuit, n, weights), qulacs.Observable(n)
    observable.add_operator(1.0, f"Z {n - 1}")
    is_weight = [bool(angle) for *_, angle in circuit(np.zeros(n), np.ones(len(weights))) if angle is not None]

    def step():
        loss, slopes = 0.0, 0.0
        for state, sign in zip(prepared.states(rows), signs, strict=True):
            error = observable.get_expectation_value(state) - sign
            loss, slopes = loss + error**2, slopes - 2 * error * np.array(prepared.gates.backprop(observable))
        return np.append(loss, slopes[is_weight]) / (4 * len(rows))

    return step


def _step(name, n_qubits, n_rows, target, layers=3):
    rng = np.random.default_rng(1)
    signs, weights = rng.choice([-1.0, 1.0], n_rows), rng.normal(size=2 * layers * n_qubits)
    job = (partial(layered, layers=layers), uniform_rows(n_rows, n_qubits), signs, weights)
    contenders = {OURS: _ours, "PennyLane + JAX": _jax, "Lightning": _lightning, "Qulacs": _qulacs}
    return Workload(
        f"{name}: {layers} layers, {n_qubits} qubits × {n_rows} rows",
        {peer: partial(contender, *job) for peer, contender in contenders.items()},
        targets={FASTEST: target},
    )


WORKLOADS = [
    _step("gradient", 4, 128, 5),
    _step("gradient", 8, 128, 10),
    _step("gradient", 12, 64, 10),
    _step("gradient", 16, 16, 4),
    _step("gradient shape", 5, 37, 2, layers=11),
    _step("gradient shape", 3, 5001, 2),
    _step("gradient shape", 7, 1, 2),
    _step("gradient shape", 15, 1, 2),
]
