"""What the two back ends that imitate a device have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from qmlcli.backends.contract import Backend
from qmlcli.backends.cost import Cost, Demand
from qmlcli.backends.devices.device import Device, device_for
from qmlcli.backends.devices.prepared import Prepared, prepare
from qmlcli.backends.devices.readout import bit_factors
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.terms import Terms
from qmlcli.spec.backends import AerSpec, SimulatorSpec
from qmlcli.support import progress
from qmlcli.support.arrays import Array
from qmlcli.support.memory import require_memory


@dataclass(eq=False)
class SimulatedDevice(Backend):
    spec: SimulatorSpec | AerSpec
    _ran: dict[str, dict[str, Any]] = field(default_factory=dict, init=False, repr=False)

    ways_out = "Use fewer features (preprocess.pca), or fewer rows."

    @abstractmethod
    def method(self, prepared: Prepared) -> str:
        """How the circuit is simulated."""

    @abstractmethod
    def bytes_needed(self, prepared: Prepared, demand: Demand) -> float: ...

    @cached_property
    def device(self) -> Device:
        return device_for(self.spec.noise)

    def prepare(self, template: Circuit, terms: Terms) -> Prepared:
        return prepare(self.device, template, terms)

    def factors(self, prepared: Prepared, terms: Terms) -> Array:
        return bit_factors(terms, prepared.confusion if "readout" in self.spec.mitigation else None)

    def record(self, template: Circuit, prepared: Prepared, circuits: int) -> None:
        self.usage.add(circuits, self.spec.shots)
        self._ran[f"{template.digest}{prepared.measured}"] = prepared.summary() | {"method": self.method(prepared)}

    def require_memory(self, prepared: Prepared, needed: float) -> None:
        purpose = f"Simulating {len(prepared.used)} qubits ({self.method(prepared)})"
        require_memory(needed, self.memory_limit, purpose, self.ways_out)

    def estimate(self, demands: Sequence[Demand]) -> Cost:
        circuits, memory = [], 0.0
        for demand in demands:
            for template, terms in demand.requests:
                circuits.append(prepared := self.prepare(template, terms))
                self.factors(prepared, terms)
                self.require_memory(prepared, needed := self.bytes_needed(prepared, demand))
                memory = max(memory, needed)
        return replace(
            super().estimate(demands),
            memory=memory,
            method=", ".join(sorted(set(map(self.method, circuits)))) or None,
            device=self.device.description,
            depth=max((each.depth for each in circuits), default=None),
            two_qubit_gates=max((each.two_qubit_gates for each in circuits), default=None),
        )

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"device": self.device.description, "templates": [*self._ran.values()]}


def request_bytes(demand: Demand) -> float:
    """The angles and the values of one call by the general route, with the copies made of them."""
    n_angles, n_terms = demand.requests[0][0].n_features, len(demand.terms) if demand.terms else 1
    return 8.0 * demand.rows_a_request * (4 * n_angles + 2 * n_terms + 2)


def pieces(description: str, total: int, size: int) -> Iterator[slice]:
    """Slices that cover `total` items. If there are several, their progress is reported."""
    if total <= size:
        yield from [slice(0, total)] if total else []
        return
    with progress.task(description, total) as advance:
        for first in range(0, total, size):
            yield slice(first, stop := min(first + size, total))
            advance(stop - first)
