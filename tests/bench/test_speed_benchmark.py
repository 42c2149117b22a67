"""The benchmark makes sound input and prints every row. No time is asserted."""

import gzip
import json
import sys

from speed_inputs import Loop
from support.program import EXAMPLES, PROGRAM, PROJECT, load_trace, need_tool, run, trace_path


def test_each_lap_of_a_long_trace_follows_the_one_before(tmp_path):
    need_tool("igzip")
    source = trace_path(EXAMPLES / "healthy", 0)
    size_bytes = Loop(source).write(tmp_path / "long.json.gz", range(8, 11))
    text = gzip.decompress((tmp_path / "long.json.gz").read_bytes())
    events = json.loads(text)["traceEvents"]
    per_lap = len(load_trace(source)["traceEvents"])
    assert (len(text), len(events)) == (size_bytes, 3 * per_lap)
    first, second, third = ([event["ts"] for event in events[at : at + per_lap]] for at in (0, per_lap, 2 * per_lap))
    assert max(first) < min(second) <= max(second) < min(third)
    steps = [event["name"] for event in events if event["name"].startswith("ProfilerStep#")]
    assert len(set(steps)) == len(steps) > 0


def test_the_quick_mode_prints_the_whole_table():
    need_tool("igzip")
    result = run(sys.executable, PROJECT / "bench/speed.py", "--quick", "--program", PROGRAM, status=0)
    rows = [line for line in result.stdout.splitlines() if line.startswith("| ")]
    assert len(rows) == 1 + 11
    assert "**Found**" in result.stdout
    assert "; 8 ok |" in result.stdout
