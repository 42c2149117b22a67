"""Bad files cost only themselves, and each problem names the file, the place and the remedy."""

import gzip
import json
import re
import zlib

import pytest

from support.program import (
    AS_ORDINARY_USER,
    EXAMPLES,
    copy_example,
    culprits,
    load_trace,
    lockstep,
    process,
    save_trace,
    trace_path,
    unshare,
    zstd,
)

SLOW_RANK = [("slow_rank", "compute", [3])]


@pytest.fixture
def job(tmp_path):
    return copy_example(tmp_path / "in/job")


def only_problem(job, **options):
    """Processes `job` beside a clean run, on several processes."""
    output = process(job, EXAMPLES / "healthy", out=job.parents[1] / "out", status=3, processes=3, **options)
    assert (output.runs["healthy"]["status"], output.runs["healthy"]["verdict"]) == ("ok", "healthy")
    entry = output.runs["job"]
    assert entry["status"] == "partial"
    (problem,) = entry["problems"]
    return entry, problem


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty.*Check that the job finished"),
        (gzip.compress(b""), "empty"),
        (b"\x1f\x8b\x08\x00", "gzip stream is cut off.*Copy the file again"),
        (bytes(4096), "not a trace.*byte 0.*rename or remove"),
        (b"<html>404</html>", "not a trace"),
        (b'{"loss": 0.1}', "JSON without trace events"),
        (b'{"traceEvents": []}', "holds no events"),
    ],
    ids=["empty", "empty gzip", "gzip header", "zeros", "HTML", "other JSON", "no events"],
)
def test_a_useless_file_costs_only_its_rank(job, content, message):
    trace_path(job, 0).write_bytes(content)
    entry, problem = only_problem(job)
    assert problem["file"] == "rank0.pt.trace.json.gz"
    assert re.search(message, problem["message"])
    assert (entry["ranks_read"], culprits(entry)) == (3, SLOW_RANK)


def test_an_unreadable_file(job):
    trace_path(job, 0).chmod(0)
    assert "Permission denied. Check its permissions" in only_problem(job, prefix=AS_ORDINARY_USER)[1]["message"]


def test_a_broken_link(job):
    trace_path(job, 0).unlink()
    trace_path(job, 0).symlink_to("purged")
    assert "No such file" in only_problem(job)[1]["message"]


def test_an_unreadable_folder_is_a_failed_run(job, tmp_path):
    (job.parent / "locked").mkdir(mode=0)
    runs = process(job.parent, out=tmp_path / "out", status=3, prefix=AS_ORDINARY_USER).runs
    (job.parent / "locked").chmod(0o700)
    assert (runs["job"]["status"], runs["locked"]["status"]) == ("ok", "failed")


def test_a_truncated_gzip_keeps_every_whole_event(job):
    path = trace_path(job, 0)
    events = load_trace(path)["traceEvents"]
    path.write_bytes(path.read_bytes()[:20_000])
    text = zlib.decompressobj(31).decompress(path.read_bytes())
    whole = events[: text.count(b"\n  }")]
    kept = sum(event.get("cat") in ("cpu_op", "user_annotation") for event in whole)

    entry, problem = only_problem(job)
    assert f"cut off at byte {len(text)}" in problem["message"]
    assert f"Kept {kept} whole events" in problem["message"]
    assert (entry["ranks_read"], culprits(entry)) == (4, SLOW_RANK)


def test_a_truncated_zstd(job):
    text = gzip.decompress(trace_path(job, 0).read_bytes())
    packed = zstd(text)
    trace_path(job, 0).write_bytes(packed[: len(packed) * 3 // 4])
    assert "zstd stream is cut off" in only_problem(job)[1]["message"]


def test_a_wrong_checksum(job):
    packed = bytearray(trace_path(job, 0).read_bytes())
    packed[-6] ^= 1
    trace_path(job, 0).write_bytes(packed)
    assert "checksum is wrong" in only_problem(job)[1]["message"]


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5, 0.8, 0.999])
@pytest.mark.parametrize("example", ["healthy", "slow-rank-3"])
def test_truncation_never_makes_a_culprit(tmp_path, example, share):
    job = copy_example(tmp_path / "job", example)
    trace = load_trace(trace_path(job, 2))
    # With the rank and the time base after the events, as some versions write them.
    save_trace(tmp_path / "whole.json", {"traceEvents": trace["traceEvents"]} | trace)
    text = (tmp_path / "whole.json").read_bytes()
    trace_path(job, 2).write_bytes(text[: int(share * len(text))])
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert entry["ranks_read"] == 4
    assert culprits(entry) == ([] if example == "healthy" else SLOW_RANK)


