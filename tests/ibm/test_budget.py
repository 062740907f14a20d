import pytest

from qmlcli.support.errors import InputError, RunError

# The bench's kernel is one job, estimated at 2.7 s and billed at 2.5 s.


def test_a_plan_above_the_budget_is_refused_offline(bench, service):
    with pytest.raises(InputError, match=r"about 6 s .* Nothing was submitted"):
        bench.authorise(2, max_qpu_seconds=5)
    assert not service.requests and not bench.out.exists()


def test_beside_older_counts_it_is_refused_before_its_first_job(bench, service):
    bench.kernel(command="older")
    bench.authorise(2, max_qpu_seconds=5)
    with pytest.raises(InputError, match="Nothing was submitted"):
        bench.kernel(run="new", seed=1, max_qpu_seconds=5)
    assert len(service.jobs) == 1


def test_only_what_is_not_paid_for_must_fit(bench, service):
    bench.kernel(command="older")
    bench.authorise(1, max_qpu_seconds=0.1)
    bench.kernel(run="only C changed", max_qpu_seconds=0.1)
    bench.authorise(2, max_qpu_seconds=3)
    for seed in (0, 1):
        bench.kernel(run=f"sweep {seed}", seed=seed, max_qpu_seconds=3)
    assert len(service.jobs) == 2


@pytest.mark.parametrize("billing_pending", [False, True])
def test_the_budget_spans_the_runs_and_resumes_of_a_command(bench, service, billing_pending):
    service.billing_pending = billing_pending
    for seed in (0, 1):
        bench.kernel(run=f"{seed}", seed=seed, max_qpu_seconds=6)
    for _ in range(2):
        with pytest.raises(RunError, match=r"Raise backend.max_qpu_seconds"):
            bench.kernel(run="2", seed=2, max_qpu_seconds=6)
    assert len(service.jobs) == 2
    bench.kernel(run="2", seed=2, max_qpu_seconds=9)


def test_failed_jobs_count(bench, service):
    service.fates.extend(["Failed"] * 9)
    with pytest.raises(RunError, match=r"used or reserved 5.0 s of its 6"):
        bench.kernel(max_qpu_seconds=6, retries=9)
    assert len(service.jobs) == 2


def test_a_bill_that_comes_late_is_counted_before_the_next_job(bench, service):
    service.billing_pending, service.slowness = True, 3
    bench.kernel(max_qpu_seconds=9)
    service.billing_pending = False
    with pytest.raises(RunError, match=r"used or reserved 7.5 s"):
        bench.kernel(run="next", seed=1, max_qpu_seconds=9)
    assert len(service.jobs) == 1


def test_queued_jobs_are_cancelled_when_usage_outruns_the_estimate(bench, service):
    service.slowness, service.gate = 2, lambda job: job.id == "job0"
    with pytest.raises(RunError, match=r"share of the budget. Other jobs cancelled: 4"):
        bench.kernel(max_job_circuits=2, max_qpu_seconds=20)
    assert not service.live_jobs
    service.gate = lambda job: True
    bench.kernel(max_job_circuits=2, max_qpu_seconds=30)
    assert service.circuits_run == 10 and service.charged <= 30


def test_detached_jobs_carry_time_limits_that_add_up_to_the_budget(bench, service):
    backend = bench.authorise(2, max_qpu_seconds=100, max_job_circuits=5, detach=True)
    for rows in (bench.rows, bench.rows / 2):
        assert (bench.kernel(backend, rows) == 1).all()
    assert backend.pending_jobs == [job.id for job in service.live_jobs] == [f"job{n}" for n in range(4)]
    assert 96 <= sum(job.limit for job in service.jobs) <= 100


def test_a_job_far_slower_than_estimated_is_stopped_at_the_budget(bench, service):
    service.slowness = 100
    with pytest.raises(RunError, match=r"Raise backend.max_qpu_seconds"):
        bench.kernel(max_qpu_seconds=10)
    assert service.charged == 10
