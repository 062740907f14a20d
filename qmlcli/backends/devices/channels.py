"""A prepared circuit with its device's noise, on density matrices of only the qubits that it uses."""

from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, reduce

import numpy as np
from qiskit.circuit import ParameterExpression
from qiskit.circuit.library import get_standard_gate_name_mapping

from qmlcli.backends.devices.device import Device
from qmlcli.backends.devices.prepared import NativeGate, Prepared, column_of
from qmlcli.backends.devices.readout import outcome_table
from qmlcli.simulators import density
from qmlcli.simulators.density import Channel, Program, Step, Turn
from qmlcli.support.arrays import Array

# From a diagonal operator's values on 0 and 1 to its parts along I and Z.
_TO_PAULI = np.array([[0.5, 0.5], [0.5, -0.5]])


class NoisyCircuit:
    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared
        self.width = len(prepared.used)
        self._measured = [prepared.used[qubit] for qubit in prepared.measured]
        self.steps = [step for gate in prepared.gates for step in self._steps_of(gate)]
        self._all_zeros = np.ones((1, 2**self.width))
        # For each bit: the parts along I and Z (rows) of reading 0 and of reading 1 (columns).
        self._readings = _TO_PAULI @ prepared.confusion

    @cached_property
    def program(self) -> Program:
        return Program(self.width, self.steps)

    def effects_of(self, factors: Array) -> Array:
        """Terms, given by their `bit_factors`, as the operators that noisy readout really measures."""
        return outcome_table(np.einsum("bpr,nbr->nbp", self._readings, factors))

    @cached_property
    def outcome_effects(self) -> Array:
        """The same for each outcome of the bits."""
        return reduce(np.kron, self._readings[::-1]).T.copy()

    def expect(self, angles: Array, effects: Array) -> Array:
        """Rows by effects."""
        picks = density.z_words(self._measured)
        return self.program.evolve(angles, self._all_zeros, range(self.width), picks) @ effects.T

    def states(self, left: Array) -> Array:
        """For an overlap template: the state that each row of the first half's angles prepares."""
        return _halves(self, left.shape[1])[0].evolve(left, self._all_zeros, range(self.width))

    def pulled_back(self, right: Array, effects: Array) -> Array:
        """For each row of the second half's angles, then each effect: what it measures of those states."""
        return _halves(self, right.shape[1])[1].evolve(right, effects, self._measured)

    def _steps_of(self, gate: NativeGate) -> Iterator[Step]:
        qubits = tuple(self.prepared.used[qubit] for qubit in gate.qubits)
        if isinstance(gate.angle, ParameterExpression):
            # The transpiler only adds angles, so the expression is linear.
            parameters = sorted(gate.angle.parameters, key=column_of)
            yield from (Turn(qubits[0], column_of(p), float(gate.angle.gradient(p))) for p in parameters)
            gate = gate._replace(angle=gate.angle.bind_all(dict.fromkeys(parameters, 0.0)))
        if gate.angle:
            yield Channel(qubits, density.z_rotation(float(gate.angle)))
        for places, matrix in _noisy_gate(self.prepared.device, gate.name, gate.qubits):
            yield Channel(qubits[places], matrix)


@lru_cache(maxsize=16)
def noisy_circuit(prepared: Prepared) -> NoisyCircuit:
    return NoisyCircuit(prepared)


@lru_cache(maxsize=4)
def _halves(circuit: NoisyCircuit, n_columns: int) -> tuple[Program, Program]:
    """Cut after the last turn by the first row's angles. The barrier keeps the second row's beyond it."""
    steps = circuit.steps
    firsts = [i for i, step in enumerate(steps) if isinstance(step, Turn) and step.column < n_columns]
    cut = max(firsts, default=-1) + 1
    assert all(step.column < n_columns for step in steps[:cut] if isinstance(step, Turn))
    second = [s._replace(column=s.column - n_columns) if isinstance(s, Turn) else s for s in steps[cut:]]
    return Program(circuit.width, steps[:cut]), Program(circuit.width, density.backwards(second))


@lru_cache(maxsize=256)
def _noisy_gate(device: Device, name: str, qubits: tuple[int, ...]) -> list[tuple[slice, Array]]:
    """The channels of a gate, apart from any angle, each with the place of its qubits among the gate's."""
    noise = device.gate_noise(name, qubits)
    channels = [(slice(None), density.depolarising(noise.depolarising, len(qubits)) @ _ideal(name))]
    for place, each in enumerate(noise.relaxations):
        channels.append((slice(place, place + 1), density.relaxation(*each.survival)))
    return channels


@cache
def _ideal(name: str) -> Array:
    unitary = np.eye(2) if name == "rz" else get_standard_gate_name_mapping()[name].to_matrix()
    return density.unitary_channel(unitary).round()
