"""What a device can run, and how it errs."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import InstructionProperties, Target

from qmlcli.backends.devices.calibration import Calibration, GateCalibration, QubitCalibration
from qmlcli.spec.noise import ErrorRates, NoiseSpec, SavedCalibration


class Relaxation(NamedTuple):
    t1: float
    t2: float
    seconds: float

    @property
    def survival(self) -> tuple[float, float]:
        """What remains of the excited population, and of coherence."""
        return math.exp(-self.seconds / self.t1), math.exp(-self.seconds / self.t2)


class GateNoise(NamedTuple):
    """After the gate, its qubits are fully mixed with the chance `depolarising`, and then each relaxes."""

    depolarising: float = 0.0
    relaxations: tuple[Relaxation, ...] = ()  # one for each qubit, or none


@dataclass(frozen=True, eq=False)
class CalibratedDevice:
    calibration: Calibration

    @property
    def description(self) -> str:
        return f"{self.calibration.name}, calibrated {self.calibration.date}"

    @cached_property
    def target(self) -> Target:
        places: dict[str, dict[tuple[int, ...], Any]] = defaultdict(dict)
        for (name, qubits), gate in self._gates.items():
            places[name][qubits] = InstructionProperties(gate.seconds, gate.error)
        for index, qubit in enumerate(self.calibration.qubits):
            if (index,) in places["sx"]:
                places["measure"][index,] = InstructionProperties(qubit.readout_seconds, sum(qubit.misread) / 2)
        return _target(len(self.calibration.qubits), places)

    def misread(self, qubit: int) -> tuple[float, float]:
        return self.calibration.qubits[qubit].misread

    def gate_noise(self, name: str, qubits: tuple[int, ...]) -> GateNoise:
        """Aer's model: relaxation for the gate's length, and depolarising for the rest of its error."""
        gate, size = self._gates[name, qubits], 2 ** len(qubits)
        relaxing = qubits if gate.seconds else ()
        relaxations = tuple(_relaxation(self.calibration.qubits[q], gate.seconds) for q in relaxing)
        process_fidelity = math.prod((1 + a + 2 * b) / 4 for a, b in (each.survival for each in relaxations))
        fidelity = (size * process_fidelity + 1) / (size + 1)
        unexplained = min(gate.error, size / (size + 1)) - (1 - fidelity)
        if unexplained <= 0:
            return GateNoise(0.0, relaxations)
        return GateNoise(size * unexplained / max(size * fidelity - 1, unexplained * (size - 1 / size)), relaxations)

    @cached_property
    def _gates(self) -> dict[tuple[str, tuple[int, ...]], GateCalibration]:
        return {(gate.name, gate.qubits): gate for gate in self.calibration.gates}


@dataclass(frozen=True)
class UniformDevice:
    """As many qubits as are wanted, all connected and all alike."""

    rates: ErrorRates

    @property
    def description(self) -> str:
        errors = ", ".join(f"{name} error {rate:g}" for name, rate in self.rates if rate)
        return f"all-to-all, {errors or 'no errors'}"

    @cached_property
    def target(self) -> Target:
        return _target(None, dict.fromkeys(("rz", "sx", "x", "cx", "measure")))

    def misread(self, qubit: int) -> tuple[float, float]:
        return self.rates.readout, self.rates.readout

    def gate_noise(self, name: str, qubits: tuple[int, ...]) -> GateNoise:
        return GateNoise({"rz": 0.0, "cx": self.rates.two_qubit}.get(name, self.rates.one_qubit))


Device = CalibratedDevice | UniformDevice


def device_for(noise: NoiseSpec) -> Device:
    if isinstance(noise, str):
        return fake_device(noise)
    if isinstance(noise, SavedCalibration):
        return calibrated_device(Calibration.load(noise.calibration))
    return UniformDevice(noise or ErrorRates())


@lru_cache(maxsize=8)
def fake_device(name: str) -> CalibratedDevice:
    return CalibratedDevice(Calibration.of_fake(name))


@lru_cache(maxsize=8)
def calibrated_device(calibration: Calibration) -> CalibratedDevice:
    """One device for equal calibrations, so that the runs of a sweep share its prepared circuits."""
    return CalibratedDevice(calibration)


def _target(n_qubits: int | None, places: dict[str, Any]) -> Target:
    target, operations = Target(num_qubits=n_qubits), get_standard_gate_name_mapping()
    for name, properties in places.items():
        target.add_instruction(operations[name], properties)
    return target


def _relaxation(qubit: QubitCalibration, seconds: float) -> Relaxation:
    t1 = qubit.t1 or math.inf
    return Relaxation(t1, min(qubit.t2 or math.inf, 2 * t1), seconds)
