"""The search in examples/search/, on real PyTorch jobs."""

import json

import pytest

from support.files import json_lines
from support.program import PROJECT, Output, load_trace, lockstep, need_pytorch
from support.slurm import slurm_cluster

EXAMPLE = PROJECT / "examples/search"
GLOBAL_BATCH = 128


def search(out, *options, prefix=()):
    inputs = [EXAMPLE / "tuning.yaml", "--card", EXAMPLE / "workload_card.yaml"]
    options = ["--out", out, "--max-trials", 2, "--parallel", 2, *options]
    result = lockstep("search", *inputs, *options, prefix=prefix, env={"PYTHON": need_pytorch()}, status=0)
    trials = json_lines(out / "history.jsonl")
    assert [trial["status"] for trial in trials] == ["success", "success"], result.stderr

    best = min(trials, key=lambda trial: trial["score"])
    assert json.loads((out / "best.json").read_text())["config"] == best["config"]
    for trial in trials:
        run = Output(out).runs[trial["repeats"][0]["run"]]
        assert run["ranks_read"] == 4
        assert run["metrics"]["avg_step_time"]["value"] == pytest.approx(trial["score"])
        rate = 4 * run["metrics"]["tokens_per_second_per_device"]["value"]
        assert rate * trial["score"] == pytest.approx(GLOBAL_BATCH)
    lockstep("verify", out, status=0)
    return trials


def forward_multiplications(folder):
    """In a step, over all ranks, from the shapes that the profiler recorded."""
    total = 0
    for path in folder.glob("*.json.gz"):
        events = load_trace(path)["traceEvents"]
        shapes = [event["args"]["Input Dims"] for event in events if event["name"] == "aten::linear"]
        steps = sum(event["name"].startswith("ProfilerStep#") for event in events)
        total += sum(rows * inputs * outputs for (rows, _), (outputs, inputs), _ in shapes) / steps
    return total


def test_locally_where_each_trial_does_the_same_work(tmp_path):
    trials = search(tmp_path / "out")
    work = [forward_multiplications(tmp_path / "out" / trial["repeats"][0]["folder"]) for trial in trials]
    assert work == [8 * GLOBAL_BATCH * 128 * 128] * 2  # eight square layers


def test_on_slurm(tmp_path):
    with slurm_cluster() as cluster:
        trials = search(tmp_path / "out", "--launcher", "slurm", prefix=cluster)
    assert {trial["repeats"][0]["job_id"] for trial in trials} == {"1", "2"}
