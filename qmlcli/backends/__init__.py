"""One small contract, met by the simulator, Aer and IBM hardware."""

from importlib import import_module

from qmlcli.backends.contract import Backend, Workspace
from qmlcli.spec.backends import BackendSpec, SimulatorSpec

# Imported on demand: only the exact simulator does without Qiskit, and only simulators need Numba.
_CLASSES = {
    "simulator": ("simulator", "Simulator"),
    "noisy simulator": ("noisy", "NoisySimulator"),
    "aer": ("aer", "AerBackend"),
    "ibm": ("ibm", "IbmBackend"),
}


def make_backend(spec: BackendSpec, seed: int = 0, workspace: Workspace | None = None) -> Backend:
    module, name = _CLASSES["noisy simulator" if spec.kind == "simulator" and spec.noise else spec.kind]
    return getattr(import_module(f"{__name__}.{module}"), name)(spec, seed, workspace or Workspace())


def for_training(backend: Backend) -> Backend:
    """The back end on which to train weights and to tune."""
    if backend.spec.train_on == "backend":
        return backend
    return make_backend(SimulatorSpec(), backend.seed, backend.workspace)
