"""Expectations and their gradients, simulating only the light cone of what is measured."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.structure import light_cone, split_at_weights
from qmlcli.circuits.terms import Terms
from qmlcli.simulators import lanes
from qmlcli.simulators.statevector.engine import Engine, rough_seconds, state_bytes, work_bytes
from qmlcli.simulators.threads import thread_count
from qmlcli.support.arrays import Array

Result = tuple[Array, Callable[[Array], Array]]

# Keeping more states than this saves little: they come from main memory no faster than they are computed.
_STORE_BYTES = 1e9
_USUAL_ROWS = 128


class _Cone(NamedTuple):
    circuit: Circuit
    terms: Terms
    positions: list[int]  # among all the terms


@lru_cache(maxsize=32)
def _cones(circuit: Circuit, terms: Terms) -> list[_Cone]:
    """One cone for all the terms or, if that is cheaper, one for each set of measured qubits."""

    def cone(positions: list[int]) -> _Cone:
        part = light_cone(circuit, [terms[position] for position in positions])
        return _Cone(part.circuit, tuple(part.renumbered(terms[position]) for position in positions), positions)

    joint = cone(list(range(len(terms))))
    by_qubits = defaultdict(list)
    for position, term in enumerate(terms):
        by_qubits[frozenset(term.qubits)].append(position)
    apart, seconds_left = [], rough_seconds(joint.circuit, _USUAL_ROWS)
    spent = 0.0
    for positions in by_qubits.values() if len(by_qubits) > 1 else ():
        apart.append(cone(positions))
        spent += rough_seconds(apart[-1].circuit, _USUAL_ROWS)
        if spent >= seconds_left:
            return [joint]
    return apart or [joint]


def describe(circuit: Circuit, terms: Terms) -> str:
    widest = max(cone.circuit.n_qubits for cone in _cones(circuit, terms))
    return "state vectors" if widest == circuit.n_qubits else f"state vectors of light cones up to {widest} qubits"


def _stored_rows(cones: list[_Cone], max_bytes: float) -> int:
    """For how many rows each cone may keep two states: the one before its weights, and the final one."""
    working = sum(work_bytes(cone.circuit, _USUAL_ROWS, gradient=True) for cone in cones)
    row_bytes = 2 * sum(state_bytes(cone.circuit.n_qubits) for cone in cones)
    return int(max(0, min(_STORE_BYTES, max_bytes - working)) / row_bytes) // lanes.LANES * lanes.LANES


def cost(circuit: Circuit, terms: Terms, n_rows: int, gradient: bool, max_bytes: float) -> tuple[float, float]:
    """Rough seconds and peak bytes."""
    cones = _cones(circuit, terms)
    stored_rows = _stored_rows(cones, max_bytes)
    held = min(n_rows, max(stored_rows, lanes.LANES * thread_count())) * gradient
    held += n_rows if circuit.n_weights and n_rows <= stored_rows else 0
    peak = sum(work_bytes(c.circuit, n_rows, gradient) + held * state_bytes(c.circuit.n_qubits) for c in cones)
    seconds = sum(rough_seconds(cone.circuit, n_rows) for cone in cones) * (4 if gradient else 1)
    return seconds, peak + 16 * n_rows * len(terms)


def expectations(circuit: Circuit, rows: Array, terms: Terms, max_bytes: float) -> Callable[..., Result]:
    """A function of (weights, batch, gradient) that gives the values, as rows by terms, and their pullback."""
    cones = _cones(circuit, terms)
    stored_rows = _stored_rows(cones, max_bytes)
    evaluators = [_ConeEvaluator(cone, rows, stored_rows) for cone in cones]
    if len(cones) == 1:
        return evaluators[0]
    order = np.argsort([position for cone in cones for position in cone.positions])

    def evaluate(weights: Array, batch: Array | None, gradient: bool) -> Result:
        values, pullbacks = zip(*(each(weights, batch, gradient) for each in evaluators), strict=True)

        def pull_back(by_values: Array) -> Array:
            parts = zip(pullbacks, cones, strict=True)
            return np.sum([pullback(by_values[:, cone.positions]) for pullback, cone in parts], axis=0)

        return np.hstack(values)[:, order], pull_back

    return evaluate


class _ConeEvaluator:
    def __init__(self, cone: _Cone, rows: Array, stored_rows: int) -> None:
        circuit, self._rows, self._all, self._initial = cone.circuit, rows, np.arange(len(rows)), None
        if circuit.n_weights and len(rows) <= stored_rows:
            before, after = split_at_weights(circuit)
            if before.loads or any(len(gate.qubits) > 1 for gate in before.gates):
                circuit, self._initial = after, Engine(before).states(np.zeros(circuit.n_weights), rows)
        self._engine = Engine(circuit, cone.terms)
        self._step = min(self._engine.rows_at_once(), max(stored_rows, lanes.LANES * thread_count()))

    def __call__(self, weights: Array, batch: Array | None, gradient: bool) -> Result:
        chosen = self._all if batch is None else batch
        if len(chosen) <= self._step:
            return self._run(weights, chosen, gradient)
        pieces = [slice(start, start + self._step) for start in range(0, len(chosen), self._step)]

        def pull_back(by_values: Array) -> Array:
            # The final states were not all kept, so each piece runs forwards again.
            gradients = [self._run(weights, chosen[piece], True)[1](by_values[piece]) for piece in pieces]
            return np.sum(gradients, axis=0)

        return np.concatenate([self._run(weights, chosen[piece], False)[0] for piece in pieces]), pull_back

    def _run(self, weights: Array, chosen: Array, gradient: bool) -> Result:
        rows = self._rows if chosen is self._all else self._rows[chosen]
        return self._engine.run(
            weights, rows, self._initial, None if self._initial is None else chosen, gradient=gradient
        )
