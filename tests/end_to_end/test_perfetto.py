"""`export perfetto`, read by the rules of Chrome's trace event format."""

import gzip
import json
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

from support.program import EXAMPLES, copy_example, lockstep, process
from support.simulated import simulate
from support.synthetic import write_job


class Timeline:
    def __init__(self, path):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        self.events = json.loads(text, parse_float=Decimal)["traceEvents"]
        self.slices = [event for event in self.events if event["ph"] == "X"]
        names = [event for event in self.events if event["name"] == "process_name" and event["ph"] == "M"]
        self.ranks = {event["pid"]: int(event["args"]["name"].split()[1]) for event in names}
        self.threads = defaultdict(list)
        for event in self.slices:
            self.threads[event["pid"], event["tid"]].append(event)

    def open_at(self, end):
        """The slice that an arrow's end binds to."""
        thread = self.threads[end["pid"], end["tid"]]
        return [event for event in thread if event["ts"] <= end["ts"] < event["ts"] + event["dur"]][-1]

    @property
    def arrows(self):
        starts = {event["id"]: event for event in self.events if event["ph"] == "s"}
        ends = [event for event in self.events if event["ph"] == "f"]
        assert len(starts) == len(ends)
        assert all(starts[end["id"]]["ts"] <= end["ts"] for end in ends)
        return [(self.open_at(starts[end["id"]]), self.open_at(end)) for end in ends]

    def check_nesting(self):
        for thread in self.threads.values():
            ends = []
            for event in sorted(thread, key=lambda event: event["ts"]):
                ends = [end for end in ends if end > event["ts"]]
                ends.append(event["ts"] + event["dur"])
                assert ends[-1] == min(ends), event


def export(source, path, *options):
    lockstep("export", "perfetto", source, "--out", path, *options, status=0)
    timeline = Timeline(path)
    timeline.check_nesting()
    return timeline


def test_arrows_lead_from_the_straggler_on_a_corrected_clock(tmp_path):
    job = write_job(tmp_path / "job", slow={5: 1.5}, clock_offsets_us={1: 5000})
    timeline = export(job, tmp_path / "timeline.json")
    assert sorted(timeline.ranks.values()) == list(range(8))

    ends = defaultdict(list)
    for event in timeline.slices:
        if event["cat"] == "collective":
            ends[event["args"]["key"]].append(event["ts"] + event["dur"])
    assert max(max(times) - min(times) for times in ends.values()) < 100

    held_up = Counter(
        (timeline.ranks[late["pid"]], timeline.ranks[held["pid"]])
        for late, held in timeline.arrows
        if late["dur"] > 1000
    )
    # Its tensor peer in every layer, and then each of the two holds up its own data group.
    assert held_up[5, 4] == 3 * 8
    assert {late for late, _ in held_up} == {4, 5}
    assert {(5, 1), (5, 3), (5, 7), (4, 0), (4, 2), (4, 6)} < held_up.keys()
    assert {(late["cat"], held["cat"]) for late, held in timeline.arrows} == {("late", "transfer")}


def test_chosen_ranks_and_steps_from_a_folder_whose_traces_are_gone(tmp_path):
    job = write_job(tmp_path / "in/job", slow={5: 1.5})
    process(job, EXAMPLES, out=tmp_path / "out")
    job.rename(tmp_path / "elsewhere")
    timeline = export(tmp_path / "out", tmp_path / "a.json.gz", "--run", "job", "--ranks", "0,4", "--steps", "3,5-6")
    assert sorted(timeline.ranks.values()) == [0, 4]
    assert {event["args"]["step"] for event in timeline.slices if "step" in event["args"]} == {3, 5, 6}
    # The culprit was not chosen, and is still named.
    assert sum(event["name"] == "waits for rank 5" for event in timeline.slices if event["dur"] > 1000) == 3 * 3


def test_a_late_stage_holds_up_its_neighbour(tmp_path):
    timeline = export(simulate(tmp_path / "job", "--tp 1 --pp 2 --dp 1 --coalesced --steps 3"), tmp_path / "a.json")
    assert {(timeline.ranks[a["pid"]], timeline.ranks[b["pid"]]) for a, b in timeline.arrows} == {(0, 1), (1, 0)}


def test_kernels_that_partly_overlap_get_lanes_and_names_stay_text(tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7}
    name = 'b"},{\\ \n'
    events = [kernel | {"name": "a", "ts": 0, "dur": 10}, kernel | {"name": name, "ts": 8, "dur": 12}]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    timeline = export(tmp_path / "trace.json", tmp_path / "a.json")
    assert [(event["name"], event["ts"], event["dur"]) for event in timeline.slices] == [("a", 0, 10), (name, 8, 12)]
    assert len(timeline.threads) == 2


@pytest.mark.parametrize("name", ["fault-lab/gloo-02", "kineto/deepseek-v3-train", "nsys/2gpu-after", "xla/tpu-vllm-a"])
def test_every_event_of_a_real_run_is_there(data, tmp_path, name):
    output = process(data / name, out=tmp_path / "out")
    timeline = export(output.folder, tmp_path / "a.json")
    own = [event for event in timeline.slices if event["cat"] not in {"collective", "wait", "transfer", "late"}]
    assert len(own) == int(lockstep("query", output.folder, "SELECT count(*) FROM events").stdout.split()[-1])
    assert all(late["cat"] == "late" for late, _ in timeline.arrows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ranks", "9"], "Choose --ranks from 0-3"),
        (["--steps", "99"], "Choose --steps from"),
        (["--steps", "5-2"], "cannot read --steps"),
        (["--ranks", "all"], "cannot read --ranks"),
    ],
)
def test_an_empty_choice_is_refused(tmp_path, options, message):
    result = lockstep("export", "perfetto", EXAMPLES / "healthy", "--out", tmp_path / "a.json", *options)
    assert (result.returncode, message in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_the_input_is_never_written_to(tmp_path):
    job = copy_example(tmp_path / "job")
    result = lockstep("export", "perfetto", job, "--out", job / "timeline.json")
    assert (result.returncode, (job / "timeline.json").exists()) == (2, False)
    output = process(job, out=tmp_path / "out")
    assert lockstep("export", "perfetto", output.folder, "--out", output.folder / "report.json").returncode == 2
    assert json.loads(lockstep("export", "perfetto", output.folder, "--out", "-").stdout)["traceEvents"]
