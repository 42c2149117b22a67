#!/usr/bin/env python3
"""Measures `lockstep tune` on a real MPI job, over shared memory and over a throttled link. See docs/tuning.md.

It runs in a network namespace of its own, whose loopback is the link. Exits with 1 if a goal is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from places import BUILD, PROGRAM
from printing import print_heading, print_row

FROM_BEST_GOAL = 5  # percent
BEHIND_DEFAULT_GOAL = 2
PATIENCE_SECONDS = 20
SEGMENTS = (0, 1 << 10, 1 << 12, 1 << 14, 1 << 16)
TRANSFER, STEP = range(2)

Blocks = dict[str, list[list[float]]]  # by way, and then by turn


@dataclass(frozen=True)
class Case:
    rate: str  # empty for shared memory
    collective: str
    size: int

    def ways(self, ranks: int) -> list[str]:
        """Every algorithm that Open MPI has for the group, whatever the tuner thinks of it."""
        if self.collective == "allreduce":
            methods = [(number, 0, 4) for number in (1, 2, 3, 4, 6)] + [(5, size, 4) for size in SEGMENTS[1:]]
        elif self.collective == "bcast":
            methods = [(number, 0, 4) for number in (1, 8, 9)] + [(2, size, 2) for size in SEGMENTS]
            methods += [(number, size, 4) for number in range(3, 8) for size in SEGMENTS]
        else:
            methods = [(number, 0, 4) for number in range(1, 7 if ranks == 2 else 6)]
        return [f"{number},{size},{fan_out}" for number, size, fan_out in methods if size < self.size]


CASES = [
    Case("", "allreduce", 256 << 10),
    Case("", "bcast", 256 << 10),
    Case("", "allgather", 256 << 10),
    Case("1gbit", "allreduce", 32 << 10),
]


def throttle(rate: str) -> None:
    subprocess.run(f"tc qdisc replace dev lo root tbf rate {rate} burst 16k latency 200ms".split(), check=True)


class Job:
    def __init__(self, process: "subprocess.Popen[str]", out: Path) -> None:
        self.process, self.out = process, out

    def ask(self, *words: object) -> Blocks:
        assert self.process.stdin
        assert self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        answer: Blocks = json.loads(self.process.stdout.readline())
        return answer

    def compare(self, ways: list[str], seconds: float) -> Blocks:
        start = time.monotonic()
        self.ask("compare", 2, *ways)
        return self.ask("compare", max(3, round(2 * seconds / (time.monotonic() - start))), *ways)

    def record(self) -> dict[str, str]:
        lines = [line for path in self.out.glob("classes/*.class") for line in path.read_text().splitlines()]
        return {"settled": "0", "searches": "0"} | dict(line.split(" ", 1) for line in lines)

    def run_until(self, name: str, least: int) -> float:
        """Returns the seconds until a field of the tuner's record got there, or infinity."""
        start = time.monotonic()
        while int(self.record()[name]) < least:
            if time.monotonic() - start > PATIENCE_SECONDS:
                return float("inf")
            self.ask("steps", 20)
        return time.monotonic() - start

    def run_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.ask("steps", 20)


@contextmanager
def tuned_job(case: Case, ranks: int) -> Iterator[Job]:
    throttle(case.rate or "10gbit")
    words = f"mpirun --allow-run-as-root --oversubscribe -n {ranks} --mca pml ob1 --mca btl_tcp_if_include lo".split()
    words += ["--mca", "btl", "self,tcp" if case.rate else "self,vader"]
    words += [str(BUILD / "tests/probes/tuning_job"), case.collective, str(case.size)]
    with (
        tempfile.TemporaryDirectory() as out,
        subprocess.Popen(
            [str(PROGRAM), "tune", "--out", out, "--", *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process,
    ):
        yield Job(process, Path(out))


def percent_over(blocks: Blocks, way: str, other: str, column: int) -> float:
    ratios = [one[column] / two[column] for one, two in zip(blocks[way], blocks[other], strict=True)]
    return 100 * (statistics.median(ratios) - 1)


def fastest(blocks: Blocks) -> list[str]:
    return sorted(blocks, key=lambda way: statistics.median(block[TRANSFER] for block in blocks[way]))


@dataclass
class Trial:
    choice: str
    calls: int
    from_best: float
    transfer: float
    step: float


def try_case(case: Case, ranks: int, seconds: float) -> Trial:
    with tuned_job(case, ranks) as job:
        finalists = fastest(job.compare(["default", *case.ways(ranks)], 2 * seconds))[:4]
        best = fastest(job.compare(finalists, seconds))[0]
        job.run_until("settled", 1)
        record = job.record()
        # Afresh, since the winner of a search has been lucky in it.
        blocks = job.compare(sorted({"tuned", "default", best}), 2 * seconds)
    return Trial(
        record.get("choice.algorithm", "default") if record["settled"] == "1" else "unsettled",
        int(record["calls_spent"]),
        percent_over(blocks, "tuned", best, TRANSFER),
        percent_over(blocks, "tuned", "default", TRANSFER),
        percent_over(blocks, "tuned", "default", STEP),
    )


def try_change(ranks: int, seconds: float) -> tuple[int, float, float]:
    """Searches begun while the link was steady, and seconds until a change is noticed and until it has settled."""
    with tuned_job(Case("1gbit", "allreduce", 16 << 10), ranks) as job:
        job.run_until("settled", 1)
        job.run_for(2 * seconds)
        job.run_until("settled", 1)
        searches = int(job.record()["searches"])
        throttle("300mbit")
        noticed = job.run_until("searches", searches + 1)
        return searches - 1, noticed, noticed + job.run_until("settled", 1)


def spread(values: Sequence[float], form: str = "+.1f") -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def measure(ranks: int, repeats: int, seconds: float) -> bool:
    holds = True
    percents = ["Transfer over the best, %", "Over the default, %", "Step over it, %"]
    print_heading("Link", "Call", "Choices", "Calls spent", *percents)
    for case in CASES:
        trials = [try_case(case, ranks, seconds) for _ in range(repeats)]
        from_best, steps = [trial.from_best for trial in trials], [trial.step for trial in trials]
        choices = sorted({trial.choice for trial in trials})
        cells = [case.rate or "shared memory", f"{case.collective}, {case.size >> 10} KiB", ", ".join(choices)]
        cells += [spread([trial.calls for trial in trials], ".0f"), spread(from_best)]
        print_row(*cells, spread([trial.transfer for trial in trials]), spread(steps))
        holds &= max(from_best) <= FROM_BEST_GOAL and max(steps) <= BEHIND_DEFAULT_GOAL and "unsettled" not in choices

    needless, noticed, settled = zip(*(try_change(ranks, seconds) for _ in range(repeats)), strict=True)
    print()
    print_heading("Change", "Needless searches before it", "Noticed after, s", "Settled again after, s")
    print_row("1gbit to 300mbit", sum(needless), spread(noticed, ".1f"), spread(settled, ".1f"))
    return holds and bool(max(settled) < float("inf"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="the unit of each comparison's length")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv, "--inside"])
    os.environ["PATH"] += ":/usr/sbin"
    # A packet has to fit in the shaper's bucket.
    subprocess.run(["ip", "link", "set", "lo", "up", "mtu", "9000"], check=True)
    return 0 if measure(options.ranks, options.repeats, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
