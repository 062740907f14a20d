"""Matrix product states of 165 qubits at bond dimension 4: the `ising` encoding.

That circuit ends in commuting gates, which leaves half of each tensor zero, and qmlcli skips that half. The
"dense" workload ends in one more RZ on each qubit, so that there is nothing to skip. The peers are timed on
overlaps alone, and get their tensors ready-made.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness import OURS, Workload

QUBITS, COUPLING = 165, 0.1
TRAIN, TEST = 5120, 1280
SIDE = 256  # of the matrix in the workloads on pairs
NUMPY_ROWS, QUIMB_PAIRS = 8, 32


def _rows(n_rows, seed):
    return np.random.default_rng(seed).uniform(0, 2, (n_rows, QUBITS))


def _tensors(rows, dense):
    """For each qubit (rows, left, 2, right), by RXX(t) = cos(t/2) II - i sin(t/2) XX."""
    turns = np.exp(-1j * COUPLING * rows[:, :, None] * [1, -1])[:, :, None, :, None]
    halves = np.pi * COUPLING**2 * (1 - rows[:, :-1]) * (1 - rows[:, 1:]) / 2
    factors = np.stack([np.cos(halves), -1j * np.sin(halves)], axis=2)
    tensors = []
    for qubit in range(QUBITS):
        tensor = np.full((len(rows), 1, 2, 1), 0.5**0.5)
        for _ in range(2):
            tensor = tensor * turns[:, qubit]
            if qubit:
                tensor = np.concatenate([tensor, tensor[:, :, ::-1]], axis=1)
            if qubit < QUBITS - 1:
                cosine, sine = factors[:, qubit].T[:, :, None, None, None]
                tensor = np.concatenate([cosine * tensor, sine * tensor[:, :, ::-1]], axis=3)
        tensors.append(tensor * turns[:, qubit] if dense else tensor)
    return tensors


def _preparer(dense):
    from qmlcli.circuits.circuit import NO_WEIGHTS, rotation
    from qmlcli.circuits.encodings import build_encoding
    from qmlcli.circuits.expressions import feature
    from qmlcli.simulators import mps
    from qmlcli.spec.circuits import Ising

    circuit = build_encoding(Ising(coupling=COUPLING), QUBITS)
    if dense:
        closing = (rotation("Z", [qubit], feature(qubit) * (2 * COUPLING)) for qubit in range(QUBITS))
        circuit = replace(circuit, gates=(*circuit.gates, *closing))
    return partial(mps.prepare, circuit, NO_WEIGHTS)


def _our_pairs(dense):
    from qmlcli.simulators import mps

    prepare = _preparer(dense)
    return partial(mps.overlaps, prepare(_rows(SIDE, 0)), prepare(_rows(SIDE, 1)))


def _our_kernels():
    from qmlcli.simulators import mps

    prepare, test, train = _preparer(dense=False), _rows(TEST, 0), _rows(TRAIN, 1)

    def kernels():
        states = prepare(train)
        mps.overlaps(states)
        return mps.overlaps(prepare(test), states)[:SIDE, :SIDE]

    return kernels


def _numpy(dense):
    """Two matrix products a qubit. The second is one large product for each row, against all others."""
    bras = [each.reshape(NUMPY_ROWS, -1, each.shape[3]).conj() for each in _tensors(_rows(NUMPY_ROWS, 0), dense)]
    kets = [each.reshape(SIDE, each.shape[1], -1) for each in _tensors(_rows(SIDE, 1), dense)]

    def overlaps():
        so_far = np.ones((SIDE, NUMPY_ROWS, 1), dtype=complex)  # others, (rows, bra's bond), ket's bond
        for bra, ket in zip(bras, kets, strict=True):
            bond = bra.shape[2]
            half = (so_far @ ket).reshape(SIDE, NUMPY_ROWS, -1, bond).transpose(1, 2, 0, 3)
            closed = bra.mT @ half.reshape(NUMPY_ROWS, -1, SIDE * bond)
            so_far = closed.reshape(-1, SIDE, bond).transpose(1, 0, 2)
        return np.abs(so_far[:, :, 0].T) ** 2

    return overlaps


def _quimb(dense):
    from quimb.tensor import MatrixProductState

    def states(rows):
        tensors = _tensors(rows, dense)
        return [MatrixProductState([each[i].squeeze() for each in tensors], shape="lpr") for i in range(len(rows))]

    (first,), others = states(_rows(1, 0)), states(_rows(QUIMB_PAIRS, 1))
    return lambda: [abs(first.overlap(other)) ** 2 for other in others]


def _pairs(name, dense):
    return Workload(
        f"wide: {SIDE**2:,} overlaps, {QUBITS} qubits, bond 4, {name}",
        {OURS: partial(_our_pairs, dense), "numpy": partial(_numpy, dense), "quimb": partial(_quimb, dense)},
        targets={"quimb": 2000, "numpy": 3},
        scaled={"numpy": SIDE / NUMPY_ROWS, "quimb": SIDE**2 / QUIMB_PAIRS},
    )


WORKLOADS = [
    _pairs("ising", dense=False),
    _pairs("dense", dense=True),
    Workload(
        f"wide: states and kernels, {QUBITS} qubits, {TRAIN:,} training and {TEST:,} test rows",
        {OURS: _our_kernels, "numpy": partial(_numpy, False)},
        scaled={"numpy": (TRAIN * (TRAIN - 1) / 2 + TEST * TRAIN) / (NUMPY_ROWS * SIDE)},
    ),
]