@pytest.mark.parametrize(("cut", "ranks_read"), [([0], 4), ([0, 1], 2)])
def test_a_cut_that_takes_the_rank_with_it(job, tmp_path, cut, ranks_read):
    for rank in cut:
        trace = load_trace(trace_path(job, rank))
        trace_path(job, rank).unlink()
        text = json.dumps({"traceEvents": trace["traceEvents"]} | trace)
        (job / f"node_{4000 + rank}.1700000000000.pt.trace.json").write_text(text[: len(text) // 2])
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert entry["ranks_read"] == ranks_read  # only one missing rank can be told
    assert ["cut off at byte" in problem["message"] for problem in entry["problems"]] == [True] * len(cut)


def test_two_different_files_for_one_rank(job):
    trace = load_trace(trace_path(job, 1))
    trace["distributedInfo"]["rank"] = 2
    save_trace(job / "another.json", trace)
    entry, problem = only_problem(job)
    assert problem["file"] == "another.json"
    assert re.search("rank2.pt.trace.json.gz is also a trace of rank 2.*Remove one", problem["message"])
    assert culprits(entry) == SLOW_RANK


def test_a_file_with_no_rank_anywhere(job):
    trace = load_trace(trace_path(job, 0))
    del trace["distributedInfo"]
    trace_path(job, 0).unlink()
    save_trace(job / "mystery.json", trace)
    assert "Put the rank in its name" in only_problem(job)[1]["message"]


LAUGHS = "workload:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workload:\n  model:\n    phase: a\n    i\n    moe: b\n", r"line \d+, column \d+.*indentation"),
        ("", "not a mapping"),
        (LAUGHS, "aliases"),
        ("workload: " + "[" * 5000, "invalid YAML"),
    ],
    ids=["stray letter", "empty", "aliases", "nesting"],
)
def test_a_broken_card(job, text, message):
    (job / "workload_card.yaml").write_text(text)
    entry, problem = only_problem(job)
    assert problem["file"] == "workload_card.yaml"
    assert re.search(message, problem["message"])
    assert culprits(entry) == SLOW_RANK


def test_real_cards(data, tmp_path):
    for card in (data / "cards").iterdir():
        (copy_example(tmp_path / "in" / card.stem) / "workload_card.yaml").write_bytes(card.read_bytes())
    output = process(tmp_path / "in", out=tmp_path / "out", status=3)
    assert {name for name, entry in output.runs.items() if entry["problems"]} == {"invalid-1", "invalid-2"}
    assert sum(row["key"] == "workload.model.phase" for row in output.table("cards")) == 10


def test_strict_fails_but_still_writes_the_results(job, tmp_path):
    trace_path(job, 0).write_bytes(b"")
    assert process(job, "--strict", out=tmp_path / "out", status=1).only_run["status"] == "partial"


def test_a_foreign_file_counts_only_if_it_was_asked_for(job, tmp_path):
    for name, content in {
        "notes.txt": "hi",
        "args.json": "{}",
        "model.pt": "PK",
        "hydra.yaml": "a: [",
        "log.json": "",
    }.items():
        (job / name).write_text(content)
    (job / "rank0_execution_trace.json").write_text('{"schema": "1.1", "nodes": []}')
    assert process(job, out=tmp_path / "a").only_run["problems"] == []
    entry = process(job / "notes.txt", out=tmp_path / "b", status=3).only_run
    assert (entry["status"], entry["problems"][0]["file"]) == ("failed", "notes.txt")
    assert all(metric["value"] is None and metric["reason"] for metric in entry["metrics"].values())


def test_a_folder_without_traces_is_an_error(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/notes.txt").write_text("hi")
    result = lockstep("process", tmp_path / "in", "--out", tmp_path / "out", processes=2)
    assert result.returncode == 1
    assert "no traces in" in result.stderr


@pytest.mark.parametrize("room", [0.05, 0.4, 0.75, 0.97])
def test_a_full_disk_ends_every_process_and_publishes_nothing(tmp_path, room):
    files = [path for path in process(EXAMPLES, out=tmp_path).folder.rglob("*") if not path.is_symlink()]
    kibibytes = int(room * sum(path.stat().st_size for path in files if path.is_file()) / 1024)
    script = f'mount -t tmpfs -o size={kibibytes}k none "$0" && "$@"; echo "status $?"; ls "$0"'
    prefix = [*unshare("--mount"), "sh", "-c", script, tmp_path]
    result = lockstep("process", EXAMPLES, "--out", tmp_path, processes=3, prefix=prefix)
    assert result.stdout.split() == ["status", "1", "cache"]
    assert "No space left on device" in result.stderr
