"""Verdicts on simulated serving: no step marks, CUDA graphs, a custom all-reduce, and a rank 0 in each replica."""

import re
import shutil

import pytest

from support.program import culprits, edit_traces, load_trace, process, save_trace
from support.simulated import diagnose, simulate

FLEET = "--serving --tp 4 --dp 3 --layers 4 --clock-skew 2000"


@pytest.mark.parametrize("capture", ["", "--stagger 2", "--lost-kernels 0.002", "--format 2023 --no-pg-config"])
def test_replicas_with_different_loads_are_one_healthy_run(tmp_path, capture):
    entry = diagnose(tmp_path, f"{FLEET} {capture}").only_run
    assert (entry["verdict"], entry["ranks_read"], entry["world_size"]) == ("healthy", 12, 12)


@pytest.mark.parametrize("cause", ["compute", "host", "pause"])
def test_a_slow_rank_is_named_with_its_replica(tmp_path, cause):
    entry = diagnose(tmp_path, f"{FLEET} --fault {cause}:9:20%").only_run
    assert culprits(entry) == [("slow_rank", cause, [9])]
    (finding,) = entry["findings"]
    assert (finding["evidence"]["replica"], finding["evidence"]["rank_in_replica"]) == (2, 1)
    assert (finding["hosts"], finding["devices"]) == (["gpu-0001"], [1])


def test_a_replica_that_is_slow_throughout_is_held_against_the_others(tmp_path):
    entry = diagnose(tmp_path, f"{FLEET} --fault compute:4-7:20%").only_run
    assert culprits(entry) == [("slow_rank", "compute", [4, 5, 6, 7])]


@pytest.mark.parametrize("missing", ["", "--missing 4"])
def test_replicas_whose_names_say_nothing_go_by_host_and_device(tmp_path, missing):
    job = simulate(tmp_path / "job", f"{FLEET} {missing} --fault compute:9:20%")
    for number, path in enumerate(sorted(job.glob("*.gz"), reverse=True)):
        path.rename(job / f"worker_{7919 * (number + 3)}.pt.trace.json.gz")
    assert culprits(process(job, out=tmp_path / "out").only_run) == [("slow_rank", "compute", [9])]


def test_replicas_in_folders_of_their_own(tmp_path):
    job = simulate(tmp_path / "job", f"{FLEET} --fault compute:4-7:20%")
    for path in list(job.glob("*.gz")):
        replica, rank = re.match(r"dp(\d+)_.*_rank(\d+)", path.name).groups()
        (job / f"replica{replica}").mkdir(exist_ok=True)
        path.rename(job / f"replica{replica}/rank{rank}.json.gz")
    assert culprits(process(job, out=tmp_path / "out").only_run) == [("slow_rank", "compute", [4, 5, 6, 7])]


def test_replicas_of_one_device_each(tmp_path):
    entry = diagnose(tmp_path, "--serving --dp 6 --layers 4 --fault compute:4:20%").only_run
    assert culprits(entry) == [("slow_rank", "compute", [4])]


def test_replicas_in_containers_that_all_see_device_0(tmp_path):
    def hide_device(trace):
        for event in trace["traceEvents"]:
            if event["cat"] == "kernel":
                event["pid"] = event["args"]["device"] = 0

    job = simulate(tmp_path / "job", "--serving --tp 2 --dp 2 --layers 4 --fault compute:3:20%")
    edit_traces(job, hide_device)
    assert culprits(process(job, out=tmp_path / "out").only_run) == [("slow_rank", "compute", [3])]


def test_one_rank_claimed_twice_is_a_problem_and_no_replica(tmp_path):
    job = simulate(tmp_path / "job", "--serving --tp 4 --layers 4")
    trace = load_trace(min(job.glob("*.gz")))
    save_trace(job / "stray.json", trace | {"host_name": "elsewhere", "traceEvents": trace["traceEvents"][:-9]})
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert (entry["world_size"], [problem["file"] for problem in entry["problems"]]) == (4, ["stray.json"])


def test_a_copy_of_every_trace_is_no_second_replica(tmp_path):
    job = simulate(tmp_path / "job", "--serving --tp 2 --layers 4")
    for path in list(job.glob("*.gz")):
        shutil.copy(path, job / f"copy-{path.name}")
    assert process(job, out=tmp_path / "out").only_run["world_size"] == 2
