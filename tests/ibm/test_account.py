import os
import subprocess
import sys
import traceback
import warnings

import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

from qmlcli.support.errors import InputError, QmlError
from tests.ibm.fake_service import ACCESS_TOKEN, API_KEY, FREE, PAID
from tests.ibm.offline.sitecustomize import ForbiddenHost


def test_a_free_instance_is_picked_though_a_paid_one_is_listed_first(bench, service):
    bench.kernel()
    assert [job.instance for job in service.jobs] == [FREE]


def test_a_paid_instance_must_be_named(bench, service):
    del service.instances[FREE]
    with pytest.raises(InputError, match=r"paid one is never picked.*lab"):
        bench.kernel()
    with pytest.raises(InputError, match=r"no instance 'labs'. Did you mean 'lab'"):
        bench.kernel(instance="labs")
    bench.kernel(instance="lab")
    assert [job.instance for job in service.jobs] == [PAID]


def test_a_saved_account_and_its_instance(bench, service, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    with pytest.raises(InputError, match=r"No IBM Quantum account.*save_account"):
        bench.kernel()
    QiskitRuntimeService.save_account(token=API_KEY, url=service.url, instance=PAID)
    bench.kernel()
    monkeypatch.setenv("QISKIT_IBM_INSTANCE", "open")
    bench.kernel(run="other", seed=1)
    assert [job.instance for job in service.jobs] == [PAID, FREE]


def test_a_job_is_collected_from_the_instance_that_has_it(bench, service):
    bench.kernel(instance="lab", detach=True)
    bench.kernel(instance="open")
    assert [(job.instance, job.status) for job in service.jobs] == [(PAID, "Completed")]


@pytest.mark.parametrize(
    ("route", "status", "message"),
    [
        ("token", 400, "did not accept the account's API key"),
        ("search", 500, "did not log in"),
        ("submit", 401, "did not accept the account's API key"),
        ("submit", 400, r"did not take the job.*Echo \*\*\* and \*\*\*"),
        ("submit", 502, r"did not reach IBM Quantum.*Echo \*\*\* and \*\*\*"),
        ("description", 502, "did not describe ibm_quiet"),
        ("job", 403, "did not report on job"),
    ],
)
def test_no_credential_leaks_when_the_service_echoes_it(bench, service, capfd, caplog, route, status, message):
    echo = f"Echo {API_KEY} and {ACCESS_TOKEN}"
    service.faults[route].extend([lambda handle: (status, {"errors": [{"message": echo}]})] * 9)
    with warnings.catch_warnings(record=True) as caught, pytest.raises(QmlError, match=message) as failure:
        warnings.simplefilter("always")
        bench.kernel()
    files = [path.read_text("latin-1") for path in bench.out.rglob("*") if path.is_file()]
    told = [*traceback.format_exception(failure.value), *map(str, caught), *capfd.readouterr(), caplog.text]
    assert not [text for text in files + told if API_KEY in text or ACCESS_TOKEN in text]


def test_tests_can_reach_no_other_host(service):
    # Only the audit events are raised: nothing is looked up, and nothing connects.
    for event, *arguments in [("socket.connect", None, ("192.0.2.1", 443)), ("socket.getaddrinfo", "a.invalid")]:
        with pytest.raises(ForbiddenHost):
            sys.audit(event, *arguments)
    script = "import sys; sys.audit('socket.getaddrinfo', 'a.invalid')"
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ)
    assert "ForbiddenHost: a.invalid" in child.stderr
