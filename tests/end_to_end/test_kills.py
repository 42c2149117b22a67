"""SIGKILL at seeded points. scripts/soak runs many more of them."""

import os
import random
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.files import json_lines
from support.meddler import meddled
from support.program import EXAMPLE_METRICS, Output, copy_example, lockstep, process, run
from support.simulated import simulate

POINTS = int(os.environ.get("LOCKSTEP_KILL_POINTS", "8"))


@dataclass
class Scene:
    traces: Path
    earlier: Output  # of the night before, which had one run that is now gone
    first: Output  # what an undisturbed job makes of nothing
    later: Output  # and of `earlier`

    def start(self, out, from_earlier, processes, **meddling):
        shutil.rmtree(out, ignore_errors=True)
        if from_earlier:
            shutil.copytree(self.earlier.folder, out, symlinks=True)
        launcher = ["mpirun", "-n", processes] if processes > 1 else []
        return run(*launcher, *meddled(**meddling), "process", self.traces, *EXAMPLE_METRICS, "--prune", "--out", out)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("kills")
    traces = root / "traces"
    for name, seed in [("gone", 1), ("changed", 2)]:
        simulate(traces / name, f"--dp 4 --seed {seed}")
    copy_example(traces / "kept", "healthy")
    earlier = process(traces, out=root / "earlier")

    for name in ["gone", "changed"]:
        shutil.rmtree(traces / name)
    simulate(traces / "changed", "--dp 4 --seed 3 --fault compute:1:30%")
    copy_example(traces / "new")
    shutil.copytree(earlier.folder, root / "later", symlinks=True)
    first, later = (process(traces, *EXAMPLE_METRICS, out=root / name) for name in ["first", "later"])
    return Scene(traces, earlier, first, later)


def published(output):
    """Every output, without what tells one job from another."""
    changes = [change | {"time": None} for change in json_lines(output.folder / "changes.jsonl")]
    series = [line for line in output.prometheus_text.splitlines() if 'run="' in line]
    return output.results_bytes, output.report | {"work": None}, series, output.benchmark_data["rows"], changes


def count_events(folder):
    sql = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM collectives)"
    return lockstep("query", folder, sql, status=0).stdout


def shards(folder):
    return {path.name for path in folder.glob("cache/shards/*.h5")}


@pytest.mark.parametrize("seed", range(POINTS))
def test_a_killed_job_loses_nothing(scene, tmp_path, seed):
    out = tmp_path / "out"
    from_earlier, processes = seed % 2 == 0, 3 if seed % 4 == 2 or seed % 8 == 1 else 1
    dice = random.Random(seed)
    victim = {"rank": dice.randrange(processes)} if processes > 1 else {}
    scene.start(out, from_earlier, processes, count=tmp_path / "count", **victim)
    # Processes share the files differently each time, so a point that is not reached is drawn again.
    last = int((tmp_path / "count").read_text())
    while True:
        point = dice.randint(1, max(1, last))
        if scene.start(out, from_earlier, processes, signal=int(signal.SIGKILL), at=point, **victim).returncode != 0:
            break
        last = point - 1

    expected = scene.later if from_earlier else scene.first
    if from_earlier or (out / "current").exists():
        shown = published(Output(out))
        twin = expected if shown == published(expected) else scene.earlier
        assert shown == published(twin)
        assert count_events(out) == count_events(twin.folder)
    else:
        assert not any((out / name).exists() for name in ["results.h5", "report.json", "metrics.prom", "site"])

    missing = shards(scene.first.folder) - shards(out)
    resumed = process(scene.traces, *EXAMPLE_METRICS, out=out)
    assert resumed.report["work"]["files_parsed"] == len(missing)
    assert published(resumed) == published(expected)
    assert count_events(out) == count_events(expected.folder)
    assert not list(out.rglob("*.h5.*.draft"))
    assert len(list((out / ".generations").iterdir())) == 1
