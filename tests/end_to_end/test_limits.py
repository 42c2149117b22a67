"""A file past a limit is refused under a cap on memory, with cause and remedy, and costs only itself."""

import gzip
import json
import pickle
import re

import pytest

from support.dumps import start_line
from support.nsight import Export
from support.program import copy_example, load_trace, process, save_trace, trace_path, zstd

pytestmark = pytest.mark.bounds_memory

MIB = 1 << 20
TRACE = "rank1.pt.trace.json.gz"
OPENING = b'{"traceEvents": ['
DUMP_OPENING = b'{"version": "2.4", "pg_config": {}, "pg_status": {}, "entries": ['
BOMB = "inflates beyond the limit of 512 MiB and 500 times its size.*decompress it first"


def capped(mebibytes):
    return ["sh", "-c", f'ulimit -v {mebibytes << 10} && exec "$@"', "sh"]


@pytest.fixture
def job(tmp_path):
    return copy_example(tmp_path / "job", "healthy")


@pytest.fixture
def problem_with(job, tmp_path):
    """Puts a file into a healthy run of four ranks, and returns what is said of it."""

    def problem_with(name, content, ranks_read=None, cap_mebibytes=1536):
        (job / name).write_bytes(content)
        entry = process(job, "--threads", 2, out=tmp_path / "out", status=3, prefix=capped(cap_mebibytes)).only_run
        assert (entry["status"], entry["ranks_read"]) == ("partial", ranks_read or (3 if name == TRACE else 4))
        (problem,) = entry["problems"]
        assert problem["file"] == name
        return problem["message"]

    return problem_with


def zipped(text):
    return gzip.compress(text, compresslevel=1)


def inflating(opening, filling, mebibytes):
    """Gzip members may follow one another, so this is quick to make."""
    return gzip.compress(opening) + gzip.compress(filling * (MIB // len(filling))) * mebibytes


def trace_of(event, count):
    """`event` has a %d for its number."""
    return zipped(OPENING + b",".join(event % number for number in range(count)) + b"]}")


def test_an_event_that_is_too_large_ends_the_trace(job, problem_with):
    text = json.dumps(load_trace(job / TRACE)).encode()
    cut = text.index(b'{"ph"', len(text) // 2)
    content = inflating(text[:cut] + b'{"ph": "X", "name": "', b"a", 100) + zipped(b'"}, ' + text[cut:])
    message = problem_with(TRACE, content, ranks_read=4)
    assert re.search(f"value at byte {cut} is over the limit of 64 MiB.*remove that value.*Kept", message)


@pytest.mark.parametrize("place", ['"distributedInfo": %b, "traceEvents": []', '"traceEvents": [{"args": {"a": %b}}]'])
def test_nesting(problem_with, place):
    content = zipped(b"{%b}" % (place.encode() % (b"[" * 1_000_000 + b"]" * 1_000_000)))
    assert re.search("nests deeper than the limit of 1000.*record the trace again", problem_with(TRACE, content))


def test_nesting_within_the_limit_is_read(job, tmp_path):
    text = gzip.decompress((job / TRACE).read_bytes())
    deep = b'"deep": %b%b, "External id"' % (b"[" * 900, b"]" * 900)
    assert b'"External id"' in text
    (job / TRACE).write_bytes(zipped(text.replace(b'"External id"', deep, 20)))
    assert process(job, out=tmp_path / "out").only_run["ranks_read"] == 4


SPAN = b'{"ph":"X","cat":"cpu_op","ts":1,"dur":1,'
CALL = b'{"ph":"X","cat":"cpu_op","ts":1,"dur":1,"name":"record_param_comms",'


@pytest.mark.parametrize(
    ("event", "count", "message"),
    [
        (SPAN + b'"name":"%d"}', 2**20 + 1, "limit of 1048576 distinct names. Record fewer steps"),
        (SPAN + b'"name":"%d' + b"0123456789" * 10_000 + b'"}', 1400, "names take more than the limit of 128 MiB"),
        (SPAN + b'"name":"a","tid":%d}', 2**17 + 1, "limit of 131072 threads and streams. Record fewer"),
        (b'{"ph":"X","tid":%d}', 2**17 + 1, "limit of 131072 threads and streams"),
        (b'{"ph":"B","ts":%d}', 2**20 + 1, "limit of 1048576 spans have begun and not ended. Record"),
        (CALL + b'"args":{"Process Group Name":"%d"}}', 2**16 + 1, "limit of 65536 process groups. Record"),
    ],
    ids=["names", "bytes of names", "tracks", "tracks of another profiler", "open spans", "groups"],
)
def test_distinct_strings(problem_with, event, count, message):
    assert message in problem_with(TRACE, trace_of(event, count))


@pytest.mark.parametrize("key", ["rank", "world_size"])
def test_ranks(job, problem_with, key):
    trace = load_trace(job / TRACE)
    trace["distributedInfo"][key] = 2_000_000_000
    message = problem_with(TRACE, zipped(json.dumps(trace).encode()))
    assert re.search("limit of 1048576 ranks. Check the rank and world_size", message)


def test_the_largest_world_is_read(job, tmp_path):
    for rank in range(4):
        trace = load_trace(trace_path(job, rank))
        trace["distributedInfo"]["world_size"] = 2**20
        save_trace(trace_path(job, rank), trace)
    assert process(job, "--threads", 2, out=tmp_path / "out", prefix=capped(1536)).only_run["world_size"] == 2**20


def test_yaml_aliases(problem_with):
    levels = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    message = problem_with("workload_card.yaml", "\n".join(levels).encode())
    assert re.search("once its aliases are expanded. Remove the aliases", message)


@pytest.mark.parametrize(
    ("name", "opening", "filling"),
    [
        (TRACE, OPENING, b" "),
        (TRACE, b"", b"\0"),
        ("job.log.gz", start_line(0, 4).encode(), b"\n"),
    ],
    ids=["spaces", "zeros", "log"],
)
def test_inflated_size(problem_with, name, opening, filling):
    assert re.search(BOMB, problem_with(name, inflating(opening, filling, 4096)))


def test_inflated_size_of_layers(problem_with):
    content = zstd(inflating(OPENING, b'{"ph": "i", "name": "%b"},' % (b"a" * 200), 20_000))
    assert re.search(BOMB, problem_with(TRACE, content))


def test_inflated_size_of_a_database(problem_with, tmp_path):
    export = Export()
    export.kernel(1, 0, "gemm", 0, (10, 20))
    export.write(tmp_path / "report.sqlite")
    content = inflating((tmp_path / "report.sqlite").read_bytes(), b"\0", 1024)
    assert re.search(BOMB, problem_with("report.sqlite.gz", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: inflating(DUMP_OPENING, b" ", 4096), "over the limit of 256 MiB"),
        (lambda: zipped(DUMP_OPENING + b"0," * 2**23 + b"0]}"), "more than the limit of 8388608 values"),
        (lambda: DUMP_OPENING + b"[" * 100 + b"]" * 101 + b"}", "deeper than the limit of 64"),
        (lambda: pickle.dumps({"pg_status": {}, "entries": [0] * (2**23 + 1)}), "limit of 8388608 values"),
    ],
    ids=["bytes", "values", "nesting", "values of a pickle"],
)
def test_a_dump(problem_with, content, message):
    assert message in problem_with("fr_trace_1", content(), cap_mebibytes=3072)
