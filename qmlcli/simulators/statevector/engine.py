"""Running a circuit on a batch of rows."""

import threading
from collections.abc import Callable
from functools import reduce

import numpy as np

from qmlcli.circuits.amplitudes import amplitudes
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit
from qmlcli.circuits.tape import Tape
from qmlcli.circuits.terms import Terms
from qmlcli.simulators import lanes
from qmlcli.simulators.statevector import loops, passes
from qmlcli.simulators.statevector.program import TRAINABLE, compile_circuit, term_table
from qmlcli.simulators.threads import spread, thread_count
from qmlcli.support.arrays import Array

_NONE = np.empty((0, 0))
_CALL_SECONDS = 1e-4
_VECTOR_SECONDS = 1e-9


def state_bytes(n_qubits: int) -> float:
    return 16 * 2.0 ** min(n_qubits, 900)


def work_bytes(circuit: Circuit, n_rows: int, gradient: bool = False) -> float:
    """The memory that the threads work in."""
    vectors = 3 if gradient else 1 + any(gate.name == "cx" for gate in circuit.gates)
    return min(thread_count(), lanes.blocks(n_rows)) * vectors * lanes.LANES * state_bytes(circuit.n_qubits)


def rough_seconds(circuit: Circuit, n_rows: int) -> float:
    """For choosing between methods. It needs no compiling, so it serves for hopeless widths too."""
    sweeps = sum(len(gate.qubits) == 1 for gate in circuit.gates) / 2 + len(circuit.gates) / 10 + 1
    return _CALL_SECONDS + lanes.blocks(n_rows) * sweeps * 2.0 ** min(circuit.n_qubits, 900) * _VECTOR_SECONDS


class Engine:
    """A compiled circuit with its work arrays, which last from one call to the next."""

    def __init__(self, circuit: Circuit, terms: Terms = ()) -> None:
        self.circuit = circuit
        self._program = compile_circuit(circuit)
        self._cost = self._program.cost + len(terms) * 2.0**circuit.n_qubits / 4
        self._terms = term_table(terms)
        trainable = np.flatnonzero(self._program.passes[:, TRAINABLE])
        self._passes_to_undo = self._program.passes[trainable[0] if len(trainable) else None :]
        self._work: dict[int, tuple[Array, ...]] = {}
        self._kept = _NONE

    def run(
        self,
        weights: Array,
        rows: Array,
        initial: Array | None = None,
        chosen: Array | None = None,
        final: Array = _NONE,
        gradient: bool = False,
    ) -> tuple[Array, Callable[..., Array]]:
        """The terms' values for the rows, and with `gradient` their pullback, valid until the next run.

        The rows start from `initial[chosen]` and end in `final`. The pullback takes the loss's derivatives
        by the values or, as `costates`, by the conjugates of the final states.
        """
        program, n_blocks = self._program, lanes.blocks(len(rows))
        angles = program.tape.evaluate(lanes.padded(rows), weights)
        values = np.empty((len(self._terms), angles.shape[1]))
        if initial is None:
            initial = _loaded(self.circuit, rows)
        if chosen is None:
            chosen = np.arange(len(rows))
        if gradient and len(self._kept) < n_blocks:
            self._kept = lanes.empty(n_blocks, 2 * lanes.LANES << program.n_qubits)

        def forward(start: int, stop: int) -> None:
            tables = program.n_qubits, program.passes, program.entries, angles, self._terms
            arrays = chosen, initial, final, self._kept if gradient else _NONE, values
            loops.forward(start, stop, *tables, *arrays, *self._work_arrays()[:3])

        def pull_back(by_values: Array | None = None, costates: Array = _NONE) -> Array:
            by_padded, by_angles = np.zeros(values.shape), np.zeros(angles.shape)
            if by_values is not None:
                by_padded[:, : len(rows)] = by_values.T

            def backward(start: int, stop: int) -> None:
                tables = program.n_qubits, self._passes_to_undo, program.entries, angles, self._terms
                arrays = chosen, costates, self._kept, by_padded, by_angles
                loops.backward(start, stop, *tables, *arrays, *self._work_arrays())

            spread(backward, n_blocks, 3 * self._cost)
            return program.tape.pull_back(angles[:, : len(rows)], by_angles[:, : len(rows)], len(weights))

        spread(forward, n_blocks, self._cost)
        return values[:, : len(rows)].T, pull_back

    def states(self, weights: Array, rows: Array, out: Array | None = None) -> Array:
        """Each row's state, up to a global phase: its real parts, then its imaginary parts."""
        final = np.empty((len(rows), 2 << self.circuit.n_qubits)) if out is None else out[: len(rows)]
        step = self.rows_at_once()
        for start in range(0, len(rows), step):
            self.run(weights, rows[start : start + step], final=final[start : start + step])
        return final

    def rows_at_once(self) -> int:
        """Few enough that their angles take little memory, and that Ctrl-C is soon heard."""
        angles_bound = 2**22 // (lanes.LANES * (self._program.tape.size + len(self._terms) + 1))
        loads_bound = 2**19 >> self.circuit.n_qubits if self.circuit.loads else angles_bound
        n_blocks = min(angles_bound, loads_bound, int(5e8 / self._cost))
        return lanes.LANES * thread_count() * max(1, n_blocks // thread_count())

    def _work_arrays(self) -> tuple[Array, ...]:
        thread = threading.get_ident()
        if thread not in self._work:
            n, n_entries = self._program.n_qubits, len(self._program.entries)
            sizes = 3 * ((1 << n) + loops.GAP), n_entries, passes.scratch_size(n), n_entries
            self._work[thread] = tuple(lanes.empty(2 * lanes.LANES * size) for size in sizes)
        return self._work[thread]


def _loaded(circuit: Circuit, rows: Array) -> Array:
    """The states that the circuit's loads prepare. They cover its qubits in order."""
    if not circuit.loads:
        return _NONE
    copies = (amplitudes(load, rows) for load in circuit.loads)
    real = reduce(lambda low, high: (high[:, :, None] * low[:, None, :]).reshape(len(rows), -1), copies)
    return np.hstack([real, np.zeros_like(real)])


def statevectors(circuit: Circuit, rows: Array, weights: Array = NO_WEIGHTS) -> Array:
    """Complex states, global phase included."""
    real, imaginary = np.hsplit(Engine(circuit).states(weights, rows), 2)
    phases = Tape(circuit.phases).angles(rows, weights).sum(axis=1) + compile_circuit(circuit).phase
    return (real + 1j * imaginary) * np.exp(1j * phases)[:, None]
