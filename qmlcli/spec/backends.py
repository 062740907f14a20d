"""Where circuits run."""

from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, model_validator

from qmlcli.spec import limits
from qmlcli.spec.base import BARE_WORD, BY_KIND, Count, Fraction, Incidental, Index, Positive, Section, default_kind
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
    device: Annotated[str, Field(pattern=r"^\w[\w.-]{0,63}$")] | None = None
    """The device's name. Without it, the least busy one is picked and kept for the command."""
    instance: Annotated[str | None, Incidental()] = None
    """The instance to charge, by name or CRN. Without it: the one saved with the account, or a free one."""
    dynamical_decoupling: Literal[False, True, "XX", "XpXm", "XY4"] = False
    """Pulses that refocus idle qubits: a sequence, or `true` for XX."""
    twirling: bool = False
    """Pauli twirling of two-qubit gates and of measurements."""
    randomisations: Count = 8
    """With twirling, the random variants of each circuit. They share its shots equally."""
    max_job_shots: Annotated[Count, Incidental()] = 10_000_000
    """The most shots in one job, over all its circuits. The default is the service's limit."""
    max_job_circuits: Annotated[Count | None, Incidental()] = None
    """The most circuits in one job."""
    jobs_per_minute: Annotated[Count, Incidental()] = 5
    """The most jobs submitted in a minute. The default is the service's limit."""
    retries: Annotated[Index, Incidental()] = 2
    """How often a job that failed or never arrived is sent again before the command stops."""
    poll_seconds: Annotated[Positive, Field(le=3600), Incidental()] = 10.0
    """The wait between looks at the queue. The waits before a request is tried again are multiples of it."""
    timeout_seconds: Annotated[Positive, Field(le=3600), Incidental()] = 120.0
    """How long a connection may stay silent; five times as long while a job is sent."""

    @model_validator(mode="after")
    def _shots_fit(self) -> Self:
        if self.shots > self.max_job_shots:
            raise ValueError(f"one job holds at most {self.max_job_shots:,} shots: lower `shots`")
        if self.twirling and self.shots % self.randomisations:
            raise ValueError(
                f"twirling shares {self.shots} shots equally among {self.randomisations} randomisations: "
                "make `shots` a multiple of `randomisations`"
            )
        return self


BackendSpec = Annotated[SimulatorSpec | AerSpec | IbmSpec, BY_KIND, BARE_WORD, default_kind("simulator")]
