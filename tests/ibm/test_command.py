"""Hardware through `qml run`, `plan`, `verify` and `jobs`."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from qmlcli.backends.ibm import overview
from tests.ibm.commands import BACKEND, KERNEL, TRAINING
from tests.ibm.fake_service import ACCESS_TOKEN, API_KEY

EXAMPLE = yaml.safe_load((Path(__file__).parents[2] / "experiments" / "hardware.yaml").read_text())
MITIGATED = BACKEND | {"mitigation": ["readout", "depolarising"]}
SPECS = {
    "kernel": KERNEL,
    "mitigated": KERNEL | {"backend": MITIGATED | {"twirling": True, "dynamical_decoupling": True}},
    "projected": KERNEL | {"model": {"kind": "qsvc", "kernel": "projected"}, "backend": BACKEND},
    "tuned": KERNEL | {"tune": {"model.C": [1, 10]}, "backend": BACKEND},
    "tuned encoding": KERNEL | {"tune": {"encoding.bandwidth": [0.5, 1]}, "backend": BACKEND},
    "nystroem": KERNEL | {"model": {"kind": "qsvc", "kernel": {"kind": "nystroem", "landmarks": 3}}},
    "spsa": TRAINING,
    "mitigated training": TRAINING | {"backend": BACKEND | {"mitigation": ["readout"]}},
    "shift rule": TRAINING | {"model": TRAINING["model"] | {"optimizer": {"kind": "adam", "steps": 2}}},
    "trained on the simulator": TRAINING | {"backend": BACKEND | {"train_on": "simulator"}},
}


def provenance_of(run):
    return json.loads(Path(run["path"], "provenance.json").read_text())["backend"]


@pytest.mark.parametrize("name", SPECS)
def test_a_run_is_as_planned_and_verifies_offline(project, service, monkeypatch, name):
    [plan] = project.plan(SPECS[name])
    assert not service.requests
    [run] = project.run(SPECS[name])
    executions = sum(job.program.executions for job in service.jobs)
    assert (plan["jobs"], plan["shots"], plan["circuits"]) == (len(service.jobs), executions, executions / 64)
    provenance = provenance_of(run)
    assert (provenance["circuits"], provenance["device"]) == (plan["circuits"], "ibm_quiet")
    assert provenance["job_ids"] == [job.id for job in service.jobs]
    assert provenance["qpu_seconds"] == pytest.approx(service.charged)
    contents = b"".join(path.read_bytes() for path in project.out.rglob("*") if path.is_file())
    assert API_KEY.encode() not in contents and ACCESS_TOKEN.encode() not in contents

    service.requests.clear()
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    shutil.rmtree(project.out / ".shared")
    project.qml("verify", run["path"])
    next(Path(run["path"], "counts").iterdir()).unlink()
    assert "never submits" in "".join(vars(project.qml("verify", run["path"], expect=1)).values())
    assert not service.requests


def test_the_example_fits_its_budget_and_learns(project, service):
    [plan] = project.plan(EXAMPLE)
    assert 1.5 * plan["qpu_seconds"] <= EXAMPLE["backend"]["max_qpu_seconds"]
    [run] = project.run(EXAMPLE, "--set", f"backend.poll_seconds={BACKEND['poll_seconds']}")
    [exact] = project.run(EXAMPLE | {"backend": "simulator"})
    assert run["metrics"]["test"]["accuracy"] == exact["metrics"]["test"]["accuracy"]
    project.run(
        EXAMPLE | {"backend": {"kind": "simulator", "noise": {"calibration": f"{run['path']}/calibration.json"}}}
    )


def test_iris_at_1024_shots_is_refused_for_600_seconds(project, service):
    iris = KERNEL | {"dataset": "iris", "backend": {"kind": "ibm", "max_qpu_seconds": 600}}
    [plan] = project.plan(iris)
    assert plan["circuits"] == 10_185 and plan["qpu_seconds"] == pytest.approx(3600, rel=0.05)
    assert "Nothing was submitted" in project.fail(iris, expect=2)
    assert not service.requests


def test_a_sweep_has_one_budget_and_shares_its_kernels(project, service):
    sweep = KERNEL | {"sweep": {"model.C": [1, 10], "encoding.reps": [1, 2]}, "backend": BACKEND}
    assert "Nothing was submitted" in project.fail(sweep, "--set", "backend.max_qpu_seconds=8", expect=2)
    assert len(project.run(sweep, "--set", "backend.max_qpu_seconds=12")) == 4
    assert service.circuits_run == 2 * (28 + 32)


def test_paid_counts_are_never_measured_again(project, service):
    [run] = project.run(KERNEL)
    service.requests.clear()
    penniless = ("--set", "backend.max_qpu_seconds=0.1")
    project.run(KERNEL, "--set", "model.C=7", *penniless)
    assert project.run(KERNEL, "--force", *penniless) == [run]
    for folder in project.out.iterdir():
        if folder.name != Path(run["path"]).name:
            shutil.rmtree(folder)
    assert project.run(KERNEL, "--force", *penniless) == [run]
    assert len(provenance_of(run)["job_ids"]) == 4 and not service.requests


def test_detach_list_and_collect(project, service):
    service.paused = True
    for _ in range(2):
        assert project.run(KERNEL, "--detach") == []
    assert [(job["job"], job["state"]) for job in project.jobs()] == [(f"job{n}", "queued") for n in range(4)]
    assert "job3  queued  ibm_quiet" in project.qml("jobs", "--out", project.out).out
    service.paused = False
    assert len(project.run(KERNEL)) == 1 and len(service.jobs) == 4
    assert {(job["state"], job["billed"]) for job in project.jobs()} == {("done", True)}


@pytest.mark.parametrize("name", ["mitigated", "projected", "trained on the simulator"])
def test_detach_submits_everything_and_placeholders_do_no_harm(project, service, name):
    [plan] = project.plan(SPECS[name])
    service.paused = True
    assert project.run(SPECS[name], "--detach") == [] and len(service.live_jobs) == plan["jobs"]
    service.paused = False
    assert len(project.run(SPECS[name])) == 1 and len(service.jobs) == plan["jobs"]


@pytest.mark.parametrize("spec", [TRAINING, KERNEL | {"tune": {"encoding.reps": [1, 2]}}], ids=["weights", "tuning"])
def test_detach_refuses_training(project, service, spec):
    assert "--detach" in project.fail(spec, "--detach", expect=2)
    assert not service.jobs


def test_cancelling(project, service):
    assert project.jobs("--cancel", "all") == [] and not project.out.exists()
    service.paused = True
    project.run(KERNEL, "--detach")
    assert "No job 'nine'" in project.qml("jobs", "--out", project.out, "--cancel", "nine", expect=2).err
    assert [job["state"] for job in project.jobs("--cancel", "job1")] == ["queued", "cancelled", "queued", "queued"]
    assert {job["state"] for job in project.jobs("--cancel", "all")} == {"cancelled"} and not service.live_jobs
    service.paused = False
    project.run(KERNEL)
    assert service.circuits_run == 28 + 32


def test_jobs_are_listed_during_an_outage(project, service, monkeypatch):
    project.run(KERNEL, "--detach")
    monkeypatch.setattr(overview, "POLL_SECONDS", 0.001)
    service.faults["job"].extend([lambda handle: (500, "Down")] * 9)
    printed = project.qml("jobs", "--out", project.out)
    assert "states last seen" in printed.err and "job3" in printed.out


def test_without_an_account(project, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    assert "save_account" in project.fail(KERNEL, expect=2)
