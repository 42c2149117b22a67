#!/usr/bin/env python3
"""Scores the diagnosis on random simulated jobs. docs/simulator.md says how they are drawn and scored."""

import argparse
import os
import signal
import sys
from pathlib import Path

import diagnosis_report as report
from diagnosis_scenarios import FAULT_KINDS, HEALTHY, draw_scenario, draw_scenarios
from diagnosis_trials import Runner, Trial
from places import PROGRAM

SWEEP_SIZES = (0.2, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01)
SWEEP_RANKS = (8, 8, 16, 16, 32)
SWEEP_NEEDED = 4


def sweep(runner: Runner, kind: str, seed: int, max_ranks: int) -> dict[float, list[Trial]]:
    """Shrinks the fault in the same few jobs, until too few of them are diagnosed."""
    scenarios = [
        draw_scenario(f"sweep-{kind}-{index}", kind, min(ranks, max_ranks), seed)
        for index, ranks in enumerate(SWEEP_RANKS)
    ]
    by_size = {}
    for size in SWEEP_SIZES:
        by_size[size] = runner.run_all([scenario.with_size(size) for scenario in scenarios])
        if sum(trial.score.right for trial in by_size[size]) < SWEEP_NEEDED:
            break
    return by_size


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--jobs", type=int, default=300, help="how many to draw; every third is healthy (default: 300)")
    add("--seed", type=int, default=1)
    add("--max-ranks", type=int, default=1024, choices=[2**power for power in range(2, 11)], metavar="N")
    add("--only", choices=[*FAULT_KINDS, HEALTHY], action="append", help="run only the drawn jobs of this kind")
    add("--no-sweep", action="store_true", help="skip the search for the smallest fault found")
    add("--keep", type=Path, metavar="DIR", help="keep the traces and truth.jsonl in this new folder")
    add("--list", action="store_true", help="print each job's arguments for `simulate`, and run nothing")
    add("--parallel", type=int, default=min(len(os.sched_getaffinity(0)), 8), metavar="N", help="jobs at a time")
    add("--program", type=Path, default=PROGRAM)
    add("process_arguments", nargs="*", metavar="ARGUMENT", help="after --, further arguments for `process`")
    arguments = parser.parse_args()
    if min(arguments.jobs, arguments.parallel) < 1:
        parser.error("--jobs and --parallel must be at least 1")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists; give --keep a new folder")
    if not (arguments.list or arguments.program.is_file()):
        parser.error(f"{arguments.program} is missing; run scripts/build")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    kinds = arguments.only or [*FAULT_KINDS, HEALTHY]
    drawn = draw_scenarios(arguments.jobs, arguments.seed, arguments.max_ranks)
    scenarios = [scenario for scenario in drawn if scenario.kind in kinds]
    if not scenarios:
        sys.exit("No job of that kind was drawn; raise --jobs.")
    if arguments.list:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it quietly
        for scenario in scenarios:
            print(scenario.name, *scenario.arguments())
        return

    program = arguments.program.resolve()
    trials = Runner(program, arguments.parallel, arguments.keep, arguments.process_arguments).run_all(scenarios)
    ranks = [scenario.layout.ranks for scenario in scenarios]
    print(f"# {len(trials)} simulated jobs of {min(ranks)} to {max(ranks)} ranks, seed {arguments.seed}\n")
    print(f"{report.figures(trials)}\n\n## Misses\n\n{report.misses(trials)}", flush=True)

    swept = [] if arguments.no_sweep else [kind for kind in kinds if kind != HEALTHY]
    if swept:
        runner = Runner(program, arguments.parallel, process_arguments=arguments.process_arguments)
        sweeps = {kind: sweep(runner, kind, arguments.seed, arguments.max_ranks) for kind in swept}
        print(f"\n## The smallest fault with exact ranks and cause in {SWEEP_NEEDED} of {len(SWEEP_RANKS)} jobs\n")
        print(report.smallest_found(sweeps, SWEEP_NEEDED))


if __name__ == "__main__":
    main()
