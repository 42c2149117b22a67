"""A run against the earlier runs of its card and hardware."""

import pytest

from support.program import edit_traces, lockstep, process
from support.simulated import simulate

DAY_NS = 86_400 * 10**9
CARD = "description: {}\nworkload:\n  data: {{batch_size: {}}}\n"


def record(folder, day, pace=1.0, batch_size=8, options=""):
    """The same simulated job on another day, with all its times stretched by `pace`."""
    simulate(folder, f"--dp 4 --seed {day} {options}")

    def stretch(trace):
        trace["baseTimeNanoseconds"] = (20_000 + day) * DAY_NS
        events = [event for event in trace["traceEvents"] if "dur" in event]
        for event in events:
            event["ts"], event["dur"] = (event["ts"] % 1e9) * pace, event["dur"] * pace

    edit_traces(folder, stretch)
    if batch_size:
        (folder / "workload_card.yaml").write_text(CARD.format(f"night {day}", batch_size))


def regressions(output):
    return {entry["run"]: entry for entry in output.report["regressions"]}


def test_a_slow_night_is_held_against_the_last_good_one(tmp_path):
    # The names are not in the order of the nights.
    for day, (name, pace) in enumerate([("e", 1), ("d", 1.02), ("c", 0.99), ("b", 1.25), ("a", 1.25), ("f", 1.01)]):
        record(tmp_path / "in" / name, day, pace)
    result = lockstep("process", tmp_path / "in", "--out", tmp_path / "out")
    assert "2 regressions:" in result.stdout
    output = process(tmp_path / "in", out=tmp_path / "out")

    found = regressions(output)
    assert {name: (entry["last_good_run"], entry["earlier_runs"]) for name, entry in found.items()} == {
        "a": ("c", 3),
        "b": ("c", 3),
    }
    assert found["b"]["slowdown"] == pytest.approx(0.25, abs=0.02)
    assert (
        lockstep("diff", output.folder, "--run", "c", "--run", "b").stdout.count(found["b"]["diff"]["summary"][0]) == 1
    )
    assert 'lockstep_run_regression_ratio{run="b"} 0.2' in output.prometheus_text


@pytest.mark.parametrize(
    "later",
    [{"pace": 1.07}, {"pace": 0.5}, {"pace": 2, "batch_size": 16}, {"pace": 2, "options": "--tp 2"}],
    ids=["within the margin", "faster", "another card", "more devices"],
)
def test_what_is_no_regression(tmp_path, later):
    record(tmp_path / "in/first", 0)
    record(tmp_path / "in/second", 1, **later)
    assert regressions(process(tmp_path / "in", out=tmp_path / "out")) == {}


def test_runs_without_a_card_are_not_compared(tmp_path):
    for day, pace in enumerate([1, 2]):
        record(tmp_path / f"in/{day}", day, pace, batch_size=None)
    assert regressions(process(tmp_path / "in", out=tmp_path / "out")) == {}


def test_a_series_that_always_varies_needs_a_larger_step(tmp_path):
    for day, pace in enumerate([1.08, 1, 0.92, 1.05, 0.95, 1.09, 1.5]):
        record(tmp_path / f"in/{day}", day, pace)
    assert regressions(process(tmp_path / "in", out=tmp_path / "out")).keys() == {"6"}


def test_a_run_with_a_fault_is_no_yardstick(tmp_path):
    record(tmp_path / "in/faulty", 0, options="--fault compute:1:50%")
    record(tmp_path / "in/good", 1)
    record(tmp_path / "in/slow", 2, 1.2)
    found = regressions(process(tmp_path / "in", out=tmp_path / "out"))
    assert [(name, entry["earlier_runs"]) for name, entry in found.items()] == [("slow", 1)]
