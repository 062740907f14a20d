"""Users' own circuits as encodings and ansätze."""

import io
import struct
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from qiskit import QuantumCircuit, qpy
from qiskit.qpy import formats

from qmlcli.circuits.circuit import Circuit, check_width, limited
from qmlcli.circuits.expressions import feature, weight
from qmlcli.circuits.lowering import lowered
from qmlcli.circuits.parameters import default_features, in_natural_order, listed_features
from qmlcli.circuits.simplify import simplified
from qmlcli.spec import limits
from qmlcli.support.errors import InputError
from qmlcli.support.memory import format_bytes

# Older versions hold angles as SymPy source or SymEngine binaries, which are not safe to load.
_OLDEST_QPY = 13
_FIRST_QPY_WITH_TABLE = 16


def custom_encoding(qc: QuantumCircuit, n_features: int, features: Sequence[str] | None) -> Circuit:
    if features is None:
        return _converted(qc, n_features, default_features(qc.parameters, n_features))
    return _converted(qc, n_features, listed_features(qc.parameters, n_features, features))


def custom_ansatz(qc: QuantumCircuit, n_qubits: int, n_features: int, features: Sequence[str] | None) -> Circuit:
    if qc.num_qubits != n_qubits:
        raise InputError(f"The ansatz has {qc.num_qubits} qubits, and the encoding has {n_qubits}. They must be equal.")
    return _converted(qc, n_features, listed_features(qc.parameters, n_features, features) if features else [])


def _converted(qc: QuantumCircuit, n_features: int, inputs: list) -> Circuit:
    if not qc.num_qubits:
        raise InputError("The circuit has no qubits.")
    check_width(qc.num_qubits)
    leaves = {parameter: feature(index) for index, parameter in enumerate(inputs)}
    others = in_natural_order(parameter for parameter in qc.parameters if parameter not in leaves)
    leaves.update((parameter, weight(index)) for index, parameter in enumerate(others))
    gates, phases = lowered(qc, leaves)
    return Circuit(qc.num_qubits, n_features, limited(simplified(gates)), (None,) * len(others), phases=phases)


def read_circuit(source: Path | QuantumCircuit) -> QuantumCircuit:
    """The circuit in a file. Equal files share one object, so don't change it."""
    if isinstance(source, QuantumCircuit):
        return source
    suffix = source.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"{source}: a circuit file must end in .qpy (QPY), .qasm or .qasm3 (OpenQASM 3).")
    limit = _FORMATS[suffix][1]
    try:
        with source.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise InputError(f"It is over the limit of {format_bytes(limit)} for {suffix} files.")
        return _parsed(suffix, content)
    except OSError as error:
        raise InputError(f"Cannot read the circuit file {source}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@lru_cache(maxsize=8)
def _parsed(suffix: str, content: bytes) -> QuantumCircuit:
    return _FORMATS[suffix][0](content)


def _from_qasm(content: bytes) -> QuantumCircuit:
    from qmlcli.circuits.qasm import parse_qasm

    return parse_qasm(content)


def _from_qpy(content: bytes) -> QuantumCircuit:
    try:
        _check_qpy_headers(content)
        return qpy.load(io.BytesIO(content))[0]
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Qiskit's Rust reader is not an Exception
        raise InputError(
            f"Qiskit cannot read this file ({str(error).strip()[:200]}). Save it again with qiskit.qpy.dump."
        ) from None


def _check_qpy_headers(content: bytes) -> None:
    if not content.startswith(b"QISKIT"):
        raise InputError("This is not a QPY file. Save the circuit with qiskit.qpy.dump, uncompressed.")
    header = formats.FILE_HEADER_V10._make(struct.unpack_from(formats.FILE_HEADER_V10_PACK, content))
    if header.qpy_version < _OLDEST_QPY:
        raise InputError(
            f"QPY version {header.qpy_version} stores angles in a form that is not safe to load. "
            f"Save the circuit again with Qiskit 1.3 or later (QPY version {_OLDEST_QPY})."
        )
    if header.num_programs != 1:
        raise InputError(f"The file holds {header.num_programs:,} circuits. Save exactly one.")
    start = formats.FILE_HEADER_V10_SIZE + formats.TYPE_KEY_SIZE
    if header.qpy_version >= _FIRST_QPY_WITH_TABLE:
        (start,) = struct.unpack_from(formats.CIRCUIT_TABLE_ENTRY_PACK, content, start)
    # The reader reserves memory by these counts before it looks at anything else.
    sizes = formats.CIRCUIT_HEADER_V12._make(struct.unpack_from(formats.CIRCUIT_HEADER_V12_PACK, content, start))
    check_width(sizes.num_qubits)
    if max(sizes.num_clbits, sizes.num_instructions, sizes.num_registers, sizes.num_vars) > len(content):
        raise ValueError("it lists more than it holds")


_FORMATS = {
    ".qpy": (_from_qpy, limits.QPY_BYTES),
    ".qasm": (_from_qasm, limits.QASM_BYTES),
    ".qasm3": (_from_qasm, limits.QASM_BYTES),
}
