"""What `lockstep watch` says of real MPI and Gloo jobs. How soon it says so is for bench/alerts.py."""

import pytest

import watched_jobs
from support.program import culprits, need_pytorch, process
from watched_jobs import mpi_job, watch

FAULT = ["--rank", 2, "--from-step", 12]


def gloo_job(*options):
    need_pytorch()
    return watched_jobs.gloo_job(*options)


def named(alerts):
    return [(alert["kind"], alert["cause"], alert["ranks"]) for alert in alerts]


def hangs(alerts):
    """On a busy machine a rank may really be slow as well."""
    return [(cause, ranks) for kind, cause, ranks in named(alerts) if kind == "hang"]


@pytest.mark.parametrize(
    ("pattern", "fault", "cause"),
    [
        ("allreduce", "sleep", "not_entered"),
        ("allreduce", "skip", "not_entered"),
        ("allreduce", "mismatch", "mismatch"),
        ("allreduce", "stop", "silent"),
        ("mixed", "skip", "mismatch"),
        ("nonblocking", "sleep", "not_entered"),
        ("grid", "sleep", "not_entered"),
        ("halo", "sleep", "not_entered"),
        ("halo", "skip", "not_entered"),
        ("pipeline", "sleep", "not_entered"),
    ],
)
def test_an_mpi_rank_that_hangs_the_job_is_named_alone_and_so_by_the_stored_run(tmp_path, pattern, fault, cause):
    with watch(tmp_path, mpi_job("--steps", 30, "--pattern", pattern, "--fault", fault, *FAULT)) as job:
        job.await_alert("hang")
    assert hangs(job.alerts) == [(cause, [2])]
    stored = process(tmp_path / "runs", out=tmp_path / "processed").only_run
    assert stored["verdict"] == "hung"
    assert hangs(stored["findings"]) == [(cause, [2])]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "sleep", "--tp", 2], "not_entered"),
        (["--fault", "sleep", "--pp", 2], "not_entered"),
        (["--fault", "skip"], "mismatch"),
        (["--fault", "other"], "mismatch"),
        (["--fault", "stop"], "silent"),
    ],
)
def test_a_gloo_rank_that_hangs_the_job_is_named_alone(tmp_path, options, cause):
    with watch(tmp_path, gloo_job(*options, *FAULT), hang_after=2) as job:
        job.await_alert("hang")
    assert hangs(job.alerts) == [(cause, [2])]


@pytest.mark.parametrize(
    "command",
    [
        lambda: mpi_job("--steps", 1000, "--work-ms", 40, "--fault", "slow", "--slowdown", 1, *FAULT),
        lambda: mpi_job(
            "--steps", 1000, "--work-ms", 40, "--fault", "slow", "--slowdown", 1, "--pattern", "grid", *FAULT
        ),
        lambda: gloo_job("--steps", 1000, "--fault", "slow", "--slowdown", 1.5, *FAULT),
    ],
    ids=["mpi", "mpi-grid", "gloo"],
)
def test_a_slow_rank_is_named_alone_and_so_by_the_stored_run(tmp_path, command):
    with watch(tmp_path, command(), hang_after=30) as job:
        job.await_alert("slow_rank")
    assert named(job.alerts) == [("slow_rank", "compute", [2])]
    assert job.withdrawals == ["job_ended"]
    stored = process(tmp_path / "runs", out=tmp_path / "processed").only_run
    assert [ranks for kind, _, ranks in culprits(stored) if kind == "slow_rank"] == [[2]]
    assert stored["metrics"]["total_communication_time"]["source"] == "probe"


def test_a_hang_that_ends_is_withdrawn_and_leaves_no_hung_run(tmp_path):
    with watch(tmp_path, mpi_job("--steps", 120, "--fault", "sleep", "--seconds", 4, *FAULT)) as job:
        assert job.wait() == 0
    assert hangs(job.alerts) == [("not_entered", [2])]
    (hang,) = (alert["id"] for alert in job.alerts if alert["kind"] == "hang")
    assert [line["reason"] for line in job.lines("withdrawn.jsonl") if line["id"] == hang] == ["recovered"]
    assert process(tmp_path / "runs", out=tmp_path / "processed").only_run["verdict"] != "hung"


def test_a_staggered_start_and_a_checkpoint_on_all_ranks_are_no_hangs(tmp_path):
    command = mpi_job("--steps", 30, "--stagger", 0.7, "--checkpoint-every", 20, "--checkpoint", 2)
    with watch(tmp_path, command) as job:
        assert job.wait() == 0
    assert job.alerts == []
