"""A template in a device's own gates: transpiled once, then run for many rows of angles."""

import io
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from qiskit import qpy
from qiskit.circuit import ClassicalRegister, Parameter, QuantumCircuit
from qiskit.transpiler import TranspilerError, generate_preset_pass_manager

from qmlcli.backends.devices.device import Device
from qmlcli.backends.devices.readout import measured_qubits
from qmlcli.circuits.circuit import Circuit, Gate
from qmlcli.circuits.export import to_qiskit
from qmlcli.circuits.terms import Terms
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError, RunError

REGISTER = "bits"
# Not the run's seed: runs that differ in their seed should differ in their shots, not in their circuit.
_TRANSPILER_SEED = 0


class NativeGate(NamedTuple):
    name: str
    qubits: tuple[int, ...]  # the device's
    angle: Any = None  # of an RZ: a number, or a Qiskit expression


@dataclass(frozen=True, eq=False)
class Prepared:
    """Bit i of the register is the i-th of `measured_qubits(terms)`, wherever routing has moved it."""

    circuit: QuantumCircuit
    device: Device

    def values(self, angles: Array) -> Array:
        """The rows of values for `circuit.parameters`, of which the transpiler may have deleted some."""
        require_finite(angles)
        return angles[:, [column_of(parameter) for parameter in self.circuit.parameters]]

    @cached_property
    def gates(self) -> tuple[NativeGate, ...]:
        return tuple(
            NativeGate(each.name, self._places(each), *each.params)
            for each in self.circuit.data
            if each.name not in ("barrier", "measure")
        )

    @cached_property
    def measured(self) -> tuple[int, ...]:
        """The device's qubit behind each bit."""
        sources = {
            self.circuit.find_bit(each.clbits[0]).index: self._places(each)[0]
            for each in self.circuit.data
            if each.name == "measure"
        }
        return tuple(sources[bit] for bit in range(len(sources)))

    @cached_property
    def used(self) -> dict[int, int]:
        """Numbers from 0 for the device's qubits that take part: in the template's order, then any spare."""
        active = {qubit for gate in self.gates for qubit in gate.qubits}.union(self.measured)
        order = self.circuit.layout.initial_index_layout() if self.circuit.layout else sorted(active)
        return {qubit: number for number, qubit in enumerate(q for q in order if q in active)}

    @cached_property
    def confusion(self) -> Array:
        """For each bit, the chance that each true value (rows) is read as each value (columns)."""
        return np.array([[[1 - up, up], [down, 1 - down]] for up, down in map(self.device.misread, self.measured)])

    @cached_property
    def depth(self) -> int:
        return self.circuit.depth()

    @cached_property
    def two_qubit_gates(self) -> int:
        return sum(len(gate.qubits) == 2 for gate in self.gates)

    @cached_property
    def seconds(self) -> float:
        """One shot on a calibrated device, with its readout but without the delay before the next."""
        return self.circuit.estimate_duration(self.device.target)

    def summary(self) -> dict[str, Any]:
        return {"qubits": list(self.used), "depth": self.depth, "two_qubit_gates": self.two_qubit_gates}

    def to_qpy(self) -> bytes:
        buffer = io.BytesIO()
        qpy.dump(self.circuit, buffer)
        return buffer.getvalue()

    @classmethod
    def from_qpy(cls, content: bytes, device: Device) -> Self:
        return cls(qpy.load(io.BytesIO(content))[0], device)

    def _places(self, instruction: Any) -> tuple[int, ...]:
        return tuple(self._indices[qubit] for qubit in instruction.qubits)

    @cached_property
    def _indices(self) -> dict[Any, int]:
        return {qubit: index for index, qubit in enumerate(self.circuit.qubits)}


def prepare(device: Device, template: Circuit, terms: Terms) -> Prepared:
    """The template, with a measurement of each qubit that the terms use."""
    return _transpiled(device, template.n_qubits, template.n_features, template.gates, measured_qubits(terms))


def require_finite(*angles: Array) -> None:
    if not all(np.isfinite(each).all() for each in angles):
        raise RunError("A gate angle is not a finite number. Scale the features, or lower the learning rate.")


def column_of(parameter: Parameter) -> int:
    """The column of angles that the parameter x[i] stands for."""
    return int(parameter.name[2:-1])


@lru_cache(maxsize=32)
def _transpiled(
    device: Device, n_qubits: int, n_features: int, gates: tuple[Gate, ...], measured: tuple[int, ...]
) -> Prepared:
    target = device.target
    ways_out = "Use another device, or fewer features (preprocess.pca)."
    if target.num_qubits and n_qubits > target.num_qubits:
        raise InputError(
            f"The circuit has {n_qubits} qubits, and the device ({device.description}) "
            f"has {target.num_qubits}. {ways_out}"
        )
    circuit = to_qiskit(Circuit(n_qubits, n_features, gates))
    circuit.add_register(register := ClassicalRegister(len(measured), REGISTER))
    circuit.measure(measured, register)
    try:
        native = generate_preset_pass_manager(2, target=target, seed_transpiler=_TRANSPILER_SEED).run(circuit)
    except TranspilerError as error:
        raise InputError(
            f"The circuit does not fit the working gates of the device ({device.description}): "
            f"{error.message.rstrip('.')}. {ways_out}"
        ) from None
    native.global_phase = 0  # it could hold parameters that no gate has
    prepared = Prepared(native, device)
    for name, qubits in {gate[:2] for gate in prepared.gates}:
        if not target.instruction_supported(name, qubits):
            raise RunError(f"Transpiling left the gate {name} on qubits {list(qubits)}, which the device lacks.")
    return prepared
