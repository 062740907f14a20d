"""Noise for the simulated back ends."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from qmlcli.spec.base import Fraction, Section, SpecPath
from qmlcli.support.errors import suggestion


class SavedCalibration(Section):
    """The noise of the device on which an earlier run was measured."""

    calibration: SpecPath
    """The `calibration.json` in that run's folder."""


class ErrorRates(Section):
    """The same errors everywhere, on a device with the gates RZ, SX, X and CX and every pair connected."""

    one_qubit: Fraction = 0.0
    """The chance that an SX or an X leaves its qubit fully mixed. RZ is free of error, as on a device."""
    two_qubit: Fraction = 0.0
    """The chance that a CX leaves its two qubits fully mixed."""
    readout: Fraction = 0.0
    """The chance that a measured bit is flipped."""


@cache
def fake_devices() -> dict[str, Path]:
    """The folder of each snapshot in qiskit-ibm-runtime, found without the second that importing it takes."""
    package = find_spec("qiskit_ibm_runtime")
    assert package and package.origin
    snapshots = Path(package.origin).parent.glob("fake_provider/backends/*/props_*.json")
    return {f"fake_{path.parent.name}": path.parent for path in sorted(snapshots)}


def _one_form(value: Any, info: ValidationInfo) -> Any:
    """Picks the form first, so that a mistake is reported once and not for each form."""
    if value is None or value == "none":
        return None
    if isinstance(value, SavedCalibration | ErrorRates):
        return value
    if isinstance(value, str):
        if value.endswith(".json"):
            raise ValueError(f"to use a saved calibration, write {{calibration: {value}}}")
        if value not in fake_devices():
            nearest = suggestion(value.replace("ibm_", "fake_"), fake_devices())
            raise ValueError(f"'{value}' is not a bundled device. {nearest}")
        return value
    if not isinstance(value, dict):
        raise ValueError(
            "expected a device such as fake_manila, {calibration: FILE}, or rates such as {two_qubit: 0.01}"
        )
    keys = [*SavedCalibration.model_fields, *ErrorRates.model_fields]
    if unknown := [key for key in value if key not in keys]:
        raise ValueError(f"unknown key '{unknown[0]}'. {suggestion(unknown[0], keys)}")
    if "calibration" in value and len(value) > 1:
        raise ValueError("a calibration has its own error rates: give `calibration` or rates, not both")
    form = SavedCalibration if "calibration" in value else ErrorRates
    return form.model_validate(value, context=info.context)


NoiseSpec = Annotated[str | SavedCalibration | ErrorRates | None, BeforeValidator(_one_form)]
