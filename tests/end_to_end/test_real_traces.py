"""Known answers on the public and recorded traces in ../shared/data."""

import math
from collections import Counter

import pytest

from support.files import json_lines
from support.program import Output, culprits, load_trace, lockstep, process

# CCL-Bench's own output on these traces; None where it has no value.
REFERENCE_RUNS = ("hta-128rank-sampled", "hta-nccl-metadata", "hta-ns-resolution")
REFERENCE = {
    "avg_step_time": (0.61719575, 0.219726905, 0.0877753),
    "mean_sm_coverage": (46.6171, 69.5262, 98.0374),
    "dominant_kernel_concentration": (61.6481, 28.7710, 5.61866),
    "average_memory_bandwidth": (201.051, 270.007, 185.989),
    "total_communication_time": (0.193813, 0.0123000, 0),
    "communication_fraction": (61.6814, 24.2463, 0),
    "compute_comm_overlap": (17.4360, 14.3123, None),
}
KEPT_CATEGORIES = {
    *("cpu_op", "user_annotation", "cuda_runtime", "cuda_driver", "kernel", "gpu_memcpy", "gpu_memset"),
    *("Operator", "Runtime", "Kernel", "Memcpy", "Memset"),
}


@pytest.fixture(scope="module")
def kineto(data, tmp_path_factory):
    return process(data / "kineto", out=tmp_path_factory.mktemp("kineto"))


@pytest.mark.parametrize("name", REFERENCE)
def test_metrics_equal_the_reference(kineto, name):
    runs = kineto.runs
    assert [runs[run]["metrics"][name]["value"] for run in REFERENCE_RUNS] == pytest.approx(REFERENCE[name], rel=1e-5)


def test_the_references_wrong_values_are_corrected(kineto):
    a, b, c = ({k: v["value"] for k, v in kineto.runs[run]["metrics"].items()} for run in REFERENCE_RUNS)
    assert a["straggler"] == pytest.approx((396 - 379) / 396, abs=0.002)
    assert [b["memory_transfer_overhead"], c["memory_transfer_overhead"]] == pytest.approx([0.34, 0.77], abs=0.005)
    # ResNet-50's gradients, once and not for all three steps; and nothing in a job of one rank.
    assert [b["collective_vol_total_gb"], c["collective_vol_total_gb"]] == pytest.approx([25_557_032 * 4 / 1e9, 0])
    assert a["moe_fraction"] is None


def test_all_of_the_data_has_possible_values_or_reasons(data, tmp_path):
    assert lockstep("process", data, "--out", tmp_path).returncode in {0, 3}
    for run in Output(tmp_path).report["runs"]:
        values = {name: metric["value"] for name, metric in run["metrics"].items() if metric["value"] is not None}
        for name, metric in run["metrics"].items():
            limit = 100 if metric["unit"] == "%" else math.inf
            assert 0 <= values[name] <= limit if name in values else metric["reason"], (run["name"], name)
        assert values.get("total_communication_time", 0) <= values.get("avg_step_time", math.inf), run["name"]
        parts = [
            values.get(f"step_{part}_time", 0) for part in ("compute", "copy", "transfer", "wait", "unsplit", "idle")
        ]
        assert sum(parts) == pytest.approx(values.get("step_wall_time", 0)), run["name"]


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
        events = load_trace(file)["traceEvents"]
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
    truth = json_lines(data / "fault-lab/truth.jsonl")[number - 1]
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
