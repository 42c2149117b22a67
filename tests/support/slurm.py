"""A real Slurm of two nodes, in namespaces of its own."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.program import PROJECT, need_tool, unshare


@contextmanager
def slurm_cluster():
    """Gives the words that run a command in a cluster which lasts as long as that command."""
    need_tool("slurmctld")
    # slurmd changes its groups, which the root of a user namespace may not.
    if os.geteuid() != 0 or "0 0" not in " ".join(Path("/proc/self/uid_map").read_text().split()):
        pytest.skip("Slurm's daemons need the real root")
    namespaces = unshare("--net", "--pid", "--fork", "--kill-child", "--mount-proc")
    with tempfile.TemporaryDirectory() as state:  # a socket's path has to be short
        yield [*namespaces, PROJECT / "tests/support/slurm_cluster.sh", state]


@contextmanager
def standing_slurm_cluster():
    """Gives the words that run a command in one cluster, any number of times, in the working directory."""
    with slurm_cluster() as words:
        command = [*words, "bash", "-c", 'echo "$SLURM_CONF"; read -r']
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
            settings = keeper.stdout.readline().strip()
            spaces = f"/proc/{keeper.pid}/ns"
            enter = f"nsenter --net={spaces}/net --mount={spaces}/mnt --pid={spaces}/pid_for_children"
            yield ["sh", "-c", f'exec {enter} env -C "$PWD" "$@"', "-", f"SLURM_CONF={settings}"]
