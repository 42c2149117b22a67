"""Verdicts on made-up NCCL jobs, whose faults are known."""

import random

import pytest

from support.program import culprits, drop_events, edit_traces, process
from support.synthetic import write_job

CLOCKS = {"clock_offsets_us": {1: 2_500_000, 2: -40_000, 3: 700}, "drift": {1: 30e-6, 2: -20e-6}}
CAPTURES = {
    "args": {},
    "sequence numbers": {"sequence": True},
    "no args": {"args": False},
    "no args, groups or shapes": {"args": False, "pg_config": False, "shapes": False},
    "no args, one stream": {"args": False, "one_stream": True},
    "no args or shapes, one stream": {"args": False, "shapes": False, "one_stream": True},
    "no steps": {"step_marks": False, "steps": 40},
    "no steps, few iterations": {"step_marks": False, "steps": 5},
    "lost kernels": {"lost_kernels": 0.01},
}


def diagnose(tmp_path, **settings):
    return process(write_job(tmp_path / "job", **settings), out=tmp_path / "out")


@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize(("tp", "dp"), [(1, 2), (4, 3), (2, 8)])
def test_a_healthy_job_stays_quiet_whatever_its_clocks_say(tmp_path, capture, tp, dp):
    output = diagnose(tmp_path, tp=tp, dp=dp, **CLOCKS, **CAPTURES[capture])
    assert output.only_run["verdict"] == "healthy"
    assert sorted(row["size"] for row in output.table("groups")) == sorted([tp] * dp * (tp > 1) + [dp] * tp)


@pytest.mark.parametrize("capture", CAPTURES)
@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("compute", {"slow": {6: 1.12}}),
        ("data", {"slow_loader": {6: 2000}}),
        ("host", {"slow_host": {6: 700}}),
        ("network", {"slow_link": {6: 3}}),
    ],
)
def test_a_slow_rank_is_named_with_its_cause(tmp_path, capture, cause, fault):
    entry = diagnose(tmp_path, tp=4, dp=3, **fault, **CLOCKS, **CAPTURES[capture]).only_run
    assert culprits(entry) == [("slow_rank", cause, [6])]
    assert entry["findings"][0]["hosts"] == ["gpu-001"]


