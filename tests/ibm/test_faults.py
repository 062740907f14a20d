"""`qml run` through every fault: it ends as the unbroken run does, and leaves no duplicate running."""

import signal
import subprocess
import sys
import threading

import pytest

from tests.ibm.commands import KERNEL, TRAINING, Project
from tests.ibm.fake_service import DROP
from tests.ibm.loopback import loopback_service


@pytest.fixture(scope="module")
def unbroken():
    return {}


@pytest.fixture
def finish(project, service, unbroken, tmp_path_factory):
    """Runs the command to its end, and compares with a run that met no fault."""

    def check(spec=KERNEL, wasted=0):
        project.run(spec)
        if (name := repr(spec)) not in unbroken:
            with loopback_service(tmp_path_factory.mktemp("home")) as untroubled:
                other = Project(project.qml, tmp_path_factory.mktemp("unbroken"))
                other.run(spec)
                unbroken[name] = other.answer(), untroubled.circuits_run, len(untroubled.jobs)
        answer, circuits, jobs = unbroken[name]
        assert project.answer() == answer
        assert (service.circuits_run, len(service.jobs), service.live_jobs) == (circuits, jobs + wasted, [])

    return check


def refuse(status):
    return lambda handle: (status, {"errors": [{"message": "Not now"}]})


def handle_then(reply):
    return lambda handle: handle() and reply


def proceed(handle):
    return handle()


FAULTS = {
    "429 on submitting": ("submit", [refuse(429)] * 3),
    "5xx before the job is stored": ("submit", [refuse(500)]),
    "5xx after the job is stored": ("submit", [handle_then((524, "Timeout"))]),
    "503 after the job is stored": ("submit", [handle_then((503, "Maintenance"))]),
    "dropped before the job is stored": ("submit", [lambda handle: DROP]),
    "dropped after the job is stored": ("submit", [handle_then(DROP)]),
    "garbled after the job is stored": ("submit", [handle_then((200, "<html>"))]),
    "dropped while listing devices": ("devices", [lambda handle: DROP]),
    "5xx while describing the device": ("description", [refuse(502), proceed, refuse(502)]),
    "429 and 5xx while polling": ("job", [refuse(429), refuse(503), lambda handle: DROP]),
    "an empty result, once": ("result", [lambda handle: (204, "")]),
    "half a result, once": ("result", [lambda handle: (200, handle()[1][:200])]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault(service, finish, fault):
    route, replies = FAULTS[fault]
    service.faults[route].extend(replies)
    finish()
    assert not service.faults[route]


@pytest.mark.parametrize("route", ["devices", "job"])
def test_a_stalled_socket_times_out(service, project, finish, route):
    service.faults[route].append(lambda handle: service.closing.wait() and DROP)
    project.run(KERNEL, "--set", "backend.timeout_seconds=1")
    finish()


@pytest.mark.parametrize(("lag", "duplicates"), [(3, 0), (7, 1)])
def test_a_job_that_is_listed_late(service, finish, lag, duplicates):
    service.listing_lag = lag
    service.faults["submit"].append(handle_then(DROP))
    finish(wasted=duplicates)


def test_a_job_that_a_proxy_sent_twice(service, finish):
    service.faults["submit"].append(lambda handle: handle() and handle() and DROP)
    finish(wasted=1)


def test_a_failed_job_is_sent_again(service, finish):
    service.fates.append("Failed")
    finish(wasted=1)


def test_retries_are_bounded(service, project, finish):
    service.fates.extend(["Completed"] * 3 + ["Failed"] * 3)
    assert "(try 3 of 3)" in (error := project.fail(KERNEL)) and "The fridge warmed up" in error
    finish(wasted=3)


def test_a_cancelled_job_waits_for_the_user(service, project, finish):
    service.fates.append("Cancelled")
    assert "job0 was cancelled" in project.fail(KERNEL)
    finish(wasted=1)


@pytest.mark.parametrize("recovers", [True, False])
def test_a_result_that_stays_empty(service, project, finish, recovers):
    service.gate = lambda job: job.id == "job0"
    service.faults["result"].extend([lambda handle: (204, "")] * 6)
    assert "no usable result for job job0" in project.fail(KERNEL)
    assert len(service.jobs) == 2
    service.gate = lambda job: True
    if not recovers:
        service.jobs[0].result, service.jobs[0].program.circuits = "", 0
    finish(wasted=not recovers)


def test_an_exhausted_quota(service, project, finish):
    service.quota = 0.1
    assert "left of its quota" in project.fail(KERNEL)
    service.quota = 600
    service.faults["submit"].append(refuse(409))
    assert "usage limit" in project.fail(KERNEL)
    assert not service.jobs
    finish()


@pytest.mark.parametrize("route", ["submit", "job"])
def test_an_outage(service, project, finish, route):
    service.faults[route].extend([refuse(500)] * 99)
    assert "run the same command again" in project.fail(KERNEL)
    service.faults.clear()
    finish()


def test_the_seventh_job_of_a_training_fails(service, project, finish):
    service.fates.extend(["Completed"] * 6 + ["Failed"])
    assert "job6 failed" in project.fail(TRAINING, "--set", "backend.retries=0")
    finish(TRAINING, wasted=1)


# The request during which the process dies, how many come before it, and whether the service still serves it.
STAGES = {
    "journalled": (KERNEL, "submit", 0, False, signal.SIGKILL),
    "stored": (KERNEL, "submit", 1, True, signal.SIGKILL),
    "queued": (KERNEL, "job", 0, True, signal.SIGKILL),
    "downloading": (KERNEL, "result", 1, True, signal.SIGKILL),
    "training": (TRAINING, "submit", 4, True, signal.SIGKILL),
    "Ctrl-C": (KERNEL, "submit", 2, True, signal.SIGINT),
}


@pytest.mark.parametrize("stage", STAGES)
def test_a_kill(service, project, finish, stage):
    spec, route, earlier, is_served, blow = STAGES[stage]
    started = threading.Event()

    def kill(handle):
        if is_served:
            handle()
        started.wait()
        process.send_signal(blow)
        process.wait()
        return DROP

    service.faults[route].extend([proceed] * earlier + [kill])
    command = [sys.executable, "-c", "from qmlcli.cli import main; main()", *project.arguments("run", spec)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        started.set()
        errors = process.stderr.read()
    assert process.returncode == (130 if blow == signal.SIGINT else -blow) and "Traceback" not in errors
    finish(spec)
