"""Matrix product states: circuits too wide for a state vector, as long as they entangle little."""

from qmlcli.simulators.mps.costs import bond_bound, cost
from qmlcli.simulators.mps.pairs import overlaps
from qmlcli.simulators.mps.preparation import prepare
from qmlcli.simulators.mps.readout import expectations
from qmlcli.simulators.mps.states import States

__all__ = ["States", "bond_bound", "cost", "expectations", "overlaps", "prepare"]
