"""The NCCL tuner plugin in processes that play NCCL's part. The job itself fails if its ranks ever disagree."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.program import BUILD, PROGRAM, TIMEOUT_SECONDS, lockstep, run, unshare
from support.rings import read_rings

JOB = BUILD / "tests/probes/nccl_tuned_job"
DEFAULT = ("RING", "SIMPLE", 16, 512 << 10)
# The optima of the job's model.
BEST = ("TREE", "LL128", 6, 64 << 10)
BEST_AFTER_CHANGE = ("RING", "LL", 24, 256 << 10)
BEST_CHOICE = {"algorithm": "tree", "protocol": "ll128", "channels": "6", "chunk_bytes": "65536"}


@pytest.fixture
def folder(monkeypatch):
    """In memory, since these jobs pass through hundreds of epochs in a second."""
    monkeypatch.setenv("LOCKSTEP_TUNE_EPOCH_MS", "0")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
        monkeypatch.setenv("LOCKSTEP_RINGS", f"{path}/rings")
        yield Path(path)


def kernels_in(output):
    return [tuple(json.loads(line)["kernel"]) for line in output.splitlines()]


def run_job(*options, **env):
    result = run(JOB, *options, env=env, status=0)
    return kernels_in(result.stdout), result.stderr


def tune(out, *options):
    result = lockstep("tune", "--out", out, "--", JOB, *options, status=0)
    (entry,) = json.loads((out / "tuning.json").read_text())["classes"]
    return kernels_in(result.stdout), entry


def write_table(path, choice=BEST_CHOICE, **changes):
    entry = {"library": "nccl", "operation": "all_reduce", "min_bytes": 2 << 20, "ranks": 3, "hosts": 1}
    path.write_text(json.dumps({"classes": [entry | {"choice": choice} | changes]}))
    return path


@contextlib.contextmanager
def paused_job(*prefix, **env):
    """In mid-search. A line on its input lets it go on."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [*prefix, JOB, "--pause-at", "500"]
    with subprocess.Popen(command, env=os.environ | env, text=True, start_new_session=True, **pipes) as job:
        try:
            assert any("paused" in line for line in job.stderr)
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


@pytest.mark.parametrize(("interface", "function"), [(4, "AllReduce"), (5, "AllGather"), (6, "Broadcast")])
def test_it_settles_on_the_best_without_a_ring(folder, interface, function):
    kernels, _ = run_job("--interface", interface, "--function", function, LOCKSTEP_TUNE=folder)
    assert set(kernels[-10:]) == {BEST if interface == 6 else (*BEST[:3], DEFAULT[3])}
    (board,) = (folder / "agreement").iterdir()
    assert len(list(board.glob("epoch-*"))) <= 3


def test_the_ring_is_still_written(folder):
    (folder / "rings").mkdir(mode=0o700)
    kernels, _ = run_job("--steps", 1700, LOCKSTEP_TUNE=folder)
    assert len(set(kernels)) > 3
    assert [(len(ring.ended), ring.in_flight) for ring in read_rings(folder / "rings")] == [(1800, [])] * 3


def test_unasked_it_changes_nothing(folder):
    assert set(run_job("--steps", 1000)[0]) == {DEFAULT}
    assert not list(folder.iterdir())


def test_it_searches_again_after_a_change(folder):
    kernels, entry = tune(folder, "--steps", 16000, "--change-at", 8000)
    assert BEST in kernels
    assert set(kernels[-10:]) == {BEST_AFTER_CHANGE}
    assert (entry["searches"], entry["settled"]) == (2, True)


def test_a_later_job_follows_the_saved_table(folder):
    _, entry = tune(folder)
    assert entry["choice"] == BEST_CHOICE
    # The model's transfer, without the milliseconds for which all ranks but one have waited.
    assert entry["default"]["seconds"] == pytest.approx(325e-6, rel=0.03)
    kernels, _ = run_job("--steps", 2000, LOCKSTEP_TUNE_TABLE=folder / "tuning.json")
    assert set(kernels[3:]) == {BEST}


def test_kernels_other_than_the_planned_are_not_believed(folder):
    kernels, _ = run_job("--kernels", "other", LOCKSTEP_TUNE=folder, LOCKSTEP_TUNE_CALLS="1000")
    assert set(kernels[-10:]) == {DEFAULT}


