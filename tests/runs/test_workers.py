"""Results do not depend on where they were computed."""

import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import qmlcli
from qmlcli.runs.stored import KERNEL
from tests.runs.test_faults import QML, answers, wait_for

distributed = pytest.importorskip("distributed")


@pytest.fixture
def study(qml):
    values = np.random.default_rng(0).random((60, 3)).round(3)
    Path("rows.csv").write_text("x,y,z,label\n" + "".join(f"{x},{y},{z},{x > y}\n" for x, y, z in values))
    spec = qml.spec(
        dataset={"path": "rows.csv", "label": "label"},
        cases={
            "kernel": {"backend.shots": 64, "tune": "auto"},
            "circuit": {"model": {"kind": "vqc", "optimizer": {"steps": 1000}}},
        },
        sweep={"seed": [0, 1]},
        evaluation={"folds": 3},
        controls=["rbf"],
    )
    qml("run", spec, "--out", "alone")
    assert len({tuple(files) for files in answers("alone").values()}) > 12
    return spec


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback, in a folder of their own."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def run_and_kill_a_worker(command, find_worker):
    process = subprocess.Popen([*QML, "run", *command, "--json"], stdout=subprocess.PIPE)
    wait_for(lambda: any(Path("results").glob("*[0-9a-f]/metrics.json")), process)
    find_worker(process).kill()
    assert process.poll() is None
    process.communicate()
    assert process.returncode == 0


def test_two_processes_with_one_killed(study):
    def worker(process):
        return next(
            each for each in psutil.Process(process.pid).children() if "LokyProcess" in " ".join(each.cmdline())
        )

    run_and_kill_a_worker([study, "-j", "2"], worker)
    assert answers() == answers("alone")


def test_a_cluster_with_a_worker_killed(study, cluster):
    pids = cluster.run(lambda: psutil.Process().pid)
    run_and_kill_a_worker([study, "--cluster", cluster.scheduler.address], lambda _: psutil.Process(min(pids.values())))
    assert answers() == answers("alone")


def test_one_large_kernel_goes_to_the_cluster_in_tiles(qml, cluster):
    spec = {
        "dataset": {"kind": "blobs", "rows": 500, "features": 7},
        "encoding": "zz",
        "model": "qsvc",
        "backend": {"shots": 99},
    }
    with distributed.get_task_stream(cluster) as tasks:
        tiled = qmlcli.run(spec, "tiled", cluster=cluster.scheduler.address)
    assert len(tasks.data) == 6 + 6
    alone = qmlcli.run(spec, "alone")
    assert tiled.metrics == alone.metrics
    assert (tiled.arrays(KERNEL)["test"] == alone.arrays(KERNEL)["test"]).all()
