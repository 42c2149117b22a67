"""What goes wrong around a job that nobody watches."""

import fcntl
import json
import os
import shlex
import shutil
import signal

import pytest

from support.files import snapshot
from support.meddler import meddled
from support.program import (
    EXAMPLE_METRICS,
    EXAMPLES,
    PROGRAM,
    Output,
    copy_example,
    lockstep,
    process,
    run,
    trace_path,
    unshare,
)
from support.simulated import simulate


@pytest.fixture
def job(tmp_path):
    return copy_example(tmp_path / "traces/job")


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_a_failed_mount_changes_nothing(job, tmp_path, leaves_mount_point):
    other = copy_example(tmp_path / "other", "healthy")
    out = process(job.parent, other, out=tmp_path / "out").folder
    before = snapshot(out)
    shutil.rmtree(job if leaves_mount_point else job.parent)
    result = lockstep("process", other, job.parent, "--out", out)
    assert result.returncode == 1
    assert f"{job.parent}" in result.stderr
    assert "mounted" in result.stderr
    assert snapshot(out) == before


def test_a_full_disk_leaves_the_last_results_and_room_lets_the_job_finish(job, tmp_path):
    expected = process(job, EXAMPLES / "healthy", out=tmp_path / "expected")
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=8m none disk
        "$0" process "$1" --out disk/out >/dev/null && cp -a disk/out before
        for room in 0 20 150; do
            fallocate -l $(($(df --output=avail disk | tail -1) - room))K disk/filler
            "$0" process "$1" "$2" --out disk/out >/dev/null; echo "status $?"
            diff -r before/current/ disk/out/current/ && rm disk/filler
        done
        "$0" process "$1" "$2" --out disk/out >/dev/null && cp -a disk/out after
    """
    result = run(*unshare("--mount"), "bash", "-c", script, PROGRAM, job, EXAMPLES / "healthy", cwd=tmp_path)
    assert result.stdout == "status 1\n" * 3, result.stderr
    assert result.stderr.count("No space left on device") == 3
    assert Output(tmp_path / "after").runs == expected.runs


def test_a_read_only_output_is_refused_but_can_be_asked(job, tmp_path):
    out = process(job, out=tmp_path / "out").folder
    read_only = [*unshare("--mount"), "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', out]
    for command in [("process", job, "--out", out), ("reprocess", out), ("prune", out)]:
        result = lockstep(*command, prefix=read_only)
        assert result.returncode == 1
        assert f"cannot write to {out}: Read-only file system" in result.stderr
        assert lockstep(*command, "--dry-run", prefix=read_only).returncode == 0


def test_a_second_job_is_refused_while_the_first_lives(job, tmp_path):
    out = tmp_path / "out"
    second = shlex.join(map(str, [PROGRAM, "process", job, "--out", out]))
    first = run(*meddled(file="rank0", command=f"{second}; echo second $?"), "process", job, "--out", out)
    assert first.returncode == 0
    assert "second 1" in first.stdout
    assert "another job is writing" in first.stderr

    with (out / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for command in [("reprocess", out), ("prune", out), ("forget", out, "job")]:
            assert "another job is writing" in lockstep(*command).stderr
    assert lockstep("reprocess", out).returncode == 0


@pytest.mark.parametrize("part", ["shards", "calls"])
@pytest.mark.parametrize("harm", ["delete", "truncate", "flip"])
def test_damage_to_the_cache_is_mended_though_nothing_is_stale(job, tmp_path, part, harm):
    output = process(job, out=tmp_path / "out")
    question = [
        "query",
        output.folder,
        "SELECT (SELECT sum(duration_ns) FROM events), (SELECT sum(wait_ns) FROM collectives)",
    ]
    expected = output.runs, lockstep(*question, status=0).stdout
    victim = min((output.folder / "cache" / part).iterdir())
    content = victim.read_bytes()
    if harm == "delete":
        victim.unlink()
    else:
        half = len(content) // 2
        victim.write_bytes(content[:half] + (b"" if harm == "truncate" else bytes(byte ^ 1 for byte in content[half:])))

    assert process(job, out=output.folder).report["work"]["files_parsed"] == (part == "shards")
    assert (output.runs, lockstep(*question).stdout) == expected


@pytest.mark.parametrize("place", [0.0, 0.5])
def test_a_damaged_shard_is_rebuilt(tmp_path, place):
    expected = process(EXAMPLES, out=tmp_path).runs
    for shard in (tmp_path / "cache/shards").iterdir():
        content = bytearray(shard.read_bytes())
        at = int(place * len(content))
        content[at : at + 64] = bytes(range(64))
        shard.write_bytes(content)
    output = process(EXAMPLES, out=tmp_path)
    assert (output.runs, output.report["work"]["files_parsed"]) == (expected, 8)


def test_calls_that_have_rotted_unseen_are_made_again_when_sql_needs_them(job, tmp_path):
    output = process(job, out=tmp_path / "out")
    (calls,) = (output.folder / "cache/calls").iterdir()
    before = calls.stat()
    calls.write_bytes(bytes(before.st_size))
    os.utime(calls, ns=(before.st_atime_ns, before.st_mtime_ns))
    expected = process(job, *EXAMPLE_METRICS, out=tmp_path / "fresh").runs
    assert process(job, *EXAMPLE_METRICS, out=output.folder).runs == expected


@pytest.mark.parametrize("file", ["cache/index", "current/catalog.h5"])
def test_the_index_and_the_catalog_can_be_lost(job, tmp_path, file):
    output = process(job, out=tmp_path / "out")
    expected = output.runs
    (output.folder / file).write_bytes((output.folder / file).read_bytes()[:-100])
    assert process(job, out=output.folder).report["work"]["files_parsed"] == 0
    assert output.runs == expected


def test_a_file_that_is_still_being_written_waits_for_the_next_job(job, tmp_path):
    expected = process(job, out=tmp_path / "expected").only_run
    growing = trace_path(job, 1)
    whole = growing.read_bytes()
    growing.write_bytes(whole[:-2000])
    (tmp_path / "rest").write_bytes(whole[-2000:])
    finish = f"cat {tmp_path}/rest >> {growing}"
    result = run(*meddled(file=growing.name, command=finish), "process", job, "--out", tmp_path / "out")
    assert result.returncode == 3
    assert f"{growing.name}: the file changed while it was read" in result.stderr

    output = process(job, out=tmp_path / "out")
    assert (output.only_run, output.report["work"]["files_parsed"]) == (expected, 1)


@pytest.mark.parametrize("crash", [signal.SIGSEGV, signal.SIGABRT])
def test_a_file_that_crashes_the_reader_twice_is_set_aside(job, tmp_path, crash):
    command = [*meddled(file="rank2", signal=int(crash)), "process", job, "--out", tmp_path / "out"]
    assert [run(*command).returncode in (0, 3) for _ in range(2)] == [False, False]
    assert run(*command).returncode == 3
    entry = Output(tmp_path / "out").only_run
    assert entry["ranks_read"] == 3
    assert [(problem["file"], "set aside" in problem["message"]) for problem in entry["problems"]] == [
        (trace_path(job, 2).name, True)
    ]
    process(job, out=tmp_path / "out", status=3)
    trace_path(job, 2).touch()
    assert process(job, out=tmp_path / "out").only_run["ranks_read"] == 4


def test_being_killed_is_held_against_no_file(job, tmp_path):
    for _ in range(3):
        killed = run(*meddled(file="rank2", signal=int(signal.SIGKILL)), "process", job, "--out", tmp_path / "out")
        assert killed.returncode == -signal.SIGKILL
    assert process(job, out=tmp_path / "out").only_run["ranks_read"] == 4


@pytest.mark.parametrize("stop", [signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_stops_the_reading_between_files(job, tmp_path, stop):
    out = tmp_path / "out"
    result = run(*meddled(at=1, signal=int(stop)), "process", job, "--threads", 1, "--out", out)
    assert result.returncode == 128 + stop
    assert "run it again" in result.stderr
    assert not (out / "report.json").exists()
    assert process(job, out=out).report["work"] == {"files_parsed": 3, "files_cached": 1}


def test_a_stopped_job_publishes_the_runs_that_it_finished(tmp_path):
    traces, out = tmp_path / "traces", tmp_path / "out"
    for seed in range(6):
        simulate(traces / f"job{seed}", f"--dp 2 --seed {seed}")
    expected = process(traces, out=tmp_path / "expected")
    shutil.copytree(expected.folder / "cache/shards", out / "cache/shards")

    # With the shards there, the first thing that is written after the index is the first run's calls.
    result = run(*meddled(at=3, signal=int(signal.SIGUSR1)), "process", traces, "--threads", 1, "--out", out)
    assert result.returncode == 128 + signal.SIGUSR1
    assert "\nlockstep_last_success_timestamp_seconds 0\n" in (out / "metrics.prom").read_text()
    finished = Output(out).runs
    assert 0 < len(finished) < 6
    assert all(entry == expected.runs[name] for name, entry in finished.items())

    assert process(traces, "--stats", tmp_path / "stats", out=out).runs == expected.runs
    assert {
        entry["run"] for entry in json.loads((tmp_path / "stats").read_text())["redone"]
    } == expected.runs.keys() - finished