def test_the_leaders_table_counts(folder):
    other = write_table(folder / "other.json", BEST_CHOICE | {"channels": "2"})
    env = {"LOCKSTEP_TUNE": folder, "LOCKSTEP_TUNE_TABLE": write_table(folder / "table.json")}
    for path in (other, folder / "missing.json"):
        kernels, _ = run_job("--steps", 1000, "--odd-variable", f"LOCKSTEP_TUNE_TABLE={path}", **env)
        assert kernels[-1] == BEST


@pytest.mark.parametrize("changes", [{"ranks": 4}, {"choice": None}, {"choice": BEST_CHOICE | {"algorithm": "pat"}}])
def test_a_table_without_a_usable_choice_leaves_the_default(folder, changes):
    kernels, warnings = run_job("--steps", 1000, LOCKSTEP_TUNE_TABLE=write_table(folder / "table.json", **changes))
    assert (set(kernels), warnings) == ({DEFAULT}, "")


def test_a_table_of_a_newer_release_is_not_followed(folder):
    table = write_table(folder / "table.json")
    table.write_text(json.dumps(json.loads(table.read_text()) | {"format": 99}))
    kernels, warnings = run_job("--steps", 1000, LOCKSTEP_TUNE_TABLE=table)
    assert set(kernels) == {DEFAULT}
    assert f"{table}: a newer Lockstep wrote it" in warnings


@pytest.mark.parametrize("text", ["{", "[]", None])
def test_a_bad_table_is_named(folder, text):
    table = write_table(folder / "table.json", BEST_CHOICE | {"channels": "1000"})
    if text:
        table.write_text(text)
    kernels, warnings = run_job("--steps", 1000, LOCKSTEP_TUNE_TABLE=table)
    assert set(kernels) == {DEFAULT}
    assert f"NCCL keeps its defaults: {table}" in warnings


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("seen", ["", "{}/elsewhere", "{}/missing"])
def test_nobody_switches_if_one_rank_sees_another_folder(folder, rank, seen):
    (folder / "elsewhere").mkdir()
    odd = ["--odd-rank", rank, "--odd-variable", "LOCKSTEP_TUNE=" + seen.format(folder)]
    assert set(run_job("--steps", 1000, *odd, LOCKSTEP_TUNE=folder)[0]) == {DEFAULT}


def test_a_restart_with_the_same_id_keeps_the_default(folder):
    assert len(set(run_job("--id", 7, "--steps", 1000, LOCKSTEP_TUNE=folder)[0])) > 1
    kernels, warnings = run_job("--id", 7, "--steps", 1000, LOCKSTEP_TUNE=folder)
    assert set(kernels) == {DEFAULT}
    assert "an earlier job has used it" in warnings


def test_a_job_waits_for_a_folder_that_is_away(folder):
    with paused_job(LOCKSTEP_TUNE=folder) as job:
        (folder / "agreement").rename(folder / "away")
        print(file=job.stdin, flush=True)
        assert "waits until" in job.stderr.readline()
        (folder / "away").rename(folder / "agreement")
        output, _ = job.communicate(timeout=TIMEOUT_SECONDS)
    assert (job.returncode, kernels_in(output)[-1]) == (0, BEST)


def test_a_job_outlives_lockstep_tune(folder):
    with paused_job(PROGRAM, "tune", "--out", folder, "--") as job:
        job.kill()
        job.wait()
        output, _ = job.communicate("\n", timeout=TIMEOUT_SECONDS)
    last = json.loads(output.splitlines()[-1])
    assert (last["step"], tuple(last["kernel"])) == (7900, BEST)


def test_a_job_goes_on_when_the_disk_is_full(folder):
    # The mount is in a namespace of its own. Filling it before the job goes on leaves no block for a letter.
    script = """
        mount -t tmpfs -o size=256k none "$LOCKSTEP_TUNE"
        mkfifo "$0/go" "$0/said"
        "$@" <>"$0/go" 2>"$0/said" &
        { read -r; head -c 1M /dev/zero >"$LOCKSTEP_TUNE/filler"; echo >"$0/go"; cat >&2; } <"$0/said"
        wait $!
    """
    (folder / "small").mkdir()
    command = [*unshare("--mount"), "bash", "-c", script, folder, JOB, "--pause-at", 500]
    result = run(*command, env={"LOCKSTEP_TUNE": folder / "small", "LC_ALL": "C"})
    assert (result.returncode, len(kernels_in(result.stdout))) == (0, 74)
    assert "No space left" in result.stderr
