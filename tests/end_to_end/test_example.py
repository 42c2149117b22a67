import pytest

from support.program import EXAMPLES, PROJECT, TOOLS, culprits, process, run


def test_the_recordings_are_small_and_have_their_verdicts(tmp_path):
    runs = process(EXAMPLES, out=tmp_path).runs
    assert runs["healthy"]["verdict"] == "healthy"
    assert culprits(runs["slow-rank-3"]) == [("slow_rank", "compute", [3])]
    assert sum(path.stat().st_size for path in EXAMPLES.rglob("*")) < 1_000_000


def test_a_fresh_recording_names_the_rank_that_was_slowed(tmp_path):
    python = TOOLS / "pytorch/bin/python"
    if not python.exists():
        pytest.skip("PyTorch is not installed; scripts/test installs it where there is micromamba")
    launch = [python, "-m", "torch.distributed.run", "--nproc-per-node", 3, "--master-addr", "127.0.0.1"]
    fault = ["--slow-rank", 1, "--slowdown", 2, "--slow-in", "data"]
    result = run(*launch, PROJECT / "examples/train.py", "--out", tmp_path / "job", *fault)
    assert result.returncode == 0, result.stderr

    entry = process(tmp_path / "job", out=tmp_path / "out").only_run
    assert culprits(entry)[0] == ("slow_rank", "data", [1])
    assert entry["coverage"]["steps"] == 10
