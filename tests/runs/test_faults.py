"""Kills, interrupts, full disks and rival commands."""

import errno
import gc
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

import qmlcli
from qmlcli.runs.stored import find_runs

QML = [sys.executable, "-m", "qmlcli"]


def answers(out="results"):
    runs, problems = find_runs([Path(out)])
    assert not problems
    return {run.id: [(run.path / name).read_bytes() for name in ("metrics.json", "predictions.csv")] for run in runs}


def wait_for(condition, process):
    for _ in range(6000):
        if condition():
            return
        assert process.poll() is None
        time.sleep(0.02)
    raise TimeoutError


class Killed(BaseException):
    """Stands for kill -9: once it is raised, no clean-up reaches the disk."""


@pytest.mark.parametrize("fault", [Killed, OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "full disk"])
def test_a_fault_at_any_write_leaves_the_earlier_result_whole(qml, monkeypatch, fault):
    qml.run()
    expected, countdown = answers(), 0

    def failing(function):
        def call(*arguments, **options):
            nonlocal countdown
            countdown -= 1
            if countdown < 0:
                raise fault
            return function(*arguments, **options)

        return call

    for step in range(100):
        countdown = step
        with monkeypatch.context() as patch:
            patch.delenv("QML_DEBUG")
            for name in ("fsync", "rename", "replace", "rmdir"):
                patch.setattr(os, name, failing(getattr(os, name)))
            try:
                qmlcli.run("spec.yaml", force=True)
                break
            except (Killed, OSError):
                pass
        printed = qml("run", "spec.yaml")
        assert "already finished" in printed.err
        assert answers() == expected
    assert 8 < step < 99


def test_a_folder_that_cannot_be_written_is_explained(qml, monkeypatch):
    monkeypatch.delenv("QML_DEBUG")
    Path("taken").write_text("a file")
    assert "choose a folder that can be written" in qml("run", qml.spec(), "--out", "taken", expect=3).err


def test_a_damaged_run_is_made_again(qml):
    run = qml.run()
    expected = answers()
    (run.path / "metrics.json").write_text("{")
    qml.run()
    assert answers() == expected


@pytest.mark.parametrize(("how", "options"), [(signal.SIGINT, []), (signal.SIGINT, ["-j", "2"]), (signal.SIGKILL, [])])
def test_a_study_that_is_stopped_resumes(qml, how, options):
    spec = qml.spec(model={"kind": "vqc", "optimizer": {"steps": 1500}}, sweep={"seed": [*range(8)]})
    process = subprocess.Popen([*QML, "run", spec, *options], stderr=subprocess.PIPE, text=True, start_new_session=True)
    wait_for(lambda: any(Path("results").glob("*/metrics.json")) and find_runs([Path("results")])[0], process)
    os.killpg(process.pid, how)
    printed = process.communicate()[1]
    assert process.returncode == (130 if how == signal.SIGINT else -how) and "Traceback" not in printed
    assert "already finished" in qml("run", spec).err
    qml("run", spec, "--out", "unbroken")
    assert answers() == answers("unbroken")


def test_two_commands_share_a_results_folder(qml):
    spec = qml.spec(model="vqc", sweep={"seed": [*range(24)]})
    rivals = [subprocess.Popen([*QML, "run", spec, "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (sorted(rival.communicate()[0].splitlines()) for rival in rivals)
    assert [rival.returncode for rival in rivals] == [0, 0]
    assert first == second and len(answers()) == 24


def test_memory_levels_off_over_a_long_sweep(qml):
    def peak(first, count):
        sweep = {"encoding.bandwidth": [1 + index / 1000 for index in range(first, first + count)]}
        qmlcli.run({"dataset": {"kind": "moons", "rows": 20}, "encoding": "zz", "model": "qsvc", "sweep": sweep})
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = peak(0, 100), peak(100, 100)
    finally:
        tracemalloc.stop()
    assert late - early < 500_000


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with ulimit")
@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"dataset": {"kind": "blobs", "features": 40}}, "of memory"),
        ({"dataset": {"kind": "blobs", "features": 900}}, "200,000 gates"),
        ({"dataset": {"kind": "blobs", "features": 2000}}, "limit is 1,000"),
        ({"dataset": {"kind": "blobs", "rows": 200_000}}, "nystroem"),
        ({"encoding": {"kind": "zz", "reps": 200_000}}, "200,000 gates"),
    ],
)
def test_a_job_past_a_limit_is_refused_within_a_gigabyte(qml, sections, message):
    command = ["sh", "-c", 'ulimit -v 1048576; exec "$@"', "sh", *QML, "run", qml.spec(**sections)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and message in done.stderr, done.stderr


def test_ctrl_c_is_heard_during_an_svm_fit_that_would_not_end(qml):
    model = {"kind": "svc", "kernel": "linear", "C": 1e12}
    spec = qml.spec(dataset={"kind": "moons", "rows": 5000, "noise": 2}, model=model)
    announcing = (
        "import sklearn.svm, pathlib, qmlcli.cli; fit = sklearn.svm._libsvm.fit\n"
        "sklearn.svm._libsvm.fit = lambda *a, **k: (pathlib.Path('fitting').touch(), fit(*a, **k))[1]\n"
        "qmlcli.cli.main()"
    )
    with subprocess.Popen([sys.executable, "-c", announcing, "run", spec]) as process:
        try:
            wait_for(Path("fitting").exists, process)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
