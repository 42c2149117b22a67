"""The example job: its recordings, and fresh ones with real faults."""

import json

import pytest

from support.program import EXAMPLES, PROJECT, culprits, need_pytorch, process, run

# Long sleeps, so that a fault stands out from the noise of a loaded machine.
PIPELINE = ["--pp", 2, "--microbatches", 2, "--steps", 6, "--forward-ms", 10, "--backward-ms", 10]


@pytest.fixture
def record(tmp_path):
    """Runs the example job, and returns what Lockstep reports and what the job says it did."""
    python = need_pytorch()

    def record(ranks, *options):
        launch = [python, "-m", "torch.distributed.run", "--nproc-per-node", ranks, "--master-addr", "127.0.0.1"]
        job, truth = tmp_path / "job", tmp_path / "truth.jsonl"
        run(*launch, PROJECT / "examples/train.py", "--out", job, "--truth", truth, *options, status=0)
        return process(job, out=tmp_path / "out").only_run, json.loads(truth.read_text())

    return record


def test_the_recordings_are_small_and_have_their_verdicts(tmp_path):
    runs = process(EXAMPLES, out=tmp_path).runs
    assert runs["healthy"]["verdict"] == "healthy"
    assert culprits(runs["slow-rank-3"]) == [("slow_rank", "compute", [3])]
    assert sum(path.stat().st_size for path in EXAMPLES.rglob("*")) < 1_000_000


def test_a_fresh_recording_names_the_rank_that_was_slowed(record):
    entry, truth = record(3, "--slow-rank", 1, "--slowdown", 2, "--slow-in", "data")
    assert truth == {"run": "job", "fault": "slow_data", "culprits": [1], "size": 2.0, "skew_ms": 0}
    assert culprits(entry)[0] == ("slow_rank", "data", [1])
    assert entry["coverage"]["steps"] == 10


def test_a_slow_rank_in_a_pipeline_is_named_and_its_stage_is_not(record):
    entry, truth = record(4, *PIPELINE, "--slow-rank", 2, "--slowdown", 2)
    assert (truth["fault"], truth["culprits"]) == ("slow_compute", [2])
    assert culprits(entry)[:1] == [("slow_rank", "compute", [2])]
    assert "imbalance" not in [finding["kind"] for finding in entry["findings"]]


def test_a_stage_that_is_heavy_in_every_replica_is_an_imbalance(record):
    entry, truth = record(4, *PIPELINE, "--heavy-stage", 1, "--slowdown", 2)
    assert (truth["fault"], truth["culprits"]) == ("heavy_stage", [2, 3])
    assert culprits(entry)[:1] == [("imbalance", "stage", [2, 3])]


def test_a_rank_that_does_not_enter_a_collective_is_named_from_the_dumps(record):
    entry, truth = record(3, "--hang", "not_entered", "--hang-rank", 1, "--dump-format", "pickle")
    assert (truth["fault"], truth["culprits"]) == ("not_entered", [1])
    assert entry["verdict"] == "hung"
    assert culprits(entry) == [("hang", "not_entered", [1])]
