"""The one test that talks to IBM. It spends QPU time, so it runs only when asked."""

import os

import numpy as np
import pytest

from qmlcli.backends import make_backend
from qmlcli.backends.contract import Workspace
from qmlcli.circuits.circuit import NO_WEIGHTS
from qmlcli.circuits.encodings import build_encoding
from qmlcli.spec.backends import IbmSpec
from qmlcli.spec.circuits import Angle


@pytest.mark.skipif(os.environ.get("QMLCLI_LIVE_TEST") != "1", reason="set QMLCLI_LIVE_TEST=1 to use a device")
def test_a_small_kernel_on_a_real_device(tmp_path):
    workspace = Workspace(tmp_path / "run", tmp_path / ".shared")
    backend = make_backend(IbmSpec(shots=500, max_qpu_seconds=20, mitigation=["readout"]), 0, workspace)
    rows = np.array([[0.0, 0.0], [0.5, 1.0], [3.0, 0.2]])
    kernel = backend.overlaps(build_encoding(Angle(), 2), NO_WEIGHTS, rows, None)
    assert kernel == pytest.approx((np.cos((rows[:, None] - rows) / 2) ** 2).prod(axis=2), abs=0.15)
    assert backend.provenance()["job_ids"] and 0 < backend.provenance()["qpu_seconds"] <= 20