def test_clock_offsets_are_recovered_within_the_stated_error(tmp_path):
    offsets = CLOCKS["clock_offsets_us"]
    for row in diagnose(tmp_path, tp=2, dp=8, clock_offsets_us=offsets).table("ranks"):
        assert abs(row["clock_offset"] - 1000 * offsets.get(row["rank"] // 4, 0)) <= row["clock_error"] <= 30_000


def test_the_cost_is_the_time_that_the_others_wait(tmp_path):
    (finding,) = diagnose(tmp_path, slow={5: 1.5}).only_run["findings"]
    assert finding["lost_seconds"] == pytest.approx(7 * 8 * 3 * 0.002, rel=0.05)  # ranks, steps, layers


def test_culprits_on_one_host_make_one_finding(tmp_path):
    entry = diagnose(tmp_path, tp=2, dp=8, slow={4: 1.3, 7: 1.3, 13: 1.3}).only_run
    assert culprits(entry) == [("slow_rank", "compute", [4, 7]), ("slow_rank", "compute", [13])]


def test_one_host_does_not_pass_for_a_whole_data_group(tmp_path):
    output = diagnose(tmp_path, tp=1, dp=16, args=False, pg_config=False, cross_host_jitter_us=200)
    assert [row["members"] for row in output.table("groups")] == ["0-15"]


def test_a_steady_delay_does_not_pass_for_a_clock_offset(tmp_path):
    capture = {"args": False, "pg_config": False, "cross_host_jitter_us": 100, "seed": 95}
    entry = diagnose(tmp_path, tp=2, dp=3, steps=10, slow_loader={5: 2000}, **capture).only_run
    assert culprits(entry) == [("slow_rank", "data", [5])]


def test_a_group_too_large_to_be_listed_in_its_args(tmp_path):
    entry = diagnose(tmp_path, tp=2, dp=32, steps=4, pg_config=False, slow={41: 1.2}).only_run
    assert culprits(entry) == [("slow_rank", "compute", [41])]


def test_one_stalled_transfer_is_a_slow_collective(tmp_path):
    entry = diagnose(tmp_path, spike=(6, 1, 50_000)).only_run
    assert culprits(entry) == [("slow_collective", "network", [])]
    evidence = entry["findings"][0]["evidence"]
    assert (evidence["members"], evidence["step"], evidence["size_bytes"]) == ("1-7:2", 6, 2 << 24)
    assert evidence["transfer_seconds"] - evidence["expected_seconds"] == pytest.approx(0.05, rel=0.01)


def test_a_slow_group_that_cannot_be_narrowed_down_lists_the_tie(tmp_path):
    job = write_job(tmp_path / "job", slow_link={3: 3}, layers=0)  # no tensor group to cross it with
    entry = process(job, out=tmp_path / "out").only_run
    assert culprits(entry) == [("slow_collective", "network", [1, 3, 5, 7])]
    assert entry["findings"][0]["evidence"]["tie"]


@pytest.mark.parametrize(("settings", "reason"), [({"steps": 2}, "2 steps"), ({"tp": 1, "dp": 1}, "nobody")])
def test_too_little_evidence_is_unknown(tmp_path, settings, reason):
    entry = diagnose(tmp_path, **settings).only_run
    assert entry["verdict"] == "unknown"
    assert reason in entry["verdict_reason"]


def test_the_victim_of_a_missing_rank_is_not_blamed(tmp_path):
    job = write_job(tmp_path / "job", slow={5: 1.5})
    (job / "rank5_trace.json.gz").unlink()
    entry = process(job, out=tmp_path / "out").only_run
    assert (entry["status"], entry["verdict"], entry["ranks_read"], entry["world_size"]) == ("ok", "unknown", 7, 8)


def test_a_job_without_collectives_is_not_called_healthy(tmp_path):
    job = write_job(tmp_path / "job")
    edit_traces(job, lambda trace: drop_events(trace, "nccl"))
    assert process(job, out=tmp_path / "out").only_run["verdict"] == "unknown"


def test_a_slow_majority_is_not_called_healthy(tmp_path):
    entry = diagnose(tmp_path, tp=1, dp=4, slow={0: 1.3, 1: 1.3, 3: 1.3}).only_run
    assert entry["verdict"] == "unknown"
    assert entry["verdict_reason"].startswith("rank 2 computes")


@pytest.mark.parametrize(("pause_us", "expected"), [(15_000, []), (300_000, [("slow_rank", "pause", [5])])])
def test_a_single_pause_counts_only_if_it_lasts_several_steps(tmp_path, pause_us, expected):
    assert culprits(diagnose(tmp_path, pauses={(6, 5): pause_us}).only_run) == expected


def test_pauses_that_strike_all_ranks_alike_single_nobody_out(tmp_path):
    dice = random.Random(1)
    pauses = {(step, rank): 20_000 for step in range(100) for rank in range(8) if dice.random() < 0.12}
    pauses |= {(step, 3): 20_000 for step in (50, 51, 52)}
    entry = diagnose(tmp_path, steps=100, layers=1, pauses=pauses).only_run
    assert culprits(entry) == [("slow_rank", "pause", list(range(8)))]


def test_two_slow_links_that_could_be_two_others_are_ties(tmp_path):
    findings = diagnose(tmp_path, tp=4, dp=4, slow_link={6: 3, 9: 3}).only_run["findings"]
    assert {finding["kind"] for finding in findings} == {"slow_collective"}
    assert {rank for finding in findings for rank in finding["ranks"]} >= {5, 6, 9, 10}
