"""The search over NCCL's settings at launch, around a stand-in for a job."""

import json
import shlex

from support.files import json_lines
from support.program import PROGRAM, PROJECT, lockstep

EXAMPLE = PROJECT / "examples/nccl-search"
# It hangs in the second trial, and is faster in the third.
JOB = f"""
env | grep ^NCCL_ || true
[[ $LOCKSTEP_TRIAL == 2 ]] && exec sleep 600
[[ $LOCKSTEP_TRIAL == 3 ]] && rate=400 || rate=100
exec {shlex.quote(str(PROGRAM))} simulate --dp 2 --steps 4 --ranks-per-host 1 --scale-out-gbps $rate --out "$TRACE_DIR"
"""


def search(out, *options, job):
    arguments = [EXAMPLE / "tuning.yaml", "--card", EXAMPLE / "workload_card.yaml", "--out", out, "--repeats", 1]
    result = lockstep("search", *arguments, *options, env={"JOB": job})
    return result, json_lines(out / "history.jsonl")


def test_it_starts_from_the_defaults_and_outlives_a_hang(tmp_path):
    result, trials = search(tmp_path, "--max-trials", 4, "--time-limit", "5s", job=JOB)
    assert result.returncode == 0, result.stderr
    assert set(trials[0]["config"].values()) == {"default"}
    for trial in trials:
        seen = (tmp_path / f"trials/{trial['trial']:03}/job-1/stdout.log").read_text().splitlines()
        chosen = {f"{key.upper()}={value}" for key, value in trial["config"].items() if value != "default"}
        assert {line for line in seen if line.split("=")[0].lower() in trial["config"]} == chosen
    assert [trial["status"] for trial in trials] == ["success", "timeout", "success", "success"]
    assert json.loads((tmp_path / "best.json").read_text())["config"] == trials[2]["config"]


def test_it_asks_for_a_command(tmp_path):
    result, (trial,) = search(tmp_path, "--max-trials", 1, job="")
    assert (result.returncode, trial["status"]) == (1, "crash")
    assert "set JOB to" in (tmp_path / "trials/001/job-1/stderr.log").read_text()
