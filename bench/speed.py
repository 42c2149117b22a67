#!/usr/bin/python3
"""Measures speed and scale, and prints the table of docs/performance.md.

Every time is a ratio of two that were taken in this run, so it says more about Lockstep than about the machine.
"""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from places import PROGRAM, PROJECT, REAL_DATA
from printing import Outcome, print_heading, processor
from speed_rows import MEASUREMENTS, MEGA, Setup
from timing import CommandError

REAL_TRACE = REAL_DATA / "kineto/hta-nccl-metadata/nccl_data.json.gz"
EXAMPLES = PROJECT / "examples/traces/healthy"
EXAMPLE_TRACE = EXAMPLES / "rank0.pt.trace.json.gz"


def shrunk(setup: Setup) -> Setup:
    return replace(
        setup,
        real_data=EXAMPLES,
        repeats=1,
        clone_ranks=4,
        long_trace_bytes=40 * MEGA,
        uneven_bytes=30 * MEGA,
        ranks=(16, 32),
        processes=(2,),
        runs=(2, 8),
        least_file_bytes=MEGA // 10,
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    parser.add_argument("--quick", action="store_true", help="tiny inputs, which only show that everything runs")
    parser.add_argument("--trace", type=Path, default=REAL_TRACE if REAL_TRACE.exists() else EXAMPLE_TRACE)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if not (arguments.program.exists() and all(map(shutil.which, ("igzip", "mpirun", "/usr/bin/time")))):
        sys.exit("This needs build/lockstep, igzip, mpirun and GNU time. Run `scripts/setup test` and scripts/build.")
    setup = Setup(arguments.program, arguments.trace, REAL_DATA)
    if not REAL_DATA.exists():
        setup = replace(setup, real_data=EXAMPLES, least_file_bytes=MEGA // 10)
    if arguments.quick:
        setup = shrunk(setup)

    print(f"On {processor()}:\n")
    print_heading(*Outcome.COLUMNS)
    failed = False
    started = time.monotonic()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(prefix="lockstep-speed-") as folder:
            try:
                for outcome in MEASUREMENTS[name](setup, Path(folder)):
                    outcome.show()
            except (CommandError, OSError) as error:
                print(f"{name} could not be measured: {error}", file=sys.stderr)
                failed = True
    print(f"That took {time.monotonic() - started:.0f} s.", file=sys.stderr)
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
