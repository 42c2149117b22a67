"""Traces of kinds that Lockstep does not read: ignored beside a job's profiles, and explained where alone."""

import shutil

import pytest

from support.program import copy_example, lockstep, process, save_trace

EXECUTION_TRACE = {"schema": "1.1", "nodes": []}
TIMELINE = [{"ph": "X", "name": "forward", "cat": "forward", "pid": 0, "tid": 0, "ts": 1, "dur": 1}]


def test_real_ones_get_their_reasons(data, tmp_path):
    runs = process(data / "chakra", data / "xla", out=tmp_path, status=3).runs
    for name, reason in [("chakra", "execution trace"), ("xplane", ".xplane.pb")]:
        (problem,) = runs[name]["problems"]
        assert reason in problem["message"]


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


def test_a_profilers_own_format_gets_the_command_that_converts_it(data, tmp_path):
    (tmp_path / "my run.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 2025@1\0\1")
    shutil.copy(next((data / "xla/xplane").iterdir()), tmp_path / "host.xplane.pb")
    for name, command in [
        ("my run.nsys-rep", "--output='my run.sqlite' 'my run.nsys-rep'"),
        ("host.xplane.pb", "host.xplane.pb host.trace.json"),
    ]:
        result = lockstep("process", tmp_path / name, "--out", tmp_path / "out")
        assert command in result.stdout + result.stderr
