"""The NCCL plugin in processes of their own, driven by a stand-in for NCCL."""

import os
import subprocess

import pytest

from support.program import BUILD, eventually, run
from support.rings import OPS, QUEUED, read_rings

JOB = BUILD / "tests/probes/nccl_job"
SLURM = {"SLURM_PROCID": "1", "SLURM_NTASKS": "4", "SLURM_STEP_ID": "3"}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "8", "PMIX_NAMESPACE": "77"}
TORCHRUN = {"RANK": "5", "WORLD_SIZE": "16", "MASTER_ADDR": "node1", "MASTER_PORT": "29500"}


def rings_of(folder, *options, **env):
    run(JOB, "--ranks", 2, "--steps", 3, "--work-ms", 1, *options, env={"LOCKSTEP_RINGS": folder} | env, status=0)
    return read_rings(folder)


@pytest.mark.parametrize("interface", [4, 5])
def test_ranks_come_from_the_first_communicator(tmp_path, interface):
    first, second = rings_of(tmp_path, "--interface", interface)
    assert [(ring.rank, ring.world_size, len(ring.ended)) for ring in (first, second)] == [(0, 2, 3), (1, 2, 3)]
    assert first.launch == second.launch != b""
    assert first.groups[0].id == second.groups[0].id


@pytest.mark.parametrize(
    ("env", "identity"),
    [
        (SLURM, (1, 4, b"3")),
        (SLURM | OPEN_MPI, (2, 8, b"77")),
        (SLURM | OPEN_MPI | TORCHRUN, (5, 16, b"node1:29500")),
        (SLURM | {"RANK": "5x", "WORLD_SIZE": "16"}, (1, 4, b"3")),
        (SLURM | {"PMI_RANK": "0", "PMI_SIZE": "1"}, (1, 4, b"3")),
    ],
)
def test_the_innermost_launcher_names_the_rank(tmp_path, env, identity):
    ring = rings_of(tmp_path, **env)[0]
    assert (ring.rank, ring.world_size, ring.launch) == identity


def test_a_job_runs_without_a_folder(tmp_path):
    assert rings_of(tmp_path / "missing") == []


def test_a_hang_shows_in_the_seats(tmp_path):
    def state():
        return [
            [(OPS[call.op], call.sequence) for call in ring.in_flight if not call.flags & QUEUED]
            for ring in read_rings(tmp_path)
        ]

    expected = [[("all_reduce", 3)], [("broadcast", 3)], [("all_reduce", 3)]]
    command = [JOB, "--ranks", "3", "--fault", "mismatch", "--from-step", "2"]
    with subprocess.Popen(command, env=os.environ | {"LOCKSTEP_RINGS": tmp_path}) as job:
        try:
            eventually(lambda: state() == expected or job.poll() is not None)
            assert state() == expected
        finally:
            job.kill()
