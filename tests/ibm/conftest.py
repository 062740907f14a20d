import numpy as np
import pytest

from qmlcli.backends import make_backend
from qmlcli.backends.contract import Workspace
from qmlcli.backends.cost import Demand
from qmlcli.circuits.circuit import NO_WEIGHTS
from qmlcli.circuits.encodings import build_encoding
from qmlcli.spec.backends import IbmSpec
from qmlcli.spec.circuits import ZZMap
from tests.ibm.commands import Project
from tests.ibm.loopback import QUICK, service  # noqa: F401


class Bench:
    """Back ends that share one results folder, and a small kernel to measure on them."""

    circuit = build_encoding(ZZMap(reps=1), 2)
    rows = np.random.default_rng(0).uniform(0, 1, (5, 2))

    def __init__(self, out):
        self.out = out

    def backend(self, run="run", command="command", seed=0, replay=False, detach=False, **keys):
        workspace = Workspace(self.out / run, self.out / ".shared", None, command, replay, detach)
        return make_backend(IbmSpec(**QUICK | {"shots": 200} | keys), seed, workspace)

    def authorise(self, n_kernels, **keys):
        backend = self.backend(**keys)
        backend.authorise(backend.estimate([Demand(self.circuit, len(self.rows))] * n_kernels))
        return backend

    def kernel(self, backend=None, rows=rows, **keys):
        return (backend or self.backend(**keys)).overlaps(self.circuit, NO_WEIGHTS, rows, None)


@pytest.fixture
def bench(service, tmp_path):  # noqa: F811
    return Bench(tmp_path / "results")


@pytest.fixture
def project(service, qml, tmp_path):  # noqa: F811
    return Project(qml, tmp_path)
