"""The noiseless simulator, exact or with shots. It picks the cheapest exact method for each job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qmlcli.backends.contract import Backend, Expectations, Pullback, Request
from qmlcli.backends.cost import Cost, Demand
from qmlcli.backends.sampling import sample_fractions, sample_terms, shot_stream
from qmlcli.circuits.amplitudes import unrolled, unrolled_rows
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit
from qmlcli.circuits.terms import Terms
from qmlcli.simulators.statevector import expectations as vector_expectations
from qmlcli.simulators.statevector import overlaps as vector_overlaps
from qmlcli.simulators.statevector.products import mirror
from qmlcli.spec.backends import SimulatorSpec
from qmlcli.support.arrays import Array, coarse, digest
from qmlcli.support.checkpoints import Checkpoint
from qmlcli.support.memory import BASELINE_BYTES, memory_limit, require_memory

_MPS = "matrix product states"
# State vectors that take less than this are not worth replacing.
_QUICK_SECONDS = 1.0
_WAYS_OUT = (
    "Use fewer features (preprocess.pca), amplitude encoding, linear entanglement with few repetitions, "
    "or fewer rows (dataset.subsample, or kernel: nystroem)."
)


class _Route(NamedTuple):
    method: str
    seconds: float
    memory: float


@dataclass(eq=False)
class Simulator(Backend):
    spec: SimulatorSpec
    methods: set[str] = field(default_factory=set)
    discarded_weight: float = 0.0

    def measure(self, requests: Sequence[Request]) -> list[Array]:
        return [self._measure(request) for request in requests]

    def expectations(self, circuit: Circuit, rows: Array, terms: Terms) -> Expectations:
        by_shift_rule = super().expectations
        if (
            self.spec.shots
            or self._route(Demand(circuit, len(rows), terms, gradient=bool(circuit.n_weights))).method == _MPS
        ):
            return by_shift_rule(circuit, rows, terms)
        exact = vector_expectations.expectations(circuit, rows, terms, self._max_bytes)
        circuits_a_row = [Demand(circuit, 1, terms, gradient=gradient).circuits for gradient in (False, True)]

        def evaluate(
            weights: Array, *, batch: Array | None = None, gradient: bool = False, draw: int = 0
        ) -> tuple[Array, Pullback]:
            if weights.ndim == 2:
                values, pullbacks = zip(*(evaluate(each, batch=batch) for each in weights), strict=True)
                return np.vstack(values), pullbacks[0]
            self.usage.add(circuits_a_row[gradient] * len(rows if batch is None else batch), None)
            return exact(weights, batch, gradient)

        return evaluate

    def overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None, draw: int = 0) -> Array:
        demand = Demand(circuit, len(rows), others=None if others is None else len(others))
        self.usage.add(demand.circuits, self.spec.shots)
        matrix = self.exact_overlaps(circuit, weights, rows, others)
        if self.spec.shots:
            sides = (coarse(each) for each in (weights, rows, others) if each is not None)
            rng = shot_stream(self.seed, digest(circuit.digest, *sides, draw))
            for index, row in enumerate(matrix):
                first = index + 1 if others is None else 0
                row[first:] = sample_fractions(row[first:], self.spec.shots, rng)
            if others is None:
                mirror(matrix)
        return matrix

    def exact_overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None) -> Array:
        def checkpoint(piece: object) -> Checkpoint:
            return Checkpoint(self.workspace.checkpoints, digest(circuit.digest, weights, rows, others, piece))

        if self._route(Demand(circuit, len(rows), others=None if others is None else len(others))).method != _MPS:
            return vector_overlaps.overlaps(circuit, weights, rows, others, self._max_bytes, checkpoint)
        from qmlcli.simulators import mps

        right = None if others is None else self._chains(circuit, weights, others)
        return mps.overlaps(self._chains(circuit, weights, rows), right, checkpoint(_MPS))

    def self_overlaps(self, circuit: Circuit, weights: Array, rows: Array) -> Array:
        self.usage.add(len(rows), self.spec.shots)
        return np.ones(len(rows))

    def overlaps_with_gradient(
        self, circuit: Circuit, weights: Array, rows: Array, draw: int = 0
    ) -> tuple[Array, Pullback]:
        demand = Demand(circuit, len(rows), gradient=True)
        if self.spec.shots or self._route(demand).method == _MPS:
            return super().overlaps_with_gradient(circuit, weights, rows, draw)
        self.usage.add(demand.circuits, None)
        return vector_overlaps.overlaps_with_gradient(circuit, weights, rows)

    def estimate(self, demands: Sequence[Demand]) -> Cost:
        routes = [self._choose(self._as_simulated(demand)) for demand in demands]
        methods = ", ".join(dict.fromkeys(route.method for route in routes))
        memory = max((route.memory for route in routes), default=0.0)
        return replace(super().estimate(demands), memory=memory, method=methods or None)

    def seconds(self, demands: Sequence[Demand]) -> float:
        """A rough guess from the circuits' structure, the same on every machine."""
        return sum(demand.calls * self._choose(self._as_simulated(demand)).seconds for demand in demands)

    def provenance(self) -> dict[str, Any]:
        truncated = {} if self.spec.truncation is None else {"discarded_weight": self.discarded_weight}
        return {**super().provenance(), "method": ", ".join(sorted(self.methods)), **truncated}

    @cached_property
    def _max_bytes(self) -> float:
        return memory_limit(self.spec.memory) - BASELINE_BYTES

    def _measure(self, request: Request) -> Array:
        def exact(angles: Array, terms: Terms) -> Array:
            if self._route(Demand(request.template, len(angles), terms)).method != _MPS:
                evaluate = vector_expectations.expectations(request.template, angles, terms, self._max_bytes)
                return evaluate(NO_WEIGHTS, None, False)[0]
            from qmlcli.simulators import mps

            pieces = np.array_split(angles, 1 + len(angles) // 1024)
            return np.vstack([mps.expectations(self._chains(request.template, NO_WEIGHTS, p), terms) for p in pieces])

        self.usage.add(len(request.angles), self.spec.shots)
        if not self.spec.shots:
            return exact(request.angles, request.terms)
        rng = shot_stream(self.seed, request.key)
        return sample_terms(exact, request.angles, request.terms, self.spec.shots, rng)

    def _chains(self, circuit: Circuit, weights: Array, rows: Array) -> Any:
        from qmlcli.simulators import mps

        rows, circuit = unrolled_rows(circuit, rows), unrolled(circuit)
        states = mps.prepare(circuit, weights, rows, self.spec.truncation, self._max_bytes)
        self.discarded_weight = max(self.discarded_weight, states.discarded_weight)
        return states

    def _as_simulated(self, demand: Demand) -> Demand:
        """With shots, all but plain overlaps take the general route, which runs shifted templates."""
        if not self.spec.shots or (demand.terms is None and not demand.gradient):
            return demand
        template, terms = demand.requests[0]
        return Demand(template, demand.rows_a_request, terms)

    def _route(self, demand: Demand) -> _Route:
        route = self._choose(demand)
        self.methods.add(route.method)
        return route

    def _choose(self, demand: Demand) -> _Route:
        routes = [] if self.spec.method == "mps" else [self._by_vectors(demand)]
        suffices = routes and routes[0].memory <= self._max_bytes and routes[0].seconds < _QUICK_SECONDS
        if self.spec.method != "statevector" and not suffices:
            routes.append(self._by_chains(demand))
        fitting = [route for route in routes if route.memory <= self._max_bytes]
        best = min(fitting, key=lambda route: route.seconds) if fitting else min(routes, key=lambda r: r.memory)
        if not fitting:
            job = f"Simulating {demand.circuit.n_qubits} qubits for {demand.rows:,} rows"
            require_memory(best.memory, self.spec.memory, job, _WAYS_OUT)
        return best

    def _by_vectors(self, demand: Demand) -> _Route:
        circuit, terms = demand.circuit, demand.terms
        if terms is not None:
            cost = vector_expectations.cost(circuit, terms, demand.rows, demand.gradient, self._max_bytes)
            return _Route(vector_expectations.describe(circuit, terms), *cost)
        seconds, memory = vector_overlaps.cost(circuit, demand.rows, demand.others, self._max_bytes)
        if demand.gradient:
            return _Route("state vectors", 4 * seconds, vector_overlaps.gradient_bytes(circuit, demand.rows))
        return _Route(vector_overlaps.describe(circuit), seconds, memory)

    def _by_chains(self, demand: Demand) -> _Route:
        from qmlcli.simulators import mps

        is_bounded = self.spec.truncation is None  # else only preparing the states shows how large they are
        if demand.terms is None and not demand.gradient:
            n_states, entries = demand.rows + (demand.others or 0), demand.rows * (demand.others or demand.rows)
            seconds, memory = mps.cost(unrolled(demand.circuit), n_states, demand.points)
            return _Route(_MPS, seconds, memory * is_bounded + 8 * entries)
        template = demand.requests[0][0]
        seconds, _ = mps.cost(template, demand.circuits, demand.circuits)
        _, memory = mps.cost(template, min(demand.rows_a_request, 1024), 0)
        return _Route(_MPS, seconds, memory * is_bounded + 16 * demand.rows_a_request * template.n_features)
