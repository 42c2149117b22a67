#!/usr/bin/env python3
"""How soon `lockstep watch` names the faults of real MPI and Gloo jobs, and whether it leaves healthy ones alone.

mpirun listens on every interface, so run this in a network namespace where that matters.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from printing import print_heading, print_row
from watched_jobs import gloo_job, mpi_job, watch

HANG_AFTER_SECONDS = 2
CULPRIT = 2
WORK_MS = 40
SLOWDOWN = 0.5
FOR_EVER = ["--steps", 10**9]


@dataclass
class Case:
    name: str
    job: Callable[..., list[object]]
    options: list[object]
    cause: str

    @property
    def kind(self) -> str:
        return "slow_rank" if self.cause == "compute" else "hang"


MPI = ["--work-ms", WORK_MS, "--pattern", "mixed"]
GLOO = ["--step-ms", WORK_MS]
CASES = [
    Case("MPI, sleeps", mpi_job, [*MPI, "--fault", "sleep"], "not_entered"),
    Case("MPI, skips a call", mpi_job, [*MPI, "--fault", "skip"], "mismatch"),
    Case("MPI, makes another", mpi_job, [*MPI, "--fault", "mismatch"], "mismatch"),
    Case("MPI, SIGSTOP", mpi_job, [*MPI, "--fault", "stop"], "silent"),
    Case("MPI, slow", mpi_job, [*MPI, "--fault", "slow", "--slowdown", SLOWDOWN], "compute"),
    Case("Gloo, sleeps", gloo_job, [*GLOO, "--fault", "sleep"], "not_entered"),
    Case("Gloo, skips a call", gloo_job, [*GLOO, "--fault", "skip"], "mismatch"),
    Case("Gloo, makes another", gloo_job, [*GLOO, "--fault", "other"], "mismatch"),
    Case("Gloo, SIGSTOP", gloo_job, [*GLOO, "--fault", "stop"], "silent"),
    Case("Gloo, slow", gloo_job, [*GLOO, "--fault", "slow", "--slowdown", SLOWDOWN], "compute"),
]


def delay_of(case: Case, folder: Path) -> float | None:
    """Seconds from the fault to its alert; None unless that is right, and the only one."""
    command = case.job(*FOR_EVER, *case.options, "--rank", CULPRIT, "--from-step", 30)
    with watch(folder, command, HANG_AFTER_SECONDS) as job:
        job.await_alert(case.kind, seconds=60)
        time.sleep(1)
    began = re.search(r"^fault .* at ([\d.]+)$", job.output, re.MULTILINE)
    if not began or [(alert["cause"], alert["ranks"]) for alert in job.alerts] != [(case.cause, [CULPRIT])]:
        return None
    return datetime.fromisoformat(job.alerts[0]["raised_at"]).timestamp() - float(began[1])


def time_faults(repeats: int) -> bool:
    print_heading("A rank that", "Cause", "Named alone", "Median", "Latest")
    all_held = True
    for case in CASES:
        delays = []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as folder:
                if (delay := delay_of(case, Path(folder))) is not None:
                    delays.append(delay)
        if case.kind == "hang":
            figures, unit, goal = [delay - HANG_AFTER_SECONDS for delay in delays], "{:.2f} s", 2
        else:  # no step is shorter than the slow rank's work, so these are upper bounds
            figures, unit, goal = [delay * 1000 / WORK_MS / (1 + SLOWDOWN) for delay in delays], "{:.0f} steps", 20
        cells = [unit.format(statistics.median(figures)), unit.format(max(figures))] if figures else ["", ""]
        print_row(case.name, f"`{case.cause}`", f"{len(delays)}/{repeats}", *cells)
        all_held &= len(delays) == repeats and max(figures) <= goal
    return all_held


def watch_healthy_jobs(minutes: float) -> bool:
    """All at once, so that they also disturb each other."""
    commands = {
        "MPI, 4 ranks, mixed calls": mpi_job(*FOR_EVER, *MPI),
        "MPI, 4 ranks in a grid, with checkpoints": mpi_job(
            *FOR_EVER, "--pattern", "grid", "--stagger", 1, "--checkpoint-every", 2000, "--checkpoint", 5
        ),
        "MPI, 3 ranks that spin, a call every millisecond": mpi_job(*FOR_EVER, "--work-ms", 1, "--spin", ranks=3),
        "Gloo, 4 ranks, DDP": gloo_job(*FOR_EVER, *GLOO),
    }
    print_heading(f"Healthy for {minutes:g} minutes", "Still running", "Alerts")
    with ExitStack() as stack:
        jobs = {}
        for name, command in commands.items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            jobs[name] = stack.enter_context(watch(folder, command, HANG_AFTER_SECONDS))
        with suppress(subprocess.TimeoutExpired):
            next(iter(jobs.values())).wait(60 * minutes)
        outcomes = {name: (job.process.poll() is None, len(job.alerts)) for name, job in jobs.items()}
    for name, (is_running, alerts) in outcomes.items():
        print_row(name, "yes" if is_running else "no", alerts)
    return all(outcome == (True, 0) for outcome in outcomes.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="of each fault")
    parser.add_argument("--healthy", type=float, metavar="MINUTES", help="watch healthy jobs instead")
    options = parser.parse_args()
    held = watch_healthy_jobs(options.healthy) if options.healthy else time_faults(options.repeats)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
