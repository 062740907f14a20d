"""A device's qubits and gates with their measured errors, as plain data. Times are in seconds."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from qmlcli.spec.base import Fraction, Index, Positive
from qmlcli.spec.noise import fake_devices
from qmlcli.support.errors import InputError
from qmlcli.support.files import write_atomically

GATE_WIDTHS = {"rz": 1, "sx": 1, "x": 1, "cx": 2, "cz": 2, "ecr": 2}
# The oldest snapshots know the frame change and the quarter-turn pulse by other names.
_OLD_NAMES = {"u1": "rz", "u2": "sx"}
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_USUAL_REP_DELAY = 250e-6

Seconds = Annotated[float, Field(ge=0)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class QubitCalibration(_Record):
    t1: Positive | None
    t2: Positive | None
    misread: tuple[Fraction, Fraction]  # the chances that 0 is read as 1, and 1 as 0
    readout_seconds: Seconds


class GateCalibration(_Record):
    name: str
    qubits: tuple[Index, ...]
    error: Fraction  # average infidelity
    seconds: Seconds


class Calibration(_Record):
    format: Literal[1] = 1
    name: str
    date: str
    rep_delay: Seconds  # between one shot and the next
    qubits: tuple[QubitCalibration, ...]
    gates: Annotated[tuple[GateCalibration, ...], Field(min_length=1)]  # those in working order

    @model_validator(mode="after")
    def _gates_fit(self) -> Self:
        for gate in self.gates:
            width = GATE_WIDTHS.get(gate.name)
            if not width == len(gate.qubits) == len(set(gate.qubits)) or max(gate.qubits) >= len(self.qubits):
                raise ValueError(f"there can be no gate {gate.name!r} on qubits {list(gate.qubits)}")
        return self

    @classmethod
    def of_backend(cls, backend: Any) -> Self:
        """Today's calibration of one of qiskit-ibm-runtime's back ends."""
        configuration, properties = backend.configuration(), backend.properties()
        if properties is None:
            raise InputError(f"{backend.name} publishes no calibration. Choose another device.")
        delay = getattr(configuration, "default_rep_delay", _USUAL_REP_DELAY)
        return cls._of_properties(backend.name, properties.to_dict(), configuration.basis_gates, delay)

    @classmethod
    def of_fake(cls, name: str) -> Self:
        configuration, properties = (
            json.loads(next(fake_devices()[name].glob(f"{part}_*.json")).read_bytes()) for part in ("conf", "props")
        )
        # Qiskit gives a fake one readout error for both bits. So do we, to get the results that it gets.
        properties["qubits"] = [
            [figure for figure in qubit if not figure["name"].startswith("prob_meas")] for qubit in properties["qubits"]
        ]
        delay = configuration.get("default_rep_delay", _USUAL_REP_DELAY * 1e6) / 1e6
        return cls._of_properties(name, properties, configuration["basis_gates"], delay)

    @classmethod
    def _of_properties(cls, name: str, properties: dict[str, Any], basis: list[str], delay: float) -> Self:
        qubits = [_figures(qubit) for qubit in properties["qubits"]]
        faulty = {index for index, qubit in enumerate(qubits) if not qubit.get("operational", True)}
        gates = []
        for gate in properties["gates"]:
            kind, figures = _OLD_NAMES.get(gate["gate"], gate["gate"]), _figures(gate["parameters"])
            error, seconds = figures.get("gate_error", 0), figures.get("gate_length", 0)
            # IBM reports a coupler that it could not calibrate with an error of 1.
            works = figures.get("operational", True) and (error < 1 or len(gate["qubits"]) == 1)
            if gate["gate"] in basis and kind in GATE_WIDTHS and works and faulty.isdisjoint(gate["qubits"]):
                gates.append(GateCalibration(name=kind, qubits=gate["qubits"], error=error, seconds=seconds))
        if not any(gate.name == "rz" for gate in gates):  # some snapshots leave out what is free of error
            pulsed = [gate.qubits for gate in gates if gate.name == "sx"]
            gates += [GateCalibration(name="rz", qubits=place, error=0, seconds=0) for place in pulsed]
        date = str(properties["last_update_date"])[:10]
        return cls(name=name, date=date, rep_delay=delay, qubits=tuple(map(_qubit, qubits)), gates=tuple(gates))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read the calibration {path}: {error.strerror}.") from None
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"])) or "the file"
            raise InputError(
                f"{path} is not a saved calibration ({place}: {fault['msg']}). "
                "Use the calibration.json in the folder of a hardware run."
            ) from None

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1) + "\n")


def _figures(entries: list[dict[str, Any]]) -> dict[str, float]:
    return {entry["name"]: entry["value"] * _SECONDS.get(entry["unit"], 1.0) for entry in entries}


def _qubit(figures: dict[str, float]) -> QubitCalibration:
    either = figures.get("readout_error", 0.0)
    return QubitCalibration(
        t1=figures.get("T1") or None,
        t2=figures.get("T2") or None,
        misread=(figures.get("prob_meas1_prep0", either), figures.get("prob_meas0_prep1", either)),
        readout_seconds=figures.get("readout_length", 0.0),
    )
