#!/usr/bin/python3
"""Measures what the native probes cost, and prints the table of docs/probes.md. It needs two idle cores."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from places import BUILD
from printing import print_heading, print_row, processor, yes_or_no
from timing import MPI_ENVIRONMENT, CommandError, Word

PROBE = "lib/lockstep/liblockstep_mpi.so"
GOAL_NS = 200
GOAL_PERCENT = 1
KINDS = {
    "mpi_collective": "MPI, a blocking collective",
    "mpi_request": "MPI, a non-blocking send or receive with its wait",
    "nccl_2": "NCCL, a collective on 2 channels",
    "nccl_16": "NCCL, a collective on 16 channels",
}


def mpirun(*command: Word, **variables: str) -> str:
    words = ["mpirun", "-n", "2", *map(str, command)]
    environment = os.environ | MPI_ENVIRONMENT | variables
    result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise CommandError(f"{' '.join(words)} failed: {result.stderr}")
    return result.stdout


def record_costs(build: Path, batches: int) -> dict[str, list[float]]:
    costs = defaultdict(list)
    for line in mpirun(build / "tests/probes/probe_cost", batches, LD_PRELOAD=str(build / PROBE)).splitlines():
        kind, nanoseconds = line.split()
        costs[kind].append(float(nanoseconds))
    return costs


def job_seconds(build: Path, steps: int, probed: bool) -> float:
    job: list[Word] = [build / "examples/mpi_job", "--steps", steps, "--work-ms", 1, "--spin"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as rings:
        output = mpirun(*job, LD_PRELOAD=str(build / PROBE) if probed else "", LOCKSTEP_RINGS=rings)
        if probed and not any(Path(rings).iterdir()):
            raise CommandError("the probe recorded nothing")
    return float(re.findall(r"steps in (\S+) s", output)[0])


def job_overheads(build: Path, pairs: int, steps: int) -> list[float]:
    """In percent. The two runs of a pair take turns to go first."""
    overheads = []
    for pair in range(pairs):
        seconds = {probed: job_seconds(build, steps, probed) for probed in (pair % 2 == 0, pair % 2 == 1)}
        overheads.append(100 * (seconds[True] / seconds[False] - 1))
    return overheads


def show(work: str, values: list[float], goal: float, unit: str, digits: int) -> bool:
    low, median, high = statistics.quantiles(values, method="inclusive")
    quartiles = f"{low:.{digits}f} to {high:.{digits}f}"
    print_row(work, f"Under {goal}{unit}", f"{median:.{digits}f}{unit}", quartiles, yes_or_no(median < goal))
    return median < goal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny runs, which only show that everything works")
    parser.add_argument("--build", type=Path, default=BUILD)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    batches, pairs, steps = (2, 2, 20) if arguments.quick else (200, 20, 1000)

    print(f"On {processor()}:\n")
    print_heading("Cost", "Goal", "Median", "Quartiles", "Holds")
    try:
        costs = record_costs(build, batches)
        held = [show(work, costs[kind], GOAL_NS, " ns", 0) for kind, work in KINDS.items()]
        overheads = job_overheads(build, pairs, steps)
        held.append(show("An MPI job with an all-reduce every millisecond", overheads, GOAL_PERCENT, "%", 2))
    except CommandError as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
