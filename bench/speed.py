#!/usr/bin/env python3
"""Times the whole job on a many-rank clone of one trace, beside `igzip -dc` on the same files.

Both are CPU times, taken in turns within one run, so their ratio says more about Lockstep than about the machine.
"""

import argparse
import gzip
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
REAL_TRACE = PROJECT.parent / "shared/data/kineto/hta-nccl-metadata/nccl_data.json.gz"
EXAMPLE_TRACE = PROJECT / "examples/traces/healthy/rank0.pt.trace.json.gz"


@dataclass
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def widen(text: bytes, ranks: int) -> bytes:
    """Makes the job and each of its groups `ranks` wide, so that every collective is matched on every clone."""
    members = str(list(range(ranks))).encode()
    # PyTorch shortens a long list in an event's arguments.
    shortened = members if ranks <= 30 else f"{str(list(range(29)))[:-1]}, ..., {ranks - 1}]".encode()
    text = re.sub(rb'("(?:world_size|pg_size|Group size)": ?)\d+', rb"\g<1>%d" % ranks, text)
    text = re.sub(rb'("ranks": ?)\[[^\]]*\]', rb"\g<1>" + members, text)
    return re.sub(rb'("Process Group Ranks": ?")[^"]*', rb"\g<1>" + shortened, text)


def clone(trace: Path, ranks: int, folder: Path) -> int:
    """Writes one gzipped copy for each rank, and returns the bytes of JSON."""
    text = widen(gzip.decompress(trace.read_bytes()), ranks)

    def write(rank: int) -> int:
        own = re.sub(rb'("rank": ?)\d+', rb"\g<1>%d" % rank, text, count=1)
        (folder / f"rank{rank}.json.gz").write_bytes(gzip.compress(own, compresslevel=6))
        return len(own)

    folder.mkdir()
    with ThreadPoolExecutor() as pool:
        return sum(pool.map(write, range(ranks)))


def measure(command: Sequence[str | Path]) -> Usage:
    # GNU time starts the command from a small process. A child of ours would inherit our peak memory.
    with tempfile.NamedTemporaryFile("r") as report:
        before = os.times()
        result = subprocess.run(
            ["/usr/bin/time", "--output", report.name, "--format", "%M", *command],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        after = os.times()
        if result.returncode != 0:
            sys.exit(f"{command[0]} failed:\n{result.stderr.decode()}")
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return Usage(cpu, after.elapsed - before.elapsed, int(report.read()) * 1024)


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trace", type=Path, default=REAL_TRACE if REAL_TRACE.exists() else EXAMPLE_TRACE)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--program", type=Path, default=PROJECT / "build/lockstep")
    arguments = parser.parse_args()
    if not (arguments.program.exists() and shutil.which("igzip") and shutil.which("/usr/bin/time")):
        sys.exit("This needs build/lockstep, igzip and GNU time. Run `scripts/setup test` and scripts/build.")

    with tempfile.TemporaryDirectory() as scratch:
        traces, out = Path(scratch, "clone"), Path(scratch, "out")
        json_bytes = clone(arguments.trace, arguments.ranks, traces)
        unzipping, processing = [], []
        for _ in range(arguments.repeats):
            shutil.rmtree(out, ignore_errors=True)
            unzipping.append(measure(["igzip", "-dc", *sorted(traces.iterdir())]))
            processing.append(measure([arguments.program, "process", traces, "--out", out]))
        gzip_bytes, shard_bytes = bytes_in(traces), bytes_in(out / "cache/shards")

    def row(name: str, usages: list[Usage]) -> str:
        cpu = statistics.median(usage.cpu_seconds for usage in usages)
        wall = statistics.median(usage.wall_seconds for usage in usages)
        return f"| {name} | {cpu:.2f} | {wall:.2f} | {max(usage.peak_bytes for usage in usages) / 1e6:.0f} |"

    # The clock ticks every 10 ms.
    ratios = [
        ours.cpu_seconds / max(theirs.cpu_seconds, 0.01) for ours, theirs in zip(processing, unzipping, strict=True)
    ]
    print(f"{arguments.ranks} clones of {arguments.trace.name} on {processor()}; medians of {arguments.repeats}")
    print(
        f"{json_bytes / 1e6:.0f} MB of JSON, {gzip_bytes / 1e6:.1f} MB gzipped, {shard_bytes / 1e6:.1f} MB of shards\n"
    )
    print("| Command | CPU (s) | Wall (s) | Peak memory (MB) |\n|---|---|---|---|")
    print(row("`igzip -dc`", unzipping))
    print(row("`lockstep process`, shards written", processing))
    print(f"\nCPU against igzip: {statistics.median(ratios):.1f} times (from {min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
