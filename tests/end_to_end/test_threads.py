"""Threads do not change the answer. There is no launcher here, so ThreadSanitizer can follow all of it."""

import shutil

import h5py
import numpy as np
import pytest

from speed_inputs import Loop
from support.dumps import write_dumps
from support.files import write
from support.hangs import hung_log, stopped_job
from support.program import (
    EXAMPLE_METRICS,
    EXAMPLES,
    copy_example,
    load_trace,
    lockstep,
    need_tool,
    process,
    save_trace,
    trace_path,
)
from support.simulated import simulate
from support.synthetic import write_job

pytestmark = pytest.mark.threaded


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """A run that threads share, runs that each get one, a copy whose shards are the same, and a hang."""
    root = tmp_path_factory.mktemp("collection")
    write_job(root / "large", tp=4, dp=6, steps=6, slow={9: 1.2})
    for name in ["small", "copy"]:
        copy_example(root / name)
    write_dumps(root / "hung", stopped_job().dumps())
    write(root / "logged/job.log", hung_log())
    return root


@pytest.fixture(scope="module")
def alone(collection, tmp_path_factory):
    return process(collection, *EXAMPLE_METRICS, "--threads", 1, out=tmp_path_factory.mktemp("alone"))


def test_parsing_analysis_and_sql(collection, alone, tmp_path):
    assert process(collection, *EXAMPLE_METRICS, "--threads", 4, out=tmp_path).results_bytes == alone.results_bytes


def test_a_new_metric_on_stored_runs(alone, tmp_path):
    out = shutil.copytree(alone.folder, tmp_path / "out", symlinks=True)
    write(tmp_path / "metrics/calls.sql", "SELECT count(*) FROM collectives")
    lockstep("reprocess", out, "--metrics-dir", tmp_path / "metrics", "--threads", 4, status=0)
    sql = "SELECT (SELECT total(value) FROM rank_metrics WHERE name = 'calls') = count(*) AS same FROM collectives"
    assert lockstep("query", out, sql).stdout.split()[-1] == "1"


def test_threads_that_share_one_file(tmp_path):
    """They begin to after its first 16 MiB."""
    trace = load_trace(trace_path(EXAMPLES / "healthy", 0))
    spans = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    trace["traceEvents"] = [span | {"ts": span["ts"] + copy * 1e7} for copy in range(40) for span in spans]
    path = trace_path(tmp_path / "job", 0)
    save_trace(path, trace)
    one, four = (process(path, "--threads", threads, out=tmp_path / f"out{threads}") for threads in (1, 4))
    assert four.results_bytes == one.results_bytes


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    """Long enough for idle threads to help with it, and for its tables to take several chunks."""
    need_tool("igzip")
    folder = tmp_path_factory.mktemp("long")
    loop = Loop(min(simulate(folder / "job", "--tp 2").glob("*.json.gz")))
    loop.write(folder / "long/trace.json.gz", range(loop.laps_in(60_000_000)))
    return folder / "long"


def tables_of(output):
    """As HDF5's own filters read them."""
    (path,) = (output.folder / "cache/shards").glob("*.h5")
    with h5py.File(path) as shard:
        return {name: table[:] for name, table in shard.items()}


def test_any_number_of_threads_gives_the_same_shard_and_results(long_trace, tmp_path):
    alone, helped = (process(long_trace, "--threads", threads, out=tmp_path / str(threads)) for threads in (1, 4))
    assert alone.results_bytes == helped.results_bytes
    expected, tables = tables_of(alone), tables_of(helped)
    assert len(tables["device"]) > 2**15
    assert all(np.array_equal(tables[name], table) for name, table in expected.items())


def test_the_simulator(tmp_path):
    def files(threads):
        out = simulate(tmp_path / str(threads), f"--dp 4 --threads {threads}")
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}

    assert files(3) == files(1)
