"""Timelines that hold the operations of all workers of a pipeline job."""

import gzip
import json
from statistics import mean

import pytest

from support.program import culprits, process, save_trace
from support.timelines import Timeline


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    return process(data / "straggler", out=tmp_path_factory.mktemp("timelines"))


def process_events(events, tmp_path, **options):
    save_trace(tmp_path / "job/timeline.json", events)
    return process(tmp_path / "job", out=tmp_path / "out", **options)


def assert_all_matched(entry):
    coverage = entry["coverage"]
    assert coverage["matched_calls"] == coverage["calls"] > 0
    assert coverage["matched_point_to_point_calls"] == coverage["point_to_point_calls"]


@pytest.mark.parametrize(
    ("name", "size", "finding"),
    [("AR", (16, 64), ("slow_rank", "compute", [0])), ("ST", (8, 8), ("imbalance", "stage", [6, 7]))],
)
def test_real_jobs_give_their_published_answers(data, real, name, size, finding):
    entry = real.runs[name]
    assert culprits(entry) == [finding]
    assert (entry["ranks_read"], entry["world_size"]) == size
    assert_all_matched(entry)
    published = json.loads((data / f"straggler/published/result-{name}.json").read_text())["step_t_base"]
    assert entry["metrics"]["avg_step_time"]["value"] == pytest.approx(mean(published.values()), rel=0.005)


def test_a_collective_that_ends_late_on_some_stages_moves_no_clock(real):
    assert set(real.runs) == {"AR", "ST"}
    assert {row["clock_offset"] for row in real.table("ranks")} == {0}


def test_a_real_file_that_is_cut_off_keeps_its_stages(data, tmp_path):
    text = gzip.decompress((data / "straggler/ST/timeline-ST.json.gz").read_bytes())
    (tmp_path / "timeline.json").write_bytes(text[: len(text) // 2])
    output = process(tmp_path / "timeline.json", out=tmp_path / "out", status=3)
    assert [row["stage"] for row in output.table("ranks")] == [0, 0, 1, 1, 2, 2, 3, 3]
    assert "whole events" in output.only_run["problems"][0]["message"]


SHAPES = [
    {"stages": 1, "replicas": 4},
    {"stages": 3, "replicas": 1},
    {"stages": 2, "replicas": 3, "chunks": 2},
    {"stages": 4, "replicas": 3, "chunks": 3, "width": 8},
    {"stages": 3, "replicas": 3, "width": 2, "recorded_width": 2},
    {"stages": 2, "replicas": 1, "width": 2, "recorded_width": 2},
    {"stages": 2, "replicas": 3, "restarts_clock": True},
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("named", [True, False])
def test_jobs_of_any_shape_are_matched(tmp_path, shape, named):
    job = Timeline(**shape)
    output = process_events([event for event in job.events() if named or event["ph"] == "X"], tmp_path)
    entry = output.only_run
    assert [row["rank"] for row in output.table("ranks")] == [job.rank(worker) for worker in job.workers]
    assert entry["world_size"] == job.stages * job.replicas * job.width
    assert entry["coverage"]["steps"] == len(job.steps)
    hops = job.stages * job.chunks - 1
    passes = 2 * job.batches * len(job.steps) * job.replicas * job.recorded_width
    assert entry["coverage"]["point_to_point_calls"] == 2 * hops * passes
    assert_all_matched(entry)
    assert culprits(entry) == []


def test_the_waiting_is_put_back(tmp_path):
    job = Timeline(stages=1, replicas=3, slow={(0, 1): 1.5})
    output = process_events(job.events(), tmp_path)
    lead = len(job.steps) * job.batches * 15_000_000
    assert [row["wait"] for row in output.table("ranks")] == [lead, 0, lead]
    assert culprits(output.only_run) == [("slow_rank", "compute", [1])]


def test_a_slow_worker_is_found_among_interleaved_chunks(tmp_path):
    job = Timeline(stages=3, replicas=4, width=2, chunks=2, slow={(1, 2): 2})
    assert culprits(process_events(job.events(), tmp_path).only_run) == [("slow_rank", "compute", [12])]


def test_one_operation_may_both_send_and_receive(tmp_path):
    events = Timeline().events()
    both = {"forward-send": "forward-send-backward-recv", "forward-recv": "backward-send-forward-recv"}
    for event in events:
        event["name"] = event["cat"] = both.get(event["name"], event["name"])
    entry = process_events(events, tmp_path).only_run
    assert entry["coverage"]["point_to_point_calls"] == sum(
        event["name"].count("-send") + event["name"].count("-recv") for event in events
    )
    assert_all_matched(entry)


def test_names_give_the_ranks_where_ids_do_not(tmp_path):
    events = Timeline(stages=2, replicas=3).events()
    for event in events:
        event["tid"] = 1000 - 7 * event["tid"]
    output = process_events(events, tmp_path)
    assert [(row["rank"], row["stage"]) for row in output.table("ranks")] == [(rank, rank // 3) for rank in range(6)]
    assert_all_matched(output.only_run)


def test_each_file_is_a_job_and_copies_count_once(tmp_path):
    for name, replicas in [("a.json", 2), ("a.json.gz", 2), ("b.json", 3)]:
        save_trace(tmp_path / "jobs" / name, Timeline(replicas=replicas).events())
    runs = process(tmp_path / "jobs", out=tmp_path / "out").runs
    assert sorted(entry["ranks_read"] for entry in runs.values()) == [4, 6]


def test_bad_events_are_counted(tmp_path):
    events = Timeline().events()
    faults = [{"dur": -1e9}, {"dur": 1e15}, {"ts": "soon"}, {"tid": "main"}, {"tid": 2**30}, {"args": {"step": -1}}]
    output = process_events(events + [events[0] | fault for fault in faults], tmp_path, status=3)
    assert sum(row["dropped_events"] for row in output.table("inputs")) == len(faults)
    assert_all_matched(output.only_run)


def test_too_many_workers_are_refused(tmp_path):
    events = Timeline(stages=1, replicas=513, batches=1, steps=(1,)).events()
    save_trace(tmp_path / "jobs/large/timeline.json", events)
    save_trace(tmp_path / "jobs/small/timeline.json", Timeline().events())
    (problem,) = process(tmp_path / "jobs", out=tmp_path / "out", status=3).runs["large"]["problems"]
    assert "limit of 512 workers" in problem["message"]
