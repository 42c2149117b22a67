"""slurm/process.sbatch on a real Slurm with two nodes."""

import os
import tempfile
from pathlib import Path

import pytest

from support.program import (
    EXAMPLES,
    PROGRAM,
    PROJECT,
    Output,
    copy_example,
    need_tool,
    process,
    run,
    trace_path,
    unshare,
)


@pytest.fixture
def cluster():
    need_tool("slurmctld")
    # slurmd changes its groups, which the root of a user namespace may not.
    if os.geteuid() != 0 or "0 0" not in " ".join(Path("/proc/self/uid_map").read_text().split()):
        pytest.skip("Slurm's daemons need the real root")
    namespaces = unshare("--net", "--pid", "--fork", "--kill-child", "--mount-proc")
    with tempfile.TemporaryDirectory() as state:  # a socket's path has to be short
        yield [*namespaces, PROJECT / "tests/support/slurm_cluster.sh", state]


def test_the_batch_script_spans_two_nodes_and_passes_on_the_status(cluster, tmp_path):
    collection = tmp_path / "my traces"
    copy_example(collection / "slow")
    trace_path(copy_example(collection / "damaged", "healthy"), 0).write_bytes(b"")
    spy = tmp_path / "spy"
    spy.write_text(f'#!/bin/sh\ntouch "ran-on-$SLURMD_NODENAME"\nexec "{PROGRAM}" "$@"\n')
    spy.chmod(0o755)

    script = """
        sbatch --wait "$1" "$2" first; echo "first $?"
        LOCKSTEP=$PWD/spy sbatch --wait --ntasks-per-node=2 "$1" "my traces" second; echo "second $?"
        srun --nodes=2 --mpi=none "$3" process "$2" --out third
    """
    result = run(*cluster, "bash", "-c", script, "-", PROJECT / "slurm/process.sbatch", EXAMPLES, PROGRAM, cwd=tmp_path)
    logs = "".join(log.read_text() for log in tmp_path.glob("lockstep-*.log"))

    assert "first 0" in result.stdout, result.stderr + logs
    assert "second 3" in result.stdout, result.stderr + logs
    assert {path.name for path in tmp_path.glob("ran-on-*")} == {"ran-on-left", "ran-on-right"}
    assert Output(tmp_path / "first").runs == process(EXAMPLES, out=tmp_path / "a").runs
    assert Output(tmp_path / "second").runs == process(collection, out=tmp_path / "b", status=3).runs
    assert logs.count("rank 3 on localhost") == 2
    assert "srun --mpi=pmix" in result.stderr
