import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector

from qmlcli.backends import make_backend
from qmlcli.backends.cost import Demand
from qmlcli.backends.devices.calibration import Calibration
from qmlcli.backends.ibm import batch
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, rotation
from qmlcli.circuits.terms import parse_term
from qmlcli.spec.backends import IbmSpec
from qmlcli.support.errors import InputError, RunError
from tests.ibm.fake_service import API_KEY
from tests.ibm.loopback import QUICK


def exact_kernel(rows):
    states = np.array([Statevector(zz_feature_map(2, reps=1).assign_parameters(row)).data for row in rows])
    return np.abs(states.conj() @ states.T) ** 2


@pytest.mark.parametrize(
    "options",
    [{}, {"dynamical_decoupling": "XY4"}, {"twirling": True}, {"twirling": True, "dynamical_decoupling": True}],
    ids=str,
)
def test_mitigated_kernel_is_qiskits(bench, service, options):
    backend = bench.backend(shots=40_000, mitigation=["readout"], **options)
    np.testing.assert_allclose(bench.kernel(backend), exact_kernel(bench.rows), atol=0.012)
    [job] = service.jobs
    [item] = job.program.items
    assert job.program.executions == backend.usage.shots == 10 * 40_000
    assert hasattr(item, "samplex") == ("twirling" in options)
    assert ("delay" in item.circuit.count_ops()) == ("dynamical_decoupling" in options)


def test_unmitigated_values_come_from_the_same_counts(bench, service):
    mitigated, raw = (bench.kernel(shots=40_000, mitigation=each) for each in (["readout"], []))
    assert len(service.jobs) == 1
    assert np.abs(raw - exact_kernel(bench.rows)).max() > 2 * np.abs(mitigated - exact_kernel(bench.rows)).max()


def test_several_settings_and_a_circuit_without_angles_share_a_job(bench, service):
    circuit = Circuit(2, 1, (rotation("Y", [0], np.pi / 2), rotation("X", [1], np.pi)))
    terms = tuple(map(parse_term, ["X0", "Z0", "Z1"]))
    backend = bench.backend(shots=10_000, mitigation=["readout"])
    values, _ = backend.expectations(circuit, np.zeros((3, 1)), terms)(NO_WEIGHTS)
    np.testing.assert_allclose(values, [[1, 0, -1]] * 3, atol=0.04)
    assert [len(job.program.items) for job in service.jobs] == [2]
    assert service.circuits_run == backend.estimate([Demand(circuit, 3, terms)]).circuits


def test_1225_pairs_take_five_jobs_of_300_as_planned(bench, service, tmp_path):
    rows = np.random.default_rng(1).uniform(0, 1, (50, 2))
    whole = bench.kernel(rows=rows, shots=16)
    service.jobs.clear()
    service.max_circuits, bench.out = 300, tmp_path / "other"
    backend = bench.backend(shots=16, max_job_circuits=300)
    cost = backend.estimate([Demand(bench.circuit, 50)])
    np.testing.assert_array_equal(bench.kernel(backend, rows), whole)
    provenance = backend.provenance()
    assert (cost.jobs, cost.circuits) == (len(service.jobs), service.circuits_run) == (5, 1225)
    assert (provenance["circuits"], provenance["shots"]) == (cost.circuits, cost.shots)
    assert provenance["job_ids"] == [job.id for job in service.jobs]
    assert provenance["qpu_seconds"] == pytest.approx(service.charged)


def test_jobs_keep_to_the_rate_limit(bench, service, monkeypatch):
    monkeypatch.setattr(batch, "MINUTE", 1.0)
    backend = bench.backend(max_job_circuits=4, jobs_per_minute=2)
    bench.kernel(backend)
    first, _, third = (entry.created for entry in backend._journal.read())
    assert third - first >= 1.0


def test_plan_is_offline_and_names_its_device(bench, service):
    def described(**keys):
        return bench.backend(**keys).estimate([Demand(bench.circuit, 5)]).device

    assert "fake_manila" in described(device="ibm_manila")
    assert "stand-in for ibm_quiet" in described(device="ibm_quiet")
    assert not service.requests and not bench.out.exists()
    bench.kernel()
    assert described(device="ibm_quiet").startswith("ibm_quiet") and "earlier run" in described()


