"""Which qubits interact, in the order that Qiskit's library uses."""

from collections.abc import Iterable
from itertools import combinations

from qmlcli.spec.circuits import Entanglement
from qmlcli.support.errors import InputError


def groups(entanglement: Entanglement, n_qubits: int, size: int = 2) -> Iterable[tuple[int, ...]]:
    if size == 1:
        return [(qubit,) for qubit in range(n_qubits)]
    if not isinstance(entanglement, str):
        _check_listed(entanglement, n_qubits, size)
        return entanglement
    if entanglement == "full":
        return combinations(range(n_qubits), size)
    line = [tuple(range(first, first + size)) for first in range(n_qubits - size + 1)]
    if entanglement == "circular" and n_qubits > size:
        around = range(n_qubits - size + 1, n_qubits)
        return [tuple((first + step) % n_qubits for step in range(size)) for first in around] + line
    return {"none": [], "reverse_linear": line[::-1]}.get(entanglement, line)


def _check_listed(pairs: list[tuple[int, int]], n_qubits: int, size: int) -> None:
    if size != 2:
        raise InputError(f"Listed pairs cannot hold a Pauli word of {size} letters. Use a named entanglement.")
    for pair in pairs:
        if max(pair) >= n_qubits:
            raise InputError(
                f"entanglement lists the pair {list(pair)}, but the circuit's qubits are 0 to {n_qubits - 1}."
            )
