"""The fixture that points the real client at the fake service, and lets it reach nothing else."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from qiskit_ibm_runtime.accounts import management

from tests.ibm.fake_service import API_KEY, FakeService
from tests.ibm.offline import sitecustomize

QUICK = {"kind": "ibm", "max_qpu_seconds": 500, "poll_seconds": 0.002, "jobs_per_minute": 10_000}


@contextmanager
def loopback_service(home):
    service = FakeService()
    (credentials := home / "no-credentials.env").touch()
    variables = {
        sitecustomize.SWITCH: "1",
        "PYTHONPATH": os.pathsep.join([str(Path(sitecustomize.__file__).parent), str(Path(__file__).parents[2])]),
        "HOME": str(home),
        "USERPROFILE": str(home),
        "IBM_CREDENTIALS_FILE": str(credentials),
        "IAM_URL": service.url,
        "GLOBAL_SEARCH_URL": service.url,
        "GLOBAL_CATALOG_URL": f"{service.url}/catalog",
        "QISKIT_IBM_URL": service.url,
        "QMLCLI_IBM_URL": f"{service.url}/api/v1",
        "QISKIT_IBM_TOKEN": API_KEY,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("QISKIT_IBM_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name, value in variables.items():
            patch.setenv(name, value)
        # The client worked this out from HOME when it was imported.
        patch.setattr(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(home / ".qiskit/qiskit-ibm.json"))
        # The client walks the whole stack on each request to tell IBM who calls it.
        patch.setenv("USAGE_DATA_OPT_OUT", "True")
        try:
            yield service
        finally:
            service.close()
    assert not service.crashes


@pytest.fixture
def service(tmp_path_factory):
    with loopback_service(tmp_path_factory.mktemp("home")) as service:
        yield service
