"""Where circuits run."""

from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, model_validator

from qmlcli.spec import limits
from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Fraction, Incidental, Positive, Section
from qmlcli.spec.noise import NoiseSpec

Shots = Annotated[Count, Field(le=limits.SHOTS)]


class _Backend(Section):
    kind: str
    shots: Shots | None = None
    """Measurements of each circuit. Without it, probabilities are exact."""
    mitigation: list[Literal["readout", "depolarising"]] = []
    """Corrections to apply. The scores without them are kept too."""
    train_on: Literal["backend", "simulator"] = "backend"
    """`simulator` trains weights and tunes on the exact simulator, and only evaluates here."""


class SimulatorSpec(_Backend):
    """The built-in simulator: exact unless `shots` or `noise` is given."""

    kind: Literal["simulator"] = "simulator"
    noise: NoiseSpec | None = None
    """A device's noise, or plain error rates."""
    method: Literal["auto", "statevector", "mps"] = "auto"
    """How noiseless circuits are simulated. `auto` picks the cheapest exact way."""
    truncation: Fraction | None = None
    """Lets matrix product states drop up to this weight at each gate, which makes them approximate."""
    memory: Annotated[ByteSize | None, Incidental()] = None
    """The most memory that a run may use, such as `4 GB`. The default is 80% of what is free."""

    @model_validator(mode="after")
    def _one_method(self) -> Self:
        if self.noise is not None and (self.method != "auto" or self.truncation is not None):
            raise ValueError("`method` and `truncation` apply without noise only: remove them, or `noise`")
        if self.method == "statevector" and self.truncation is not None:
            raise ValueError("state vectors are never truncated: remove `truncation`, or use `method: mps`")
        return self


class AerSpec(_Backend):
    """Qiskit Aer, which runs every circuit that a device would get."""

    kind: Literal["aer"] = "aer"
    noise: NoiseSpec | None = None
    """A device's noise, or plain error rates."""


class IbmSpec(_Backend):
    """IBM Quantum hardware."""

    kind: Literal["ibm"] = "ibm"
    shots: Shots = 1024
    """Measurements of each circuit."""
    max_qpu_seconds: Annotated[Positive, Incidental()]
    """The budget for the whole command, resumes included."""
    device: str | None = None
    """The device's name. Without it, the least busy one is picked and kept for the run."""
    instance: Annotated[str | None, Incidental()] = None
    """The instance to charge, by name or CRN. Without it, only a free one is used."""


BackendSpec = Annotated[SimulatorSpec | AerSpec | IbmSpec, BY_KIND, BARE_WORD]
