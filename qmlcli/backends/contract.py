"""What a back end must do, and everything that follows from it.

A back end only has to `measure`. Expectations, overlaps and their gradients are derived from that here, once.
A simulator overrides them with faster routes to the same numbers.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from qmlcli.backends.cost import Cost, Demand, Usage
from qmlcli.circuits.amplitudes import unrolled, unrolled_rows
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.terms import Terms, outcome, settings
from qmlcli.spec.backends import BackendSpec
from qmlcli.support.arrays import Array, coarse, digest

# From a loss's derivatives by some values to its gradient by the circuit's weights.
Pullback = Callable[[Array], Array]


class Request(NamedTuple):
    """One circuit, to be run for each row of angles and measured in the computational basis."""

    template: Circuit  # no weights and no loads: its features are the columns of `angles`
    angles: Array
    terms: Terms  # of Z, 0 and 1 only
    draw: int = 0  # tells apart requests that are otherwise equal, such as those of two training steps

    @property
    def key(self) -> str:
        """Equal requests get equal shots: a simulator seeds from this, and hardware counts are kept by it."""
        return digest(self.template.digest, coarse(self.angles), self.terms, self.draw)


class Expectations(Protocol):
    """The expectations of fixed terms on fixed rows, as a function of the weights."""

    def __call__(
        self, weights: Array, *, batch: Array | None = None, gradient: bool = False, draw: int = 0
    ) -> tuple[Array, Pullback]:
        """Rows (those in `batch`) by terms. The pullback is for use once, and only after `gradient=True`.

        Without a gradient, `weights` may be a stack of vectors: their blocks of rows follow one another.
        """


@dataclass(frozen=True)
class Workspace:
    """Where a run keeps what must outlive its process, and what it is allowed to do."""

    run_folder: Path | None = None  # files written here stay with the result
    shared_folder: Path | None = None  # common to all runs in one results folder
    checkpoints: Path | None = None  # removed when the run completes
    command_id: str = ""  # the same for all runs of a command, and when that command is repeated
    replay: bool = False  # verifying: only the counts in `run_folder` may be used, and nothing is written
    detach: bool = False  # submit jobs and do not wait for them


@dataclass(eq=False)
class Backend(ABC):
    spec: BackendSpec
    seed: int = 0
    workspace: Workspace = field(default_factory=Workspace)
    usage: Usage = field(default_factory=Usage)
    # Jobs that a detached `measure` left running. While there are any, its values are placeholders.
    pending_jobs: list[str] = field(default_factory=list)

    @abstractmethod
    def measure(self, requests: Sequence[Request]) -> list[Array]:
        """For each request, its rows by terms. One call is one batch: a device packs it into few jobs."""

    @property
    def is_exact(self) -> bool:
        """Whether values carry neither shot noise nor device noise."""
        return self.spec.shots is None and getattr(self.spec, "noise", None) is None

    @property
    def memory_limit(self) -> int | None:
        return getattr(self.spec, "memory", None)

    def estimate(self, demands: Sequence[Demand]) -> Cost:
        """What the demands would cost. It works offline, and refuses what could not run."""
        circuits = sum(demand.circuits for demand in demands)
        return Cost(circuits=circuits, shots=circuits * (self.spec.shots or 0))

    def authorise(self, cost: Cost) -> None:  # noqa: B027
        """Refuses, before anything runs, a whole command whose cost is over its budget."""

    def provenance(self) -> dict[str, Any]:
        """What provenance.json should say of the work done so far, as plain data. Never a credential."""
        return {"circuits": self.usage.circuits, "shots": self.usage.shots}

    def expectations(self, circuit: Circuit, rows: Array, terms: Terms) -> Expectations:
        rows, circuit = unrolled_rows(circuit, rows), unrolled(circuit)

        def evaluate(
            weights: Array, *, batch: Array | None = None, gradient: bool = False, draw: int = 0
        ) -> tuple[Array, Pullback]:
            chosen = rows if batch is None else rows[batch]
            nodes = np.hstack([circuit.tape.evaluate(chosen, each) for each in np.atleast_2d(weights)])
            shifted = trainable_columns(circuit) if gradient else []
            angles = nodes[circuit.tape.outputs].T
            values, slopes = self._measure_shifted(circuit.template, angles, terms, shifted, draw)

            def pull_back(by_values: Array) -> Array:
                by_nodes = np.zeros_like(nodes)
                np.add.at(by_nodes, circuit.tape.outputs[shifted], (slopes * by_values).sum(axis=2))
                return circuit.tape.pull_back(nodes, by_nodes, circuit.n_weights)

            return values, pull_back

        return evaluate

    def overlaps(self, circuit: Circuit, weights: Array, rows: Array, others: Array | None, draw: int = 0) -> Array:
        """|<other|row>|² for rows by others. Among the rows alone, one triangle is measured and the diagonal is 1."""
        if others is None:
            return self._overlaps_among(circuit, weights, rows, draw, gradient=False)[0]
        left, right = (gate_angles(circuit, weights, each) for each in (rows, others))
        first, second = np.indices((len(left), len(right))).reshape(2, -1)
        values, _ = self._measure_pairs(circuit, left[first], right[second], [], draw)
        return values.reshape(len(left), len(right))

    def self_overlaps(self, circuit: Circuit, weights: Array, rows: Array) -> Array:
        """Each row's measured overlap with itself, which only noise keeps below 1."""
        angles = gate_angles(circuit, weights, rows)
        return self._measure_pairs(circuit, angles, angles, [], 0)[0]

    def overlaps_with_gradient(
        self, circuit: Circuit, weights: Array, rows: Array, draw: int = 0
    ) -> tuple[Array, Pullback]:
        return self._overlaps_among(circuit, weights, rows, draw, gradient=True)

    def _overlaps_among(
        self, circuit: Circuit, weights: Array, rows: Array, draw: int, gradient: bool
    ) -> tuple[Array, Pullback]:
        rows, circuit = unrolled_rows(circuit, rows), unrolled(circuit)
        nodes = circuit.tape.evaluate(rows, weights)
        angles = nodes[circuit.tape.outputs].T
        first, second = np.triu_indices(len(rows), 1)
        shifted = trainable_columns(circuit) if gradient else []
        values, slopes = self._measure_pairs(circuit, angles[first], angles[second], shifted, draw)
        matrix = np.eye(len(rows))
        matrix[first, second] = matrix[second, first] = values

        def pull_back(by_matrix: Array) -> Array:
            by_angles = slopes * (by_matrix + by_matrix.T)[first, second]
            by_nodes = np.zeros_like(nodes)
            for side, by_side in zip((first, second), np.split(by_angles, 2), strict=True):
                np.add.at(by_nodes, np.ix_(circuit.tape.outputs[shifted], side), by_side)
            return circuit.tape.pull_back(nodes, by_nodes, circuit.n_weights)

        return matrix, pull_back

    def _measure_pairs(
        self, circuit: Circuit, left: Array, right: Array, shifted: list[int], draw: int
    ) -> tuple[Array, Array]:
        shifted = shifted + [column + left.shape[1] for column in shifted]
        all_zeros = (outcome(0, range(circuit.n_qubits)),)
        template = unrolled(circuit).overlap_template
        values, slopes = self._measure_shifted(template, np.hstack([left, right]), all_zeros, shifted, draw)
        return values[:, 0], slopes[:, :, 0]

    def _measure_shifted(
        self, template: Circuit, angles: Array, terms: Terms, shifted: list[int], draw: int
    ) -> tuple[Array, Array]:
        """Values (rows, terms) and, by the shift rule, slopes (shifted columns, rows, terms), in one batch."""
        variants = np.tile(angles, (1 + 2 * len(shifted), 1, 1))
        for index, column in enumerate(shifted):
            variants[1 + 2 * index, :, column] += np.pi / 2
            variants[2 + 2 * index, :, column] -= np.pi / 2
        values = np.empty((len(variants), len(angles), len(terms)))
        if len(angles):
            flat = variants.reshape(len(variants) * len(angles), -1)
            groups = settings(template, terms)
            results = self.measure([Request(group.circuit, flat, group.terms, draw) for group in groups])
            for group, result in zip(groups, results, strict=True):
                values[:, :, group.positions] = result.reshape(len(variants), len(angles), -1)
        return values[0], (values[1::2] - values[2::2]) / 2

    def __sklearn_clone__(self) -> Self:
        # Clones of an estimator share their back end: there is one budget and one count of circuits.
        return self


def gate_angles(circuit: Circuit, weights: Array, rows: Array) -> Array:
    """The features that `unrolled(circuit).template` takes for these rows."""
    return unrolled(circuit).tape.angles(unrolled_rows(circuit, rows), weights)


def trainable_columns(circuit: Circuit) -> list[int]:
    return [column for column, gate in enumerate(circuit.variable_gates) if gate.is_trainable]
