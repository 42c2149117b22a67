#!/usr/bin/env python3
"""What one collector costs under a simulated job of thousands of ranks, and whether it still finds a hang.

build/bench/collector_load plays the agents over real gRPC on loopback, without TLS. Each rank makes 100 collectives
a second until one of them stops. The load runs on this machine too, so it competes for the cores.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from places import BUILD, PROGRAM
from printing import print_heading, print_row

LOAD = BUILD / "bench/collector_load"
CALLS_A_SECOND = 100
# A collector keeps up if it takes every call, and leaves no agent this long without a receipt: a second
# more than the longest heartbeat.
LONGEST_GAP_SECONDS = 1.4
SECONDS_TO_NAME = 5
COLUMNS = [
    "Ranks",
    "CPU a call (µs)",
    "Cores",
    "Peak memory early (MiB)",
    "Peak memory late (MiB)",
    "Longest gap (s)",
    "Kept up",
    "Hang named after (s)",
    "Other alerts",
]


@dataclass
class Reading:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def read_process(pid: int) -> Reading:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    peak_kib = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return Reading(time.monotonic(), cpu_seconds, peak_kib / 2**10)


def time_alerts(alerts: Path, load: subprocess.Popen[str]) -> list[float]:
    """When each line of the file was first seen, from now until the load ends."""
    times: list[float] = []
    while load.poll() is None:
        times += [time.time()] * (alerts.read_text().count("\n") - len(times))
        time.sleep(0.02)
    return times


def trial(ranks: int, seconds: int, hang_after: int, folder: Path) -> tuple[list[str], bool]:
    """A row of the table, and whether all went as it should."""
    culprit = ranks * 2 // 3
    options = ["--out", str(folder), "--listen", "127.0.0.1:0", "--metrics", "", "--hang-after", str(hang_after)]
    with subprocess.Popen([PROGRAM, "collect", *options], stdout=subprocess.PIPE, text=True) as collector:
        try:
            assert collector.stdout
            address = collector.stdout.readline().split()[-1]
            numbers = map(str, [ranks, culprit, seconds, seconds + hang_after + SECONDS_TO_NAME])
            with subprocess.Popen([str(LOAD), address, *numbers], stdout=subprocess.PIPE, text=True) as load:
                time.sleep(seconds / 3)
                early = read_process(collector.pid)
                time.sleep(seconds * 2 / 3)
                late = read_process(collector.pid)
                seen_at = time_alerts(folder / "alerts.jsonl", load)
                played = json.loads(load.communicate()[0])
        finally:
            collector.terminate()

    alerts = [json.loads(line) for line in (folder / "alerts.jsonl").read_text().splitlines()[: len(seen_at)]]
    delays = [
        seen - played["stopped_at"]
        for alert, seen in zip(alerts, seen_at, strict=True)
        if (alert["kind"], alert["ranks"]) == ("hang", [culprit])
    ]
    gap = played["longest_gap_seconds"]
    kept_up = played["calls_taken"] == played["calls_made"] and not played["failures"] and gap < LONGEST_GAP_SECONDS
    cores = (late.cpu_seconds - early.cpu_seconds) / (late.seconds - early.seconds)
    row = [
        f"{ranks:,}",
        f"{cores / (ranks * CALLS_A_SECOND) * 1e6:.2f}",
        f"{cores:.2f}",
        f"{early.peak_mib:.0f}",
        f"{late.peak_mib:.0f}",
        f"{gap:.2f}",
        "yes" if kept_up else "no",
        f"{delays[0]:.2f}" if delays else "never",
        str(len(alerts) - bool(delays)),
    ]
    return row, kept_up and len(delays) == len(alerts) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1024, 2048, 4096, 8192], help="multiples of 8")
    parser.add_argument("--seconds", type=int, default=45, help="until a rank stops; early is after a third of them")
    parser.add_argument("--hang-after", type=int, default=3, metavar="SECONDS")
    parser.add_argument("--scratch", type=Path, help="for the stored calls: 6.4 kB a rank and second")
    options = parser.parse_args()
    if not LOAD.exists():
        parser.error(f"there is no {LOAD}. Run scripts/build.")
    if any(ranks < 16 or ranks % 8 for ranks in options.ranks):
        parser.error("--ranks takes multiples of 8, from 16")

    print_heading(*COLUMNS)
    all_held = True
    for ranks in options.ranks:
        with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
            row, held = trial(ranks, options.seconds, options.hang_after, Path(folder))
        print_row(*row)
        all_held &= held
    return 0 if all_held else 1


if __name__ == "__main__":
    sys.exit(main())
