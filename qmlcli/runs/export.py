"""A run's circuit, for other tools."""

import io

from qiskit import QuantumCircuit, qasm3, qpy

from qmlcli.circuits.amplitudes import unrolled
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.export import to_qiskit
from qmlcli.circuits.expressions import constant
from qmlcli.runs.predict import Run
from qmlcli.support.errors import InputError


def trained_circuit(run: Run) -> Circuit | None:
    """With the trained weights put in. None for a classical model."""
    model = run.model()
    circuit = model.circuit(model.n_features_in_)
    if circuit is None:
        return None
    weights = model.state()["weights"]
    return circuit.substituted(lambda leaf: constant(weights[int(leaf.value)]) if leaf.trainable else leaf)


def qiskit_circuit(run: Run) -> QuantumCircuit:
    """Its free parameters are the preprocessed features; for amplitude encoding, the angles that load them."""
    if (circuit := trained_circuit(run)) is None:
        raise InputError(f"{run.path} holds a classical model, which has no circuit.")
    return to_qiskit(unrolled(circuit), feature_name="features")


def exported(run: Run, as_qpy: bool) -> bytes:
    circuit = qiskit_circuit(run)
    if as_qpy:
        content = io.BytesIO()
        qpy.dump(circuit, content)
        return content.getvalue()
    return qasm3.dumps(circuit).encode()
