"""The benchmark draws the jobs that it promises, and scores strictly."""

import sys
from collections import Counter

import pytest

from diagnosis_report import misses, totals
from diagnosis_scenarios import FAULT_KINDS, HEALTHY, draw_scenarios
from diagnosis_scoring import Score, ranks_in, score
from diagnosis_trials import Runner
from support.files import json_lines
from support.program import PROGRAM, PROJECT, lockstep, run

COMPUTE = {"culprits": [5], "faults": [{"kind": "slow_rank", "cause": "compute"}]}
LINK = {"culprits": [1], "faults": [{"kind": "slow_rank", "cause": "network", "indistinguishable": [1, 3]}]}
FLAP = {"culprits": [], "faults": [{"kind": "slow_collective", "cause": "network", "group": {"ranks": [0, 2, 4]}}]}
WELL = {"culprits": [], "faults": []}


def finding(kind, cause, ranks=(), **evidence):
    return {"kind": kind, "cause": cause, "ranks": ranks, "evidence": evidence}


@pytest.mark.parametrize(
    ("truth", "findings", "expected"),
    [
        (WELL, [], Score(True, True)),
        (WELL, [finding("slow_collective", "network")], Score(False, False)),
        (COMPUTE, [], Score(False, False)),
        (COMPUTE, [finding("slow_rank", "compute", [5])], Score(True, True)),
        (COMPUTE, [finding("slow_rank", "host", [5])], Score(True, False)),
        (COMPUTE, [finding("slow_rank", "compute", [4, 5])], Score(False, True)),
        (COMPUTE, [finding("slow_rank", "compute", [5]), finding("slow_collective", "network")], Score(True, False)),
        (LINK, [finding("slow_rank", "network", [1, 3])], Score(True, True, by_tie=True)),
        (LINK, [finding("slow_collective", "network", suspect_ranks="1,3")], Score(True, True, by_tie=True)),
        (LINK, [finding("slow_collective", "network", suspect_ranks="1-3")], Score(False, False)),
        (FLAP, [], Score(False, False)),
        (FLAP, [finding("slow_collective", "network", members="0-4:2")], Score(True, True)),
        (FLAP, [finding("slow_collective", "network", members="1-5:2")], Score(False, True)),
        (FLAP, [finding("slow_collective", "network", [2], members="0-4:2")], Score(False, True)),
    ],
)
def test_scoring(truth, findings, expected):
    assert score(truth, {"status": "ok", "findings": findings}) == expected


def test_a_failed_run_is_not_a_quiet_one():
    assert not score(WELL, {"status": "failed", "findings": []}).right


def test_sets_of_ranks_are_read_as_printed():
    assert ranks_in("0,4-6,16-32:8") == {0, 4, 5, 6, 16, 24, 32}


def test_the_draw_has_the_promised_mix():
    scenarios = draw_scenarios(300, seed=1)
    assert scenarios == draw_scenarios(300, seed=1) != draw_scenarios(300, seed=2)
    assert Counter(scenario.kind for scenario in scenarios) == dict.fromkeys(FAULT_KINDS, 25) | {HEALTHY: 100}
    sizes = Counter(scenario.layout.ranks for scenario in scenarios)
    assert min(sizes[ranks] for ranks in (4, 256, 512, 1024)) >= 3
    for scenario in scenarios:
        missing = [word.partition("=")[2] for word in scenario.options if word.startswith("--missing")]
        for fault in scenario.faults:
            assert fault.size >= 0.1
            assert scenario.layout.tp * scenario.layout.dp >= 2
            assert ranks_in("".join(missing)).isdisjoint(fault.ranks)


def test_the_simulator_accepts_every_drawn_job():
    # It checks the job before the folder, so a folder in use stops it at no cost.
    for scenario in draw_scenarios(300, seed=1):
        assert "is in use" in lockstep("simulate", *scenario.arguments(), "--out", PROJECT).stderr, scenario


def test_kept_jobs_have_the_culprits_that_were_drawn(tmp_path):
    options = ["--jobs", 12, "--max-ranks", 8, "--no-sweep", "--keep", tmp_path / "kept", "--program", PROGRAM]
    result = run(sys.executable, PROJECT / "bench/diagnosis.py", *options, "--", "--threads", 1, status=0)
    assert result.stdout.startswith("# 12 simulated jobs of 4 to 8 ranks")
    truths = json_lines(tmp_path / "kept/truth.jsonl")
    for scenario, truth in zip(draw_scenarios(12, seed=1, max_ranks=8), truths, strict=True):
        assert list((tmp_path / "kept" / truth["run"]).rglob("*.json.gz"))
        for drawn, injected in zip(scenario.faults, truth["faults"], strict=True):
            assert set() < set(injected["ranks"]) <= set(drawn.ranks)


def test_a_quick_part_meets_the_figures():
    trials = Runner(PROGRAM, parallel=2).run_all(draw_scenarios(150, seed=1, max_ranks=16))
    shares = {name: count / out_of for name, (count, out_of) in totals(trials).items()}
    assert shares["Exact ranks"] >= 0.97, misses(trials)
    assert shares["Right kind and cause"] >= 0.95, misses(trials)
    assert shares["False alarms"] <= 0.01, misses(trials)
