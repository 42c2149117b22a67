"""Both launchers, on real processes and a real Slurm. Each call comes from a new process, as after a kill."""

import os
import signal
import subprocess
import time
import uuid
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

import pytest

from support.files import write_script
from support.program import BUILD, eventually, run
from support.slurm import standing_slurm_cluster

DRIVER = BUILD / "tests/launch_driver"
# A child, one in a session of its own, an orphan, and one that is stopped.
FAMILY = """
    idle() { exec -a "$MARK" sleep 600; }
    export -f idle
    idle &
    setsid bash -c idle &
    (setsid bash -c idle &)
    idle & kill -STOP $!
"""

Ending = namedtuple("Ending", "kind seconds job_id reason")


def processes_with(text, file):
    found = []
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        with suppress(OSError):
            found += [int(path.parent.name)] * (text.encode() in path.read_bytes())
    return found


class Job:
    def __init__(self, kind, prefix, root, script, *extras, limit=100, folder="job"):
        root.mkdir(exist_ok=True)
        self.kind, self.prefix, self.root, self.folder = kind, prefix, root, root / folder
        self.mark = uuid.uuid4().hex
        self.script = root / f"{self.mark}.sh"
        self.script.write_text(script)
        self.words = [self.folder, self.script, limit, f"MARK={self.mark}", *extras]

    def command(self, actions):
        # The spies of a test go in bin/.
        path = f"PATH={self.root}/bin:{os.environ['PATH']}"
        return list(map(str, [*self.prefix, "env", path, DRIVER, self.kind, actions, *self.words]))

    def do(self, actions):
        result = run(*self.command(actions), cwd=self.root, status=0)
        return Ending(*result.stdout.splitlines()) if result.stdout else None

    def shell(self, script):
        return run(*self.prefix, "bash", "-ec", script, cwd=self.root, status=0).stdout

    def spy(self, name, script):
        write_script(self.root / "bin" / name, f"PATH=${{PATH#*:}}\n{script}", "bash")

    def log(self, name="stdout"):
        return (self.folder / f"{name}.log").read_bytes().decode()

    def start_until_ready(self):
        self.do("start")
        eventually(lambda: "ready" in self.log())

    def survivors(self):
        return processes_with(f"MARK={self.mark}", "environ")


@pytest.fixture(scope="module")
def cluster():
    with standing_slurm_cluster() as prefix:
        yield prefix


@pytest.fixture
def local(tmp_path):
    return lambda *words, root=tmp_path, **options: Job("local", [], root, *words, **options)


@pytest.fixture
def slurm(tmp_path, cluster):
    return lambda *words, root=tmp_path, **options: Job("slurm", cluster, root, *words, **options)


