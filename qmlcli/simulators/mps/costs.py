"""What matrix product states would cost, from the gate list alone."""

import numpy as np

from qmlcli.circuits.circuit import Circuit
from qmlcli.simulators import lanes
from qmlcli.simulators.mps.pairs import products_per_pair
from qmlcli.simulators.mps.plan import plan
from qmlcli.simulators.mps.preparation import BATCH_BYTES
from qmlcli.simulators.mps.states import COMPLEX_BYTES, groups_of, tensor_sizes
from qmlcli.simulators.threads import thread_count

# Rough seconds on one core.
_PER_PRODUCT = 1e-10
_PER_QUBIT_OF_PAIR = 1e-9
_PER_GATE = 2e-5
_PER_NUMBER_OF_GATE = 5e-9
_PER_CUT = 1e-5
_PER_CUBED_BOND_OF_CUT = 1e-8
# Far past any memory, and still short of overflow when cubed.
_MOST_BITS = 100


def bond_bound(circuit: Circuit) -> int:
    """No row's state has a larger Schmidt rank between neighbouring qubits."""
    return 2 ** max(plan(circuit).bound_bits)


def cost(circuit: Circuit, n_states: int, n_pairs: int) -> tuple[float, float]:
    """Rough seconds and bytes (without the matrix), if each bond reaches its bound."""
    layout = plan(circuit)
    compressed = layout.needs_compression
    bonds = 2.0 ** np.minimum([0, *(layout.bound_bits if compressed else layout.wired_bits)], _MOST_BITS)
    groups = groups_of(layout, compressed)
    widths = bonds / groups
    size = float(tensor_sizes(groups, widths).sum())
    each_state = len(circuit.gates) * size / circuit.n_qubits * _PER_NUMBER_OF_GATE
    if compressed:
        each_state += float(layout.wired_bits @ (_PER_CUT + _PER_CUBED_BOND_OF_CUT * bonds[1:] ** 3))
    each_pair = products_per_pair(groups, widths, widths) * _PER_PRODUCT + circuit.n_qubits * _PER_QUBIT_OF_PAIR
    seconds = len(circuit.gates) * _PER_GATE + n_states * each_state + n_pairs * each_pair / thread_count()
    block_bytes = COMPLEX_BYTES * lanes.LANES * size
    stored = lanes.blocks(n_states) * block_bytes
    batch = min(2 * stored, max(BATCH_BYTES, 2 * block_bytes))
    return seconds, stored + batch * (3 if compressed else 1.5)
