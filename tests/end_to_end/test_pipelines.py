"""Verdicts on simulated tensor x pipeline x data jobs."""

import pytest

from support.program import culprits, drop_events, edit_traces, process
from support.simulated import diagnose, simulate

# Rank 9 is in stage 2 (ranks 8-11), on the third host.
HYBRID = "--tp 2 --pp 4 --dp 2 --ranks-per-host 4 --layers 1 --clock-skew 3000 --clock-drift 50"
CAPTURES = [
    "--format 2026",
    "--schedule gpipe --overlap",
    "--coalesced --lost-kernels 0.005",
    "--stagger 2 --own-step-numbers",
    "--format 2023",
    "--format 2023 --no-pg-config",
    "--format 2023 --coalesced --overlap",
]


@pytest.mark.parametrize("capture", CAPTURES)
def test_bubbles_are_no_fault(tmp_path, capture):
    output = diagnose(tmp_path, f"{HYBRID} {capture}")
    assert output.only_run["verdict"] == "healthy"
    assert [row["stage"] for row in output.table("ranks")] == [rank // 4 for rank in range(16)]


@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize("cause", ["compute", "data", "host", "pause"])
def test_the_rank_is_named_and_not_the_stages_that_wait_for_it(tmp_path, capture, cause):
    entry = diagnose(tmp_path, f"{HYBRID} {capture} --fault {cause}:9:15%").only_run
    assert culprits(entry) == [("slow_rank", cause, [9])]


@pytest.mark.parametrize("capture", CAPTURES)
def test_a_stage_that_is_heavy_in_every_replica(tmp_path, capture):
    entry = diagnose(tmp_path, f"{HYBRID} {capture} --fault stage:stage=2:15%").only_run
    assert culprits(entry) == [("imbalance", "stage", [8, 9, 10, 11])]


@pytest.mark.parametrize("capture", ["", "--coalesced", "--format 2023", "--format 2023 --no-pg-config"])
def test_all_messages_are_matched_and_all_waiting_is_accounted_for(tmp_path, capture):
    coverage = diagnose(tmp_path, f"{HYBRID} {capture} --fault compute:9:30%").only_run["coverage"]
    # Both ends, both directions, 4 pipelines of 3 links, 4 microbatches, 8 steps.
    assert coverage["matched_point_to_point_calls"] == coverage["point_to_point_calls"] == 2 * 2 * 4 * 3 * 4 * 8
    parts = {part: coverage[f"{part}_wait_seconds"] for part in ("rank", "transfer", "pipeline", "unexplained")}
    assert sum(parts.values()) == pytest.approx(coverage["exposed_wait_seconds"], rel=1e-6)
    assert parts["unexplained"] < 0.1 * coverage["exposed_wait_seconds"]


def test_a_finding_says_where_to_go(tmp_path):
    entry = diagnose(tmp_path, f"{HYBRID} --fault compute:9:21% --noise 0").only_run
    (finding,) = entry["findings"]
    assert (finding["hosts"], finding["devices"], finding["layer"]) == (["gpu-0002"], [1], "device")
    assert finding["job_id"] == entry["job_id"] is not None
    assert finding["summary"].startswith("rank 9 on gpu-0002 (device 1) runs its kernels 21% slower than its peers")


def test_a_larger_batch_is_no_slow_device(tmp_path):
    entry = diagnose(tmp_path, f"{HYBRID} --fault imbalance:replica=1:20%").only_run
    assert culprits(entry) == [("imbalance", "data", [2, 3, 6, 7, 10, 11, 14, 15])]


def test_routing_to_experts_is_no_fault_and_hides_no_pause(tmp_path):
    experts = "--dp 16 --ep 8 --layers 1 --microbatches 1 --steps 12"
    simulate(tmp_path / "runs/healthy", experts)
    simulate(tmp_path / "runs/pausing", f"{experts} --fault pause:5:10%")
    runs = process(tmp_path / "runs", out=tmp_path / "out").runs
    assert runs["healthy"]["verdict"] == "healthy"
    assert culprits(runs["pausing"]) == [("slow_rank", "pause", [5])]


def test_culprits_with_different_causes(tmp_path):
    faults = "--fault compute:3:20% --fault data:17:20% --fault host:host=3:20%"
    entry = diagnose(tmp_path, f"--tp 2 --dp 16 {faults}").only_run
    assert sorted(culprits(entry)) == [
        ("slow_rank", "compute", [3]),
        ("slow_rank", "data", [17]),
        ("slow_rank", "host", list(range(24, 32))),
    ]
    costs = [finding["lost_seconds"] for finding in entry["findings"]]
    assert costs == sorted(costs, reverse=True)


@pytest.mark.parametrize("fault", ["compute:9", "network:9", "stage:stage=2"])
def test_the_capture_in_which_a_fault_began(tmp_path, fault):
    options = f"--tp 2 --pp 4 --dp 2 --ranks-per-host 2 --layers 1 --steps 4 --captures 3 --fault {fault}:30%:200"
    (finding,) = diagnose(tmp_path, options).only_run["findings"]
    assert 9 in finding["ranks"]
    assert (finding["evidence"]["began"]["capture"], finding["evidence"]["began"]["step"]) == (3, 201)
    assert "capture 3 of 3" in finding["summary"]


def test_a_link_is_found_where_slow_groups_cross(tmp_path):
    entry = diagnose(tmp_path, "--tp 4 --pp 2 --dp 4 --fault network:9:20%").only_run
    assert culprits(entry) == [("slow_rank", "network", [9])]


def test_a_slow_host_that_is_on_most_links(tmp_path):
    entry = diagnose(tmp_path, "--tp 4 --pp 4 --dp 2 --fault network:host=2:20%").only_run
    assert culprits(entry) == [("slow_rank", "network", list(range(16, 24)))]


def test_a_stall_in_a_group_that_lacks_a_trace_has_no_sure_cause(tmp_path):
    entry = diagnose(tmp_path, "--tp 8 --missing 7 --fault flap:1:30%").only_run
    assert culprits(entry) == [("slow_collective", "unknown", [])]
    assert entry["findings"][0]["evidence"]["untraced_ranks"] == "7"


def test_steps_outside_the_common_window_are_unobserved_and_not_missing(tmp_path):
    entry = diagnose(tmp_path, "--dp 8 --stagger 2 --own-step-numbers --clock-skew 500 --ranks-per-host 2").only_run
    coverage = entry["coverage"]
    assert entry["verdict"] == "healthy"
    assert coverage["matched_calls"] + coverage["unobserved_calls"] == coverage["calls"]


@pytest.mark.parametrize(
    ("layout", "ranks", "cause"),
    [
        *(("--tp 2 --dp 2", [0, 1, 2, 3], cause) for cause in ("compute", "data", "host")),
        *(("", [0], cause) for cause in ("compute", "data", "host", "pause")),
    ],
)
def test_a_stage_that_runs_in_one_place_is_held_against_the_others(tmp_path, layout, ranks, cause):
    fault = f"--fault {cause}:0-{ranks[-1]}:30%"
    entry = diagnose(tmp_path, f"{layout} --pp 4 --ranks-per-host 4 --layers 1 {fault}").only_run
    assert culprits(entry) == [("slow_rank", cause, ranks)]


def test_a_heavy_stage_without_step_marks(tmp_path):
    job = simulate(tmp_path / "job", f"{HYBRID} --steps 12 --fault stage:stage=2:30%")
    edit_traces(job, lambda trace: drop_events(trace, "ProfilerStep"))
    assert culprits(process(job, out=tmp_path / "out").only_run) == [("imbalance", "stage", [8, 9, 10, 11])]


@pytest.mark.parametrize("devices", [True, False])
def test_a_link_is_found_without_hosts(tmp_path, devices):
    def forget_place(trace):
        del trace["host_name"]
        for event in trace["traceEvents"]:
            if event["cat"] == "kernel" and not devices:
                event["pid"] = 0

    job = simulate(tmp_path / "job", "--tp 4 --pp 2 --dp 4 --fault network:9:20%")
    edit_traces(job, forget_place)
    entry = process(job, out=tmp_path / "out").only_run
    assert culprits(entry) == [("slow_rank", "network", [9])]
    assert entry["findings"][0]["hosts"] == []


def test_the_only_group_turns_slow_and_nobody_is_blamed(tmp_path):
    entry = diagnose(tmp_path, "--dp 16 --steps 12 --fault network:9:30%:7").only_run
    assert culprits(entry) == [("slow_collective", "network", [])]
    assert entry["findings"][0]["evidence"]["began"]["step"] == 7


def test_a_slow_link_that_unmatched_messages_hide_is_not_healthy(tmp_path):
    options = "--tp 4 --pp 2 --dp 2 --layers 1 --format 2023 --coalesced --fault network:9:40%"
    entry = diagnose(tmp_path, options).only_run
    assert entry["verdict"] == "unknown"
    assert "name no peer" in entry["verdict_reason"]


def test_a_wait_that_overlap_hides_costs_what_it_adds_to_the_step(tmp_path):
    ddp = "--dp 8 --ranks-per-host 1 --overlap --microbatches 1 --layers 3 --noise 0"
    simulate(tmp_path / "runs/healthy", ddp)
    simulate(tmp_path / "runs/slow", f"{ddp} --fault compute:5:40%")
    runs = process(tmp_path / "runs", out=tmp_path / "out").runs
    added = runs["slow"]["metrics"]["avg_step_time"]["value"] - runs["healthy"]["metrics"]["avg_step_time"]["value"]
    assert culprits(runs["slow"]) == [("slow_rank", "compute", [5])]
    assert runs["slow"]["findings"][0]["lost_seconds"] == pytest.approx(7 * 8 * added, rel=0.15)


@pytest.mark.parametrize("layout", ["--pp-before-dp", "--missing 1"])
def test_positions_in_old_traces_are_not_taken_for_ranks(tmp_path, layout):
    ranks = diagnose(tmp_path, f"--pp 4 --dp 3 --layers 1 --format 2023 {layout}").table("ranks")
    assert all(row["stage"] == (row["rank"] % 4 if "before" in layout else row["rank"] // 3) for row in ranks)


def test_a_larger_batch_shows_although_the_largest_grids_follow_the_weights(tmp_path):
    options = "--dp 8 --microbatches 1 --tokens 4096 --overlap --fault imbalance:replica=3:20%"
    assert culprits(diagnose(tmp_path, options).only_run) == [("imbalance", "data", [3])]


@pytest.mark.parametrize("size", ["15%", "90%"])
def test_the_experts_that_a_larger_batch_is_routed_to_are_its_victims(tmp_path, size):
    entry = diagnose(tmp_path, f"--tp 2 --dp 8 --ep 2 --fault imbalance:replica=3:{size}").only_run
    assert culprits(entry) == [("imbalance", "data", [6, 7])]
