"""What a model will ask of a back end, what that should cost, and what it did cost."""

from dataclasses import dataclass, field

from qmlcli.circuits.amplitudes import unrolled
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.terms import Terms, outcome, settings


@dataclass(frozen=True)
class Demand:
    """`calls` like calls to a back end: for the expectations of `terms`, or without them for overlaps."""

    circuit: Circuit
    rows: int
    terms: Terms | None = None
    others: int | None = None  # as in `Backend.overlaps`; 1 also stands for `self_overlaps`
    gradient: bool = False
    calls: int = 1
    training: bool = False  # part of training weights or of tuning, which `train_on` can move

    @property
    def points(self) -> int:
        """The rows, or the pairs of rows, that one call measures."""
        if self.terms is not None:
            return self.rows
        return self.rows * (self.rows - 1) // 2 if self.others is None else self.rows * self.others

    @property
    def rows_a_request(self) -> int:
        shifted = sum(gate.is_trainable for gate in self.circuit.gates) if self.gradient else 0
        return self.points * (1 + (4 if self.terms is None else 2) * shifted)

    @property
    def requests(self) -> list[tuple[Circuit, Terms]]:
        """The template and the terms of each request that one call gives to `measure`."""
        circuit = unrolled(self.circuit)
        if self.terms is None:
            return [(circuit.overlap_template, (outcome(0, range(circuit.n_qubits)),))]
        return [(group.circuit, group.terms) for group in settings(circuit.template, self.terms)]

    @property
    def circuits(self) -> int:
        """What a device would run. Simulators count the same, whatever shortcut they take."""
        n_settings = 1 if self.terms is None else len(settings(self.circuit, self.terms))
        return self.calls * self.rows_a_request * n_settings


@dataclass(frozen=True)
class Cost:
    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    memory: float = 0.0  # the back end's arrays at their peak, in bytes, the matrix that it returns included
    method: str | None = None  # how circuits are simulated
    device: str | None = None  # which description of a device the figures below come from
    depth: int | None = None  # of the deepest template, transpiled
    two_qubit_gates: int | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class Usage:
    circuits: int = 0
    shots: int = 0
    reused: int = 0  # further circuits, whose values an earlier run had measured

    def add(self, circuits: int, shots_each: int | None) -> None:
        self.circuits += circuits
        self.shots += circuits * (shots_each or 0)
