"""Known answers on the public and recorded traces in ../shared/data."""

import gzip
import json
from collections import Counter

import pytest

from support.program import culprits, lockstep, process

# CCL-Bench's own output on these traces; None where it has no value.
REFERENCE = {
    "hta-128rank-sampled": (0.61719575, 0.193813, 61.6814, 17.4360),
    "hta-nccl-metadata": (0.219726905, 0.0123000, 24.2463, 14.3123),
    "hta-ns-resolution": (0.0877753, 0, 0, None),
}
METRICS = ("avg_step_time", "total_communication_time", "communication_fraction", "compute_comm_overlap")
KEPT_CATEGORIES = {
    *("cpu_op", "user_annotation", "cuda_runtime", "cuda_driver", "kernel", "gpu_memcpy", "gpu_memset"),
    *("Operator", "Runtime", "Kernel", "Memcpy", "Memset"),
}


@pytest.fixture(scope="module")
def kineto(data, tmp_path_factory):
    return process(data / "kineto", out=tmp_path_factory.mktemp("kineto"))


@pytest.mark.parametrize("run", REFERENCE)
def test_metrics_equal_the_reference(kineto, run):
    values = [kineto.runs[run]["metrics"][name]["value"] for name in METRICS]
    assert values == pytest.approx(REFERENCE[run], rel=1e-5)


def test_metric_command_prints_the_value_or_the_reason(data):
    found = lockstep("metric", "--trace", data / "kineto/hta-nccl-metadata", "--metric", "avg_step_time")
    assert (found.returncode, found.stdout) == (0, "0.219726905\n")
    missing = lockstep("metric", "--trace", data / "kineto/hta-ns-resolution", "--metric", "compute_comm_overlap")
    assert (missing.returncode, missing.stdout) == (3, "")
    assert "no communication" in missing.stderr


def test_traces_of_every_age_are_read_whole(data, kineto):
    files = list((data / "kineto").rglob("*.gz"))
    stored = {row["file"]: row["events"] for row in kineto.table("inputs")}
    assert kineto.report["work"]["files_parsed"] == len(kineto.table("inputs")) == len(files)
    names = Counter(file.name for file in files)
    for file in files:
        events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
        categories = Counter(event.get("cat") for event in events if event["ph"] == "X")
        if names[file.name] == 1 and not categories.keys() & {"python_function", "mtia_runtime"}:
            assert stored[file.name] == sum(categories[category] for category in KEPT_CATEGORIES), file


def test_partial_and_one_step_captures_name_nobody(kineto):
    for entry in kineto.runs.values():
        assert (entry["status"], entry["verdict"], entry["findings"]) == ("ok", "unknown", []), entry["name"]
        assert entry["verdict_reason"]


def test_unrelated_traces_in_one_folder_are_separate_runs(data, kineto):
    stems = {file.name.removesuffix(".json.gz") for file in (data / "kineto/tracelens-inference").iterdir()}
    assert {f"tracelens-inference/{stem}" for stem in stems} <= kineto.runs.keys()


def test_dlrm_alignment(data, tmp_path):
    collectives = process(data / "kineto/param-dlrm-8rank", out=tmp_path, processes=3).table("collectives")
    assert [row["last_rank"] for row in collectives] == [7, 7, 7, 7, 7, 5, 5, 4]
    assert [row["start_spread"] / 1000 for row in collectives] == [7624, 1101, 168, 125, 223, 534, 584, 885]
    assert max(row["end_spread"] for row in collectives) == 7000
    assert {row["ranks"] for row in collectives} == {8}


@pytest.mark.parametrize("number", range(1, 7))
def test_fault_lab(data, tmp_path, number):
    truth = json.loads((data / "fault-lab/truth.jsonl").read_text().splitlines()[number - 1])
    entry = process(data / "fault-lab" / truth["run"], out=tmp_path).only_run
    causes = {"slow_compute": "compute", "slow_data": "data", "pauses": "pause", "slow_link": "network"}
    if truth["fault"] == "none":
        assert (entry["verdict"], entry["findings"]) == ("healthy", [])
    else:
        assert entry["verdict"] == "degraded"
        assert culprits(entry) == [("slow_rank", causes[truth["fault"]], truth["culprits"])]
    assert entry["coverage"]["matched_calls"] == entry["coverage"]["calls"] == 8 * 12 * 4


def test_the_delay_of_rank_5_is_followed_through_rank_4(data, tmp_path):
    (finding,) = process(data / "fault-lab/gloo-02", out=tmp_path).only_run["findings"]
    assert finding["hosts"] == ["gpu-node-002"]
    assert finding["evidence"]["passed_on_by_ranks"] == [4]
    # Seven ranks wait about 21 ms in each of 12 steps.
    assert finding["lost_seconds"] == pytest.approx(7 * 0.021 * 12, rel=0.15)
