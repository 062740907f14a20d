"""From an estimator's arguments, which are the words and mappings of a spec, to circuits and back ends."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from qmlcli.backends import Backend, make_backend
from qmlcli.circuits.circuit import Circuit
from qmlcli.circuits.encodings import build_encoding
from qmlcli.spec.backends import BackendSpec, SimulatorSpec
from qmlcli.spec.base import Section, Seed
from qmlcli.spec.circuits import CustomEncoding, EncodingSpec
from qmlcli.spec.mistakes import Model, validated


class Placement(Section):
    """The arguments that are not keys of the `model` section."""

    encoding: EncodingSpec | None = None
    backend: BackendSpec = SimulatorSpec.model_construct()
    seed: Seed = 0


def parse(section: type[Model], arguments: Mapping[str, Any]) -> Model:
    """Validates arguments. A Qiskit circuit may stand for a section, or for the `path` within one."""
    plain, circuits = {}, {}
    for name, value in arguments.items():
        if hasattr(value, "num_qubits"):
            value = {"kind": "custom", "path": value}
        if isinstance(value, dict) and hasattr(value.get("path"), "num_qubits"):
            circuits[name], value = value["path"], value | {"path": Path()}
        plain[name] = value
    parsed = validated(section, plain)
    restored = {name: getattr(parsed, name).model_copy(update={"path": each}) for name, each in circuits.items()}
    return parsed.model_copy(update=restored) if restored else parsed


def backend_from(backend: Any, seed: int) -> Backend:
    if isinstance(backend, Backend):
        return backend
    return make_backend(parse(Placement, {"backend": backend}).backend, seed)


def encoding_circuit(encoding: EncodingSpec, n_features: int) -> Circuit:
    if isinstance(encoding, CustomEncoding):  # its file or its circuit may have changed since
        return build_encoding(encoding, n_features)
    return _built_in(type(encoding), encoding.model_dump_json(), n_features)


@lru_cache(maxsize=32)
def _built_in(section: type[BaseModel], as_json: str, n_features: int) -> Circuit:
    """Equal arguments give the very same circuit, whose compiled forms are then found again."""
    encoding: Any = section.model_validate_json(as_json)
    return build_encoding(encoding, n_features)
