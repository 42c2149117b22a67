"""Traces of kinds that Lockstep does not read: ignored beside a job's profiles, and explained where alone."""

import pytest

from support.program import copy_example, process, save_trace

EXECUTION_TRACE = {"schema": "1.1", "nodes": []}
TIMELINE = [{"ph": "X", "name": "forward", "cat": "forward", "pid": 0, "tid": 0, "ts": 1, "dur": 1}]


def test_real_ones_get_their_reasons(data, tmp_path):
    runs = process(data / "chakra", data / "xla", out=tmp_path, status=3).runs
    (problem,) = runs["chakra"]["problems"]
    assert "execution trace" in problem["message"]


def test_another_tools_chrome_trace_gets_its_reason(tmp_path):
    save_trace(tmp_path / "jobs/other/timeline.json", TIMELINE)
    for job in ("one", "two"):
        copy_example(tmp_path / "jobs/profiled" / job)
    runs = process(tmp_path / "jobs", out=tmp_path / "out", status=3).runs
    (problem,) = runs["other"]["problems"]
    assert "Chrome trace" in problem["message"]


@pytest.mark.parametrize(
    ("profiles", "others"), [(".", "."), (".", "et/a"), ("kineto", "."), ("kineto", "et"), ("a/b", "et/rank0")]
)
def test_they_are_ignored_near_a_jobs_profiles(tmp_path, profiles, others):
    for job in ("one", "two"):
        copy_example(tmp_path / "jobs" / job / profiles)
        save_trace(tmp_path / "jobs" / job / others / "graph.json", EXECUTION_TRACE)
        save_trace(tmp_path / "jobs" / job / others / "timeline.json", TIMELINE)
        save_trace(tmp_path / "jobs" / job / profiles / "python/rank0.json", TIMELINE)
    assert [entry["status"] for entry in process(tmp_path / "jobs", out=tmp_path / "out").runs.values()] == ["ok"] * 2
