"""Kernel alignment, the projected kernel and custom circuits."""

from functools import partial

import numpy as np

from benchmarks.gates import QulacsCircuit, in_pennylane, in_qiskit, jax_node, pauli_map, uniform_rows
from benchmarks.harness import FASTEST, OURS, Workload
from benchmarks.kernels import our_kernel

ALIGNED, PROJECTED, GAMMA = uniform_rows(200, 8), uniform_rows(500, 12), 1.0
SIGNS, WEIGHTS = np.resize([-1.0, 1.0], len(ALIGNED)), np.random.default_rng(1).normal(size=16)


def _trainable_map(x, w):
    """The ZZ map with `trainable: [layer]`."""
    yield from (("Y", (i,), w[i]) for i in range(len(x)))
    yield from (("Z", (i,), w[len(x) + i]) for i in range(len(x)))
    yield from pauli_map(x)


def _our_alignment():
    from qmlcli import QuantumKernel

    kernel = QuantumKernel({"kind": "zz", "trainable": ["layer"]}, align="target")
    objective, _ = kernel.alignment_objective(ALIGNED, (SIGNS > 0).astype(int))
    return lambda: np.append(*objective(WEIGHTS, None, True, 0))


def _jax_alignment():
    import jax
    import pennylane as qml

    @jax_node(ALIGNED.shape[1])
    def states(x, weights):
        in_pennylane(_trainable_map(x, weights))
        return qml.state()

    def loss(weights, x):
        psi = states(x, weights)
        products = psi.conj() @ psi.T
        matrix = products.real**2 + products.imag**2
        return 1 - SIGNS @ matrix @ SIGNS / (len(SIGNS) * jax.numpy.linalg.norm(matrix))

    compiled = jax.jit(jax.value_and_grad(loss))
    return lambda: np.append(*compiled(WEIGHTS, ALIGNED.T))


def _squlearn_circuit(circuit, n_qubits, n_weights):
    from qiskit.circuit import ParameterVector
    from squlearn.encoding_circuit import QiskitEncodingCircuit

    gates = circuit(ParameterVector("x", n_qubits), ParameterVector("p", n_weights))
    return QiskitEncodingCircuit(in_qiskit(gates, n_qubits))


def _squlearn_alignment(simulator):
    """The loss alone, which flatters it: its optimisers then take the gradient by finite differences."""
    from squlearn import Executor
    from squlearn.kernel import FidelityKernel
    from squlearn.kernel.loss import TargetAlignment

    loss = TargetAlignment()
    circuit = _squlearn_circuit(_trainable_map, ALIGNED.shape[1], len(WEIGHTS))
    loss.set_quantum_kernel(FidelityKernel(circuit, Executor(simulator, caching=False)))
    return lambda: [1 + loss.compute(WEIGHTS, ALIGNED, labels=SIGNS)]


def _our_projected():
    from qmlcli import QuantumKernel

    return partial(QuantumKernel("zz", kernel={"kind": "projected", "gamma": GAMMA}), PROJECTED)


def _qulacs_projected():
    import qulacs
    from sklearn.metrics.pairwise import rbf_kernel

    n = PROJECTED.shape[1]
    prepared = QulacsCircuit(pauli_map, n)
    paulis = [qulacs.PauliOperator(f"{axis} {qubit}", 1.0) for axis in "XYZ" for qubit in range(n)]

    def matrix():
        points = [[pauli.get_expectation_value(state).real for pauli in paulis] for state in prepared.states(PROJECTED)]
        return rbf_kernel(points, gamma=GAMMA)

    return matrix


def _squlearn_projected(simulator):
    from squlearn import Executor
    from squlearn.kernel import ProjectedQuantumKernel

    circuit = _squlearn_circuit(pauli_map, PROJECTED.shape[1], 0)
    kernel = ProjectedQuantumKernel(circuit, Executor(simulator, caching=False), gamma=GAMMA, caching=False)
    return partial(kernel.evaluate, PROJECTED)


def _custom(rows):
    from qiskit.circuit.library import zz_feature_map

    return our_kernel(zz_feature_map(rows.shape[1]), rows)


def _squlearns(contender):
    return {f"sQUlearn on {simulator}": partial(contender, simulator) for simulator in ("qulacs", "pennylane")}


WORKLOADS = [
    Workload(
        "alignment step: ZZ after a trained layer, 8 qubits × 200 rows",
        {OURS: _our_alignment, "PennyLane + JAX": _jax_alignment, **_squlearns(_squlearn_alignment)},
        targets={FASTEST: 10},
    ),
    Workload(
        "projected kernel: ZZ, 12 qubits × 500 rows",
        {OURS: _our_projected, "Qulacs": _qulacs_projected, **_squlearns(_squlearn_projected)},
        targets={FASTEST: 10},
    ),
    *(
        Workload(
            f"custom circuit: Qiskit's ZZ map, {rows.shape[1]} qubits × {len(rows)} rows",
            {OURS: partial(_custom, rows), "built in": partial(our_kernel, "zz", rows)},
            targets={"built in": 1 / 1.5},
        )
        for rows in (uniform_rows(2000, 4), uniform_rows(1000, 8), PROJECTED)
    ),
]