@pytest.fixture(params=["local", "slurm"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", ["a %j 'b' $c,d", "back\\slash %j"])
def test_a_script_gets_any_text_at_any_path_and_leaves_nothing_behind(either, tmp_path, name):
    value = "a,b='c' \"$(d)\" \\ %j\r\n#SBATCH é\n"
    script = (
        f'{FAMILY}\nprintf "%s|" "$VALUE" "$0" "$PWD" "$(printenv A.B)" "$HOME" "$(cat)"; echo "CUDA out of memory" >&2'
    )
    job = either(script, f"VALUE={value}", "A.B=1", root=tmp_path / name)
    assert job.do("start,wait").kind == "done"
    assert job.log().split("|") == [value, str(job.script), str(job.root), "1", os.environ["HOME"], "", ""]
    assert job.log("stderr") == "CUDA out of memory\n"
    assert job.survivors() == []


def test_the_limit_ends_the_whole_tree_and_no_other_without_a_launcher(either):
    other = either("echo ready; sleep 600", folder="other")
    other.do("start")
    stubborn = "(trap '' TERM; while :; do sleep 0.1; done) &"
    job = either(f"{FAMILY}\n{stubborn}\ntrap 'echo asked; exit 0' TERM; echo ready; wait", limit=1.5)
    job.start_until_ready()
    eventually(lambda: not job.survivors())
    ending = job.do("wait")
    assert (ending.kind, job.log()) == ("timeout", "ready\nasked\n")
    assert 1.5 <= float(ending.seconds) < 30

    assert other.survivors()
    assert other.do("poll") is None
    assert other.do("cancel,poll").kind == "lost"
    assert other.survivors() == []


def test_a_job_that_runs_is_not_started_again_but_one_that_has_ended_is(either, tmp_path):
    job = either("echo ready | tee -a starts; until [[ -e go ]]; do sleep 0.05; done; echo 'KeyError: 1' >&2; exit 3")
    assert job.do("wait").kind == "lost"
    job.start_until_ready()
    job.do("start")
    (tmp_path / "go").touch()
    ending = job.do("wait")
    assert (ending.kind, ending.reason) == ("crash", "exit status 3: KeyError: 1")
    assert job.do("poll") == ending
    assert (tmp_path / "starts").read_text() == "ready\n"
    job.do("start,wait")
    assert ((tmp_path / "starts").read_text(), job.log()) == ("ready\nready\n", "ready\n")


@pytest.mark.parametrize(
    ("script", "kind", "reason"),
    [
        ("kill -KILL $$", "out_of_memory", "exit status 137 (SIGKILL)"),
        ("kill -SEGV $$", "crash", "exit status 139 (SIGSEGV)"),
        ("trap 'kill 0' EXIT; exit 1", "crash", "exit status 143 (SIGTERM)"),
        ("sh -c 'kill -KILL $$'; exit 1", "out_of_memory", "Killed"),
        ("ulimit -v 500000; python3 -c 'bytearray(2**32)'; seq 99999 >&2; exit 1", "out_of_memory", "1: MemoryError"),
        ("no-such-program", "crash", "no-such-program: command not found"),
    ],
)
def test_real_failures_are_told_apart(local, script, kind, reason):
    ending = local(script).do("start,wait")
    assert ending.kind == kind
    assert reason in ending.reason


def test_a_cleared_environment_hides_no_process(local):
    job = local('(env -i setsid bash -c "exec -a idle-$MARK sleep 600" &); echo ready; sleep 600')
    job.start_until_ready()
    eventually(lambda: processes_with(f"idle-{job.mark}", "cmdline"))
    job.do("cancel")
    assert processes_with(f"idle-{job.mark}", "cmdline") == []


def test_a_job_has_neither_its_launchers_files_nor_its_signals(local, tmp_path):
    job = local("echo ready; sleep 600")
    reading, writing = os.pipe()
    command = job.command("start,wait")
    # Tests that run in a shell's background have SIGINT ignored, and would hand that on.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, cwd=tmp_path, pass_fds=[writing], start_new_session=True) as launcher:
        os.close(writing)
        eventually(job.survivors)
        os.killpg(launcher.pid, signal.SIGINT)
    assert os.read(reading, 1) == b""
    os.close(reading)
    assert job.do("poll") is None
    assert job.do("cancel,poll").reason == "it was cancelled"


def test_a_job_whose_supervisor_was_killed_is_lost_and_its_id_proves_nothing(local):
    job = local(f"{FAMILY}\necho ready; wait")
    job.start_until_ready()
    handle = job.folder / ".job/handle"
    supervisor, *rest = handle.read_text().split()
    os.kill(int(supervisor), signal.SIGKILL)
    handle.write_text(f"1 {' '.join(rest)}\n")  # as if a living process had the id now
    assert job.do("wait").kind == "lost"
    assert job.survivors() == []


def test_slurm_takes_options_and_directives_and_the_limit_waits_for_the_queue(slurm):
    script = """#!/bin/bash
#SBATCH --nodes=2 --job-name="my job" --output=elsewhere.log

#SBATCH --partition=main --time=7
echo "$SLURM_JOB_NAME" "$SLURM_JOB_PARTITION" "$SLURM_JOB_NUM_NODES" "$SLURM_JOB_ID"
#SBATCH --nodes=99
"""
    job = slurm(script, "--partition=night", "--hold", limit=2)
    job.spy("squeue", 'echo >>questions; exec squeue "$@"')
    with subprocess.Popen(job.command("start,wait"), cwd=job.root, stdout=subprocess.PIPE, text=True) as launcher:
        eventually(lambda: (job.root / "questions").exists())
        time.sleep(2.5)
        assert (job.root / "questions").read_text().count("\n") < 10  # of about 250 polls
        assert job.shell("squeue -h -o %l; scontrol release $(squeue -h -o %i)") == "7:00\n"
        ending = Ending(*launcher.stdout.read().splitlines())
    assert (ending.kind, job.log()) == ("done", f"my job night 2 {ending.job_id}\n")


def test_a_refusal_has_sbatchs_words_and_a_job_that_could_never_start_is_given_up(slurm):
    job = slurm("true", "--partition=nowhere")
    assert "invalid partition" in run(*job.command("start"), cwd=job.root).stderr
    ending = slurm("true", "--nodes=3").do("start,wait")
    assert ending.kind == "lost"
    assert "would never start it" in ending.reason


def test_a_kill_before_the_id_was_heard_and_an_absent_controller_cost_no_second_job(slurm, tmp_path):
    job = slurm("echo ran >>runs")
    job.spy("sbatch", 'sbatch "$@" >/dev/null; kill -KILL $PPID')
    job.spy("squeue", '[[ -e failed ]] && exec squeue "$@"; touch failed; exit 1')
    assert run(*job.command("start"), cwd=tmp_path).returncode != 0
    ending = job.do("wait")
    assert (ending.kind, ending.job_id.isdigit(), (tmp_path / "runs").read_text()) == ("done", True, "ran\n")


def test_a_job_that_slurm_has_forgotten_is_judged_by_its_folder(slurm):
    done, cancelled = slurm("true", folder="done"), slurm("echo ready; sleep 600", folder="cancelled")
    done.do("start")
    cancelled.start_until_ready()
    done.shell('scancel "$(cat cancelled/.job/handle)"; while [[ -n $(squeue -h) ]]; do sleep 0.1; done')
    done.spy("squeue", "")
    assert (done.do("wait").kind, cancelled.do("wait").kind) == ("done", "lost")


@pytest.mark.parametrize(
    ("state", "kind"), [("OUT_OF_MEMORY", "out_of_memory"), ("TIMEOUT", "timeout"), ("NODE_FAIL", "lost")]
)
def test_states_that_this_cluster_cannot_reach_are_read_from_a_mock(tmp_path, state, kind):
    job = Job("slurm", [], tmp_path, "true")
    job.spy("sbatch", 'echo "${@: -1}" >submitted; echo "7;far"')
    job.spy("scancel", "exit 1")
    job.spy(
        "squeue", f'[[ $* == *--clusters=far* ]] && printf "CLUSTER: far\\n\\0367|{state}|None|%s\\n" "$(<submitted)"'
    )
    ending = job.do("start,wait")
    assert (ending.kind, ending.job_id) == (kind, "7")
