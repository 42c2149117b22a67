"""`lockstep watch` and `lockstep probe` leave a job's output, signals and status as they would be without them."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.program import LIBRARIES, MPI_JOB, PROGRAM, TIMEOUT_SECONDS, lockstep, process, run, unshare

PRINT_ENVIRONMENT = [sys.executable, "-I", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2]
# `watch` passes signals on one by one, lowest first, so a second copy of any would come before this one.
LAST = signal.SIGRTMAX
ECHO_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready", flush=True)
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGRTMAX:
    print(int(number), flush=True)
"""


def watch(out, *command, options=(), **keywords):
    return lockstep("watch", "--out", out, *options, "--", *command, **keywords)


def start_echo(out, prefix=(), **options):
    command = [*prefix, PROGRAM, "watch", "--out", out, "--", sys.executable, "-I", "-c", ECHO_SIGNALS]
    watcher = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    assert watcher.stdout.readline() == "ready\n"
    return watcher


def further_signals(watcher):
    watcher.send_signal(LAST)
    rest, _ = watcher.communicate(timeout=TIMEOUT_SECONDS)
    assert watcher.returncode == 0
    return rest.split()


def test_input_output_arguments_and_status_pass_through(tmp_path):
    words = ["[a,b]", "", "--out", "--", "%%", "two words", "--help"]
    script = 'cat; printf "<%s>" "$@"; echo grumble >&2; exit 7'
    result = watch(tmp_path, "sh", "-c", script, "-", *words, input="fed\n")
    assert (result.returncode, result.stdout) == (7, "fed\n" + "".join(f"<{word}>" for word in words))
    assert result.stderr.startswith("grumble\nlockstep: warning: no rank was seen")


@pytest.mark.parametrize(
    ("command", "status"), [(["sh", "-c", "kill -KILL $$"], 137), (["no-such-program"], 127), ([__file__], 126)]
)
def test_the_status_is_a_shells(tmp_path, command, status):
    assert watch(tmp_path, *command).returncode == status
    assert lockstep("probe", "--", *command).returncode in (status, 128 - status)


def test_the_job_inherits_no_descriptor_or_signal_setting_of_ours(tmp_path):
    ignoring = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2"]
    show = "import os; print(os.listdir('/dev/fd'), [x for x in open('/proc/self/status') if x[:4] in 'SigB SigI'])"
    command = [sys.executable, "-I", "-c", show]
    watched = watch(tmp_path, *command, options=["--metrics", "127.0.0.1:0"], prefix=ignoring)
    assert (watched.returncode, watched.stdout) == (0, run(*ignoring, *command).stdout)
    assert "SigBlk" in watched.stdout


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_job_once(tmp_path, send):
    watcher = start_echo(tmp_path, start_new_session=True)
    for number in SIGNALS:
        send(watcher.pid, number)
        assert int(watcher.stdout.readline()) == number
    assert further_signals(watcher) == []


def test_a_terminals_signals_reach_the_job_once(tmp_path):
    keyboard, terminal = pty.openpty()
    watcher = start_echo(tmp_path, prefix=["setsid", "--ctty"], stdin=terminal)
    for key, number in [(b"\x03", signal.SIGINT), (b"\x1c", signal.SIGQUIT)]:
        os.write(keyboard, key)
        assert int(watcher.stdout.readline()) == number
    os.close(terminal)
    os.close(keyboard)
    assert int(watcher.stdout.readline()) == signal.SIGHUP
    assert further_signals(watcher) == []


def test_the_environment_is_added_to_and_the_rings_are_removed(tmp_path):
    given = {"LD_PRELOAD": "libm.so.6", "PYTHONPATH": "mine", "NCCL_PROFILER_PLUGIN": "theirs", "SLURM_JOB_ID": "12"}
    result = watch(tmp_path, *PRINT_ENVIRONMENT, env=given)
    seen = json.loads(result.stdout)
    assert seen["LD_PRELOAD"] == f"libm.so.6:{LIBRARIES.resolve()}/liblockstep_mpi.so"
    assert seen["PYTHONPATH"] == f"{LIBRARIES.resolve()}/python/auto:mine"
    assert (seen["NCCL_PROFILER_PLUGIN"], seen["LOCKSTEP_JOB"]) == ("theirs", "12")
    assert "NCCL_PROFILER_PLUGIN names theirs" in result.stderr
    assert not Path(seen["LOCKSTEP_RINGS"]).exists()

    seen = json.loads(lockstep("probe", "--name", "a b", "--rings", "r", "--", *PRINT_ENVIRONMENT, cwd=tmp_path).stdout)
    assert (seen["LOCKSTEP_JOB"], seen["LOCKSTEP_RINGS"]) == ("a b", str(tmp_path / "r"))
    assert Path(seen["NCCL_PROFILER_PLUGIN"]).is_file()


@pytest.mark.parametrize("prefix", ["with space", "with:colon"])
def test_an_installation_in_an_awkward_place_sees_the_ranks(tmp_path, prefix):
    shutil.copytree(LIBRARIES, tmp_path / prefix / "lib/lockstep", ignore=shutil.ignore_patterns("*grpc*"))
    (tmp_path / prefix / "bin").mkdir()
    program = shutil.copy(PROGRAM, tmp_path / prefix / "bin")
    result = run(program, "watch", "--out", tmp_path / "out", "--", "mpirun", "-n", 2, MPI_JOB, "--steps", 3)
    assert (result.returncode, result.stderr) == (0, f"lockstep: the run is stored in {tmp_path}/out/runs\n")

    without_module = run(program, "agent", "--rings", tmp_path / "rings")
    assert without_module.returncode == 1
    assert "needs gRPC" in without_module.stderr


def test_a_job_that_is_killed_in_its_first_call_is_stored_under_its_own_name(tmp_path):
    rank = f"""import ctypes, os
probe = ctypes.CDLL({str(LIBRARIES / "liblockstep_probe.so")!r})
probe.lockstep_probe_open(0, 2, b"")
probe.lockstep_probe_enter(probe.lockstep_probe_join(1, b"", 2, 0, 0), 1, 8, 0, -1, 1)
os.kill(os.getpid(), 9)
"""
    assert watch(tmp_path, sys.executable, "-I", "-c", rank).returncode == 137
    (stored,) = (tmp_path / "runs").iterdir()
    entry = process(tmp_path / "runs", out=tmp_path / "processed", status=3).only_run
    assert (entry["name"], entry["status"]) == (stored.name, "failed")
    assert "ended no call" in entry["problems"][0]["message"]


def test_a_full_disk_costs_a_warning(tmp_path):
    on_small_disk = [*unshare("--mount"), "sh", "-c", 'mount -t tmpfs -o size=64k disk "$0" && exec "$@"', tmp_path]
    job = ["mpirun", "-n", 2, MPI_JOB, "--steps", 3000, "--work-ms", 0]
    result = watch(tmp_path, *job, prefix=on_small_disk)
    assert (result.returncode, result.stdout.split()[:2]) == (0, ["done:", "3000"])
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    "words",
    [[], ["--"], ["touch", "ran"], ["--hang-after", "nan", "--", "touch", "ran"], ["--grace", 1, "--", "touch", "ran"]],
)
def test_wrong_usage_starts_nothing(tmp_path, words):
    assert lockstep("watch", "--out", "out", *words, cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())
