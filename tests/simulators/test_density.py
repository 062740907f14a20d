import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.circuit.library import CXGate, CZGate, ECRGate, RZGate
from qiskit.quantum_info import PTM, DensityMatrix, Operator, pauli_basis, random_quantum_channel

from qmlcli.simulators import density
from qmlcli.simulators.density import Channel, Program, Turn
from tests.strategies import seeds


def random_steps(rng, n_qubits):
    for kind in rng.integers(3 if n_qubits > 1 else 2, size=15):
        qubits = tuple(rng.permutation(n_qubits).tolist())
        if kind == 0:
            yield Turn(qubits[0], int(rng.integers(2)), rng.normal())
        elif kind == 1:
            yield Channel(qubits[:1], PTM(random_quantum_channel(2, seed=rng)).data.real)
        else:
            ideal = density.unitary_channel([CXGate, CZGate, ECRGate][rng.integers(3)]().to_matrix()).round()
            yield Channel(qubits[:2], density.depolarising(rng.uniform(0, 0.2), 2) @ ideal)


@given(seeds, st.integers(1, 4))
def test_forwards_is_qiskits_evolution_and_backwards_its_adjoint(seed, n_qubits):
    rng = np.random.default_rng(seed)
    steps, angles = list(random_steps(rng, n_qubits)), rng.normal(size=(11, 2))
    states = Program(n_qubits, steps).evolve(angles, np.ones((1, 2**n_qubits)), range(n_qubits))

    expected = DensityMatrix.from_label("0" * n_qubits)
    for step in steps:
        if isinstance(step, Turn):
            expected = expected.evolve(RZGate(step.scale * angles[-1, step.column]), [step.qubit])
        else:
            expected = expected.evolve(PTM(step.matrix), list(step.qubits))
    paulis = [expected.expectation_value(word).real for word in pauli_basis(n_qubits)]
    assert states[-1, : 4**n_qubits] == pytest.approx(paulis, abs=1e-12)

    effects, last = rng.normal(size=(3, 2)), [n_qubits - 1]
    pulled = Program(n_qubits, density.backwards(steps)).evolve(angles, effects, last, density.z_words(range(n_qubits)))
    assert pulled.sum(axis=1) == pytest.approx((states[:, density.z_words(last)] @ effects.T).ravel())


@pytest.mark.parametrize("gate", [ECRGate(), CXGate(), RZGate(0.3)])
def test_unitary_channels_are_qiskits(gate):
    assert density.unitary_channel(gate.to_matrix()) == pytest.approx(PTM(Operator(gate)).data.real)
