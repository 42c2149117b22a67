"""Runs commands, and says what they cost."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Word = str | int | Path

MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    # Everything is on one node. Looking for a fabric would be timed as part of the job.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}


class CommandError(Exception):
    pass


@dataclass
class Usage:
    cpu_seconds: float  # user and system
    wall_seconds: float
    peak_bytes: int  # of the largest process
    stats: dict[str, Any] = field(default_factory=dict)  # what `process --stats` wrote


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Sequence[Word], good_statuses: Sequence[int] = (0,)) -> Usage:
    # GNU time starts the command from a small process. A child of ours would inherit our peak memory.
    with tempfile.NamedTemporaryFile("r") as report:
        cpu, wall = children_cpu_seconds(), time.perf_counter()
        result = subprocess.run(
            ["/usr/bin/time", "--quiet", "--output", report.name, "--format", "%M", *map(str, command)],
            env=os.environ | MPI_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        if result.returncode not in good_statuses:
            raise CommandError(f"{command[0]} ended with {result.returncode}: {result.stderr.decode()[-2000:]}")
        return Usage(children_cpu_seconds() - cpu, time.perf_counter() - wall, int(report.read()) * 1024)


def process(program: Path, traces: Path, out: Path, *options: Word, prefix: Sequence[Word] = ()) -> Usage:
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch, "stats.json")
        usage = measure([*prefix, program, "process", traces, "--out", out, "--stats", stats, *options])
        usage.stats = json.loads(stats.read_text())
    return usage


def mpirun(processes: int) -> list[Word]:
    return ["mpirun", "-n", processes]


def with_open_files(limit: int) -> list[Word]:
    return ["sh", "-c", f'ulimit -n {limit} && exec "$@"', "sh"]
