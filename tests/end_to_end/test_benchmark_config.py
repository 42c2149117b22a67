"""`process --config`, which takes CCL-Bench's list of traces."""

import json

import pytest

from support.program import copy_example, lockstep, process


@pytest.fixture
def collection(tmp_path):
    for name in ("a[nccl]", "x/b", "y/b", "unlisted"):
        copy_example(tmp_path / "traces" / name, "healthy")
    return tmp_path / "traces"


def write_config(path, traces, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    pairs = [{"trace": str(trace), "metrics": "auto", "required_update": False} for trace in traces]
    path.write_text(json.dumps({"_comment": "", "pairs": pairs, "metric_info": {}}), encoding)
    return path


@pytest.mark.parametrize("processes", [None, 2])
def test_the_listed_traces_are_found_under_a_new_root(collection, tmp_path, processes):
    listed = ["/data/all/a[nccl]/", "/data/all/x/b", "/scratch/me/y/b"]
    config = write_config(tmp_path / "config.json", listed, "utf-16")
    output = process("--config", config, "--trace-root", collection, out=tmp_path / "out", processes=processes)
    assert list(output.runs) == ["a[nccl]", "x/b", "y/b"]


def test_paths_are_absolute_or_start_at_or_above_the_file(collection, tmp_path):
    config = write_config(tmp_path / "website/config.json", [collection / "a[nccl]", "traces/x/b", "../traces/y/b"])
    assert len(process("--config", config, out=tmp_path / "out", cwd="/").runs) == 3


def test_two_traces_that_would_be_one_folder_are_reported(collection, tmp_path):
    config = write_config(tmp_path / "config.json", ["/llama/unlisted", "/qwen/unlisted"])
    result = lockstep("process", "--config", config, "--trace-root", collection, "--out", tmp_path / "out", status=3)
    assert "lists /qwen/unlisted, one of 2" in result.stderr


def test_a_missing_trace_is_reported_and_none_at_all_changes_nothing(collection, tmp_path):
    config = write_config(tmp_path / "config.json", ["/data/a[nccl]", "/data/gone"])
    result = lockstep("process", "--config", config, "--trace-root", collection, "--out", tmp_path / "out", status=3)
    assert "lists /data/gone, which is not under" in result.stderr
    result = lockstep("process", "--config", config, "--out", tmp_path / "other")
    assert (result.returncode, "give --trace-root" in result.stderr, (tmp_path / "other").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"pairs": [\n{"trace" 1}]}', "line 2"),
        ("[]", "no pairs"),
        ('{"pairs": [{"trace": 7}]}', "pair 1 has no trace"),
    ],
)
def test_a_broken_config_is_named_with_its_fault(tmp_path, text, cause):
    (tmp_path / "config.json").write_text(text)
    result = lockstep("process", "--config", tmp_path / "config.json", "--out", tmp_path / "out")
    assert (result.returncode, "config.json: " in result.stderr, cause in result.stderr) == (1, True, True)


def test_process_needs_some_input(tmp_path):
    assert lockstep("process", "--out", tmp_path).returncode == 2
    assert lockstep("process", tmp_path, "--trace-root", tmp_path, "--out", tmp_path / "out").returncode == 2