def test_least_busy_device_stays_pinned(bench, service):
    first = bench.kernel()
    service.devices["ibm_quiet"].queue_length = 99
    np.testing.assert_array_equal(bench.kernel(run="only C changed", command="other"), first)
    np.testing.assert_array_equal(bench.kernel(run="named", command="third", device="ibm_quiet"), first)
    bench.kernel(run="next in the sweep", seed=1)
    bench.kernel(run="unrelated", command="fourth", seed=2)
    assert [job.device.name for job in service.jobs] == ["ibm_quiet", "ibm_quiet", "ibm_busy"]
    assert Calibration.load(bench.out / "only C changed" / "calibration.json").name == "ibm_quiet"


def test_a_resumed_run_keeps_its_qubits_when_the_calibration_moves(bench, service):
    service.fates.extend(["Completed", "Failed"])
    with pytest.raises(RunError):
        bench.kernel(max_job_circuits=5, retries=0)
    used = {item.circuit.find_bit(g.qubits[0]).index for item in service.jobs[0].program.items for g in item.circuit}
    for qubit in used:
        for figure in service.devices["ibm_quiet"].properties["qubits"][qubit]:
            figure["value"] = 0.4 if figure["name"].startswith(("readout_error", "prob_meas")) else figure["value"]
    backend = bench.backend(max_job_circuits=2)
    bench.kernel(backend)
    assert set(backend.provenance()["measured_qubits"]) == used
    assert service.circuits_run == 10
    bench.kernel(fresh := bench.backend(run="new", seed=1))
    assert set(fresh.provenance()["measured_qubits"]) != used


@pytest.mark.parametrize(
    "change", [{"shots": 100}, {"seed": 1}, {"device": "ibm_busy"}, {"dynamical_decoupling": True}], ids=str
)
def test_what_decides_the_counts_is_measured_again(bench, service, change):
    bench.kernel()
    bench.kernel(run="changed", **change)
    assert len(service.jobs) == 2


def test_stored_counts_need_no_shared_folder_and_no_network(bench, service):
    first = bench.kernel(backend := bench.backend())
    shutil.rmtree(bench.out / ".shared")
    service.requests.clear()
    files = sorted(bench.out.rglob("*"))
    np.testing.assert_array_equal(bench.kernel(replay := bench.backend(replay=True)), first)
    assert sorted(bench.out.rglob("*")) == files and replay.provenance() == backend.provenance()
    np.testing.assert_array_equal(bench.kernel(), first)
    np.testing.assert_array_equal(bench.kernel(run="only C changed", command="other"), first)
    assert not service.requests


def test_replay_uses_the_runs_own_counts_only(bench, service):
    bench.kernel()
    [counts] = (bench.out / "run" / "counts").iterdir()
    counts.write_bytes(counts.read_bytes()[:100])
    with pytest.raises(RunError, match="damaged"):
        bench.kernel(replay=True)
    counts.unlink()
    with pytest.raises(RunError, match="never submits"):
        bench.kernel(replay=True)
    assert len(service.jobs) == 1


def test_two_commands_at_once_submit_each_circuit_once(bench, service):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda name: bench.kernel(run=name, command=name, max_job_circuits=4), "ab")
    np.testing.assert_array_equal(first, second)
    assert len(service.jobs) == 3


def test_without_folders_jobs_are_journalled_and_a_pickle_has_no_key(bench, service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = bench.kernel(backend := make_backend(IbmSpec(**QUICK)))
    assert len(list(tmp_path.glob("results/.shared/ibm/jobs/*.json"))) == 1
    pickled = pickle.dumps(backend)
    assert API_KEY.encode() not in pickled
    np.testing.assert_array_equal(bench.kernel(pickle.loads(pickled)), first)
    assert len(service.jobs) == 1


def test_a_qubit_out_of_service_stops_a_resumed_run_before_it_pays(bench, service):
    bench.kernel(backend := bench.backend())
    down = {"name": "operational", "value": 0, "unit": "", "date": "2026-01-01T00:00:00Z"}
    service.devices["ibm_quiet"].properties["qubits"][backend.provenance()["measured_qubits"][0]].append(down)
    with pytest.raises(RunError, match="out of service"):
        bench.kernel(rows=bench.rows[:3])
    assert len(service.jobs) == 1


def test_an_unknown_device_is_named(bench):
    with pytest.raises(InputError, match="Did you mean 'ibm_quiet'"):
        bench.kernel(device="ibm_quite")


@pytest.mark.parametrize("keys", [{"shots": 10**8}, {"twirling": True, "shots": 100}, {"device": "../*"}], ids=str)
def test_spec_refuses(keys):
    with pytest.raises(ValueError, match=next(reversed(keys))):
        IbmSpec(**QUICK | keys)
