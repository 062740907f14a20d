"""Expectations in matrix product states."""

from itertools import pairwise

import numpy as np

from qmlcli.circuits.terms import Terms
from qmlcli.simulators.lanes import LANES
from qmlcli.simulators.mps.chain import operator
from qmlcli.simulators.mps.states import States
from qmlcli.support import progress
from qmlcli.support.arrays import Array

_BATCH_BYTES = 4_000_000


def expectations(states: States, terms: Terms) -> Array:
    """Rows by terms. After two sweeps along the chain, a term costs only the qubits that it spans."""
    values = np.ones((len(states.data) * LANES, len(terms)))
    size = max(1, _BATCH_BYTES // states.data.strides[0]) if len(states) else 1
    with progress.task("Expectations", len(states.data)) as advance:
        for start in range(0, len(states.data), size):
            tensors = [states.read(qubit, slice(start, start + size)) for qubit in range(len(states.axes))]
            _measure(tensors, states.axes, terms, values[start * LANES : (start + size) * LANES])
            advance(len(tensors[0]) // LANES)
    return values[: len(states)]


def _measure(tensors: list[Array], axes: list[str], terms: Terms, values: Array) -> None:
    kets, bras = _with_all_on_the_left(tensors), _with_all_on_the_right(tensors)
    # Terms that differ only in their last letter share that qubit's (weighted) density matrix.
    densities: dict[tuple, Array] = {}
    for column, term in enumerate(terms):
        if not term.qubits:
            continue
        *earlier, (last, letter) = sorted(term.factors.items())
        if (key := (*earlier, last)) not in densities:
            ket, letters = kets[min(term.qubits)], dict(earlier)
            for qubit in range(min(term.qubits), last):
                if qubit in letters:
                    ket = operator(letters[qubit], axes[qubit]) @ ket
                ket = _advanced(ket, tensors[qubit], tensors[qubit + 1])
            densities[key] = _by_qubit(bras[last]) @ _by_qubit(ket).mT
        values[:, column] = (densities[key].reshape(-1, 4) @ operator(letter, axes[last]).ravel()).real


def _with_all_on_the_left(tensors: list[Array]) -> list[Array]:
    kets = tensors[:1]
    for tensor, following in pairwise(tensors):
        kets.append(_advanced(kets[-1], tensor, following))
    return kets


def _with_all_on_the_right(tensors: list[Array]) -> list[Array]:
    mirrored = [np.ascontiguousarray(tensor.swapaxes(1, 3)).conj() for tensor in reversed(tensors)]
    return [bra.swapaxes(1, 3) for bra in reversed(_with_all_on_the_left(mirrored))]


def _advanced(ket: Array, tensor: Array, following: Array) -> Array:
    """Closes one qubit with its conjugate, and takes in the following one."""
    n_rows, _, _, bond = tensor.shape
    closed = tensor.reshape(n_rows, -1, bond).conj().mT @ ket.reshape(n_rows, -1, bond)
    return (closed @ following.reshape(n_rows, bond, -1)).reshape(following.shape)


def _by_qubit(tensor: Array) -> Array:
    return tensor.swapaxes(1, 2).reshape(len(tensor), 2, -1)
