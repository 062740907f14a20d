"""Fidelity kernel matrices, through `QuantumKernel`."""

from functools import partial

import numpy as np

from benchmarks.gates import QulacsCircuit, in_pennylane, jax_node, pauli_map, product, uniform_rows
from benchmarks.harness import FASTEST, OURS, Workload

QISKIT_ML = "Qiskit ML"


def our_kernel(encoding, rows):
    from qmlcli import QuantumKernel

    return partial(QuantumKernel(encoding), rows)


def _squared_overlaps(states):
    products = states.conj() @ states.T
    return products.real**2 + products.imag**2


def _qulacs(circuit, rows):
    prepared = QulacsCircuit(circuit, rows.shape[1])
    return lambda: _squared_overlaps(np.array([state.get_vector() for state in prepared.states(rows)]))


def _jax(circuit, rows):
    import jax
    import pennylane as qml

    @jax_node(rows.shape[1])
    def states(x):
        in_pennylane(circuit(x))
        return qml.state()

    compiled = jax.jit(lambda columns: _squared_overlaps(states(columns)))
    return lambda: np.asarray(compiled(rows.T))


def _qiskit_ml(rows, is_share):
    from qiskit.circuit.library import zz_feature_map
    from qiskit_machine_learning.kernels import FidelityStatevectorKernel

    kernel = FidelityStatevectorKernel(feature_map=zz_feature_map(rows.shape[1]), enforce_psd=False)
    return lambda: kernel.evaluate(rows)[0 if is_share else slice(None)]


def _contenders(encoding, circuit, rows):
    return {
        OURS: partial(our_kernel, encoding, rows),
        "Qulacs": partial(_qulacs, circuit, rows),
        "PennyLane + JAX": partial(_jax, circuit, rows),
    }


def _zz(n_qubits, n_rows, target, share=1):
    """Qiskit ML gets one row in `share`. Its time is multiplied by only that, as if it grew linearly."""
    rows = uniform_rows(n_rows, n_qubits)
    return Workload(
        f"kernel: ZZ, {n_qubits} qubits × {n_rows} rows",
        _contenders("zz", pauli_map, rows) | {QISKIT_ML: partial(_qiskit_ml, rows[: n_rows // share], share > 1)},
        targets={FASTEST: target, QISKIT_ML: 200},
        scaled={QISKIT_ML: share} if share > 1 else {},
    )


def _other(name, encoding, circuit, n_qubits, n_rows):
    contenders = _contenders(encoding, circuit, uniform_rows(n_rows, n_qubits))
    return Workload(f"kernel shape: {name}, {n_qubits} qubits × {n_rows} rows", contenders, targets={FASTEST: 2})


WORKLOADS = [
    _zz(4, 2000, 2),
    _zz(8, 1000, 5),
    _zz(12, 500, 20),
    _zz(16, 200, 20, share=10),
    _zz(20, 24, 20, share=12),
    _other("product", "angle", product, 9, 777),
    _other("X and YY", {"kind": "pauli", "paulis": ["X", "YY"]}, partial(pauli_map, single="X", double="YY"), 11, 301),
    _other(
        "linear ZZ, 15 repetitions",
        {"kind": "zz", "reps": 15, "entanglement": "linear"},
        partial(pauli_map, reps=15, linear=True),
        7,
        333,
    ),
    _other("ZZ", "zz", pauli_map, 3, 101),
    _other("ZZ", "zz", pauli_map, 15, 3),
]
