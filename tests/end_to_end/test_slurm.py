"""The scripts in slurm/ on a real Slurm with two nodes."""

import shlex
import signal

import pytest

from support.files import json_lines, write_script
from support.meddler import meddled
from support.program import EXAMPLES, MPI_JOB, PROGRAM, PROJECT, Output, copy_example, process, run, trace_path
from support.slurm import slurm_cluster

PROCESS = PROJECT / "slurm/process.sbatch"
# `sbatch --wait` would sleep for up to half a minute between two looks.
RUN_BATCH = """
    run_batch() {
        local id; id=$(sbatch --parsable "$@")
        while [[ -n $(squeue --noheader) ]]; do sleep 0.3; done
        scontrol show job "$id" | grep -o 'ExitCode=[0-9]*:[0-9]*'
    }
"""


@pytest.fixture
def on_cluster(tmp_path):
    """Runs a script in tmp_path. Returns its result, and the logs of the jobs."""

    def on_cluster(script, *arguments, **options):
        with slurm_cluster() as words:
            result = run(*words, "bash", "-c", RUN_BATCH + script, "-", *arguments, cwd=tmp_path, **options)
        return result, "".join(log.read_text() for log in tmp_path.rglob("lockstep-*.log"))

    return on_cluster


def test_the_batch_script_spans_two_nodes_and_passes_on_the_status(on_cluster, tmp_path):
    collection = tmp_path / "my traces"
    copy_example(collection / "slow")
    trace_path(copy_example(collection / "damaged", "healthy"), 0).write_bytes(b"")
    write_script(tmp_path / "spy", f'touch "ran-on-$SLURMD_NODENAME"\nexec "{PROGRAM}" "$@"')

    script = """
        run_batch "$1" "$2" first
        LOCKSTEP=$PWD/spy run_batch --ntasks-per-node=2 "$1" "my traces" second
        srun --nodes=2 --mpi=none "$3" process "$2" --out third
    """
    result, logs = on_cluster(script, PROCESS, EXAMPLES, PROGRAM)

    assert result.stdout.split() == ["ExitCode=0:0", "ExitCode=3:0"], result.stderr + logs
    assert {path.name for path in tmp_path.glob("ran-on-*")} == {"ran-on-left", "ran-on-right"}
    assert Output(tmp_path / "first").runs == process(EXAMPLES, out=tmp_path / "a").runs
    assert Output(tmp_path / "second").runs == process(collection, out=tmp_path / "b", status=3).runs
    assert logs.count("rank 3 on localhost") == 2
    assert "srun --mpi=pmix" in result.stderr


def start(**meddling):
    return f'exec {shlex.join(map(str, meddled(**meddling)))} "$@"'


def test_at_its_time_limit_the_job_stops_requeues_and_finishes(on_cluster, tmp_path):
    # On the first attempt, each process is held in its first file until Slurm signals its process group.
    held = start(file=".json.gz", command="exec sh wait-for-signal")
    write_script(tmp_path / "held", f'[[ -z $SLURM_RESTART_COUNT ]] || exec "{PROGRAM}" "$@"\n{held}', "bash")
    (tmp_path / "wait-for-signal").write_text("trap 'exit 0' USR1; while :; do sleep 0.1; done")
    script = 'LOCKSTEP=$PWD/held run_batch --nodes=2 --time=2 "$1" "$2" out --threads 1'
    result, log = on_cluster(script, PROCESS, EXAMPLES)

    assert "ExitCode=0:0" in result.stdout, result.stderr + log
    assert "stopped by a signal" in log
    assert log.count("Going back into the queue") == 1
    output = Output(tmp_path / "out")
    assert output.report["work"] == {"files_parsed": 6, "files_cached": 2}
    assert output.runs == process(EXAMPLES, out=tmp_path / "undisturbed").runs


def test_the_job_gets_past_a_file_that_crashes_it(on_cluster, tmp_path):
    write_script(tmp_path / "frail", start(file="healthy/rank2", signal=int(signal.SIGSEGV)))
    script = 'LOCKSTEP=$PWD/frail run_batch "$1" "$2" out'
    result, log = on_cluster(script, PROCESS, EXAMPLES)

    assert "ExitCode=3:0" in result.stdout, result.stderr + log
    assert log.count("a reader crashed") == 2
    assert [entry["ranks_read"] for entry in Output(tmp_path / "out").runs.values()] == [3, 4]


def test_the_nightly_job_survives_bad_nights_and_never_doubles(on_cluster, tmp_path):
    (tmp_path / "site.conf").write_text(
        f"""
        PARTITION=night
        ACCOUNT=perf
        LOGS="{tmp_path}/the logs"
        MODULES=(mpi/4 hdf5)
        module() {{ echo "module $*"; }}
        COLLECTIONS=("{tmp_path}/my traces" "{EXAMPLES}/healthy")
        OUT={tmp_path}/out
        NIGHTLY_AT=now+1days
        """
    )
    copy_example(tmp_path / "mounted later/slow")
    script = """
        export LOCKSTEP_SITE=site.conf
        settle() { while [[ $(squeue --noheader --format=%r | grep -vc BeginTime) != 0 ]]; do sleep 0.2; done; }
        report() { settle; echo "$1: $(squeue --noheader --format='%j %P %a' | xargs), $(ls out/report.json)"; }
        next_night() { scontrol update "$(squeue --noheader --format=JobId=%i)" StartTime=now; sleep 1; }
        "$1/submit" "$1/nightly.sbatch"
        "$1/submit" "$1/nightly.sbatch"
        report unmounted
        mv "mounted later" "my traces"; cp site.conf sound.conf; echo "(" >>site.conf
        next_night; report "bad edit"
        sed s/=night/=nihgt/ sound.conf | sed 's/my traces/nowhere/' >site.conf
        next_night; report "no such partition"
        cp sound.conf site.conf
        next_night; report mended
    """
    result, logs = on_cluster(script, PROJECT / "slurm")

    assert [line for line in result.stdout.splitlines() if ":" in line] == [
        "unmounted: lockstep-nightly night perf, ",
        "bad edit: lockstep-nightly night perf, ",
        "no such partition: lockstep-nightly night perf, ",
        "mended: lockstep-nightly night perf, out/report.json",
    ], result.stderr + logs
    assert logs.count("Check the path, and that it is mounted") == 3
    assert "module load mpi/4 hdf5" in logs
    assert Output(tmp_path / "out").runs.keys() == {"healthy", "slow"}


def test_a_watched_job_is_heard_from_both_nodes_and_keeps_its_status(on_cluster, tmp_path):
    job = [MPI_JOB, "--steps", 30, "--fault", "sleep", "--rank", 3, "--seconds", 5]
    command = ["sh", "-c", 'srun --mpi=pmix "$@" && exit 7', "-", *job]
    script = """
        run_batch --nodes=2 --ntasks-per-node=2 "$@"
        srun --nodes=2 --mpi=none ls -A /dev/shm
    """
    watch = [PROJECT / "slurm/watch.sbatch", "live out", "--hang-after", 2, "--"]
    result, log = on_cluster(script, *watch, *command, env={"LOCKSTEP": str(PROGRAM)})

    assert "ExitCode=7" in result.stdout, result.stderr + log
    assert "lockstep" not in result.stdout
    assert not list(tmp_path.glob("live out/.private*"))
    alerts = json_lines(tmp_path / "live out/alerts.jsonl")
    assert [(alert["ranks"], alert["hosts"]) for alert in alerts if alert["kind"] == "hang"] == [([3], ["right"])], log
    assert process(tmp_path / "live out/runs", out=tmp_path / "out").only_run["ranks_read"] == 4
