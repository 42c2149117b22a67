#!/usr/bin/python3
"""Compares the policies of `lockstep search` on tables of results, and prints the tables of docs/search-policies.md."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from places import BUILD
from printing import print_heading, print_row
from search_jobs import DEVELOPMENT, HELD_OUT, Job, ModelledJob
from search_tables import Row, Table, recorded_tables

LEAST_TRIALS = 15
COLUMNS = ["Grid", "Random", "Coordinate", "Default", "No breakdowns", "Keys renamed"]


@dataclass(frozen=True)
class Result:
    trials: float  # until the first good one, as a mean over the seeds
    failed: float  # as a share of all trials

    def __str__(self) -> str:
        return f"{self.trials:.1f} ({self.failed:.0%})"

    def meets_goal(self, random: "Result") -> bool:
        return self.trials <= random.trials / 3 and self.failed < 0.2


def search(
    table: Table, policy: str, seeds: Sequence[int], least_trials: int = LEAST_TRIALS, at_once: int = 1
) -> Result:
    good = table.good_rows()
    request = asdict(table) | {"policy": policy, "seeds": list(seeds), "least_trials": least_trials, "at_once": at_once}
    request["rows"] = [asdict(row) | {"good": place in good} for place, row in enumerate(table.rows)]
    paths = json.loads(subprocess.check_output([BUILD / "bench/search_table"], input=json.dumps(request), text=True))
    return Result(
        statistics.mean(next(n for n, place in enumerate(path, 1) if place in good) for path in paths),
        statistics.mean(table.rows[place].score is None for path in paths for place in path),
    )


def compare(table: Table, seeds: range, other_seeds: range, least_trials: int, at_once: int) -> dict[str, Result]:
    runs = [
        (table, "grid", seeds[:1]),  # it draws nothing
        (table, "random", seeds),
        (table, "coordinate", other_seeds),
        (table, "model", seeds),
        (table.without_breakdowns(), "model", other_seeds),
        (table.renamed(), "model", other_seeds),
    ]
    return {column: search(*run, least_trials, at_once) for column, run in zip(COLUMNS, runs, strict=True)}


def table_of(job: Job, kept: Path | None) -> Table:
    if isinstance(job, ModelledJob):
        return job.table()
    if kept is None:
        return job.table(BUILD)
    path = kept / (re.sub(r"\W+", "-", job.name) + ".json")
    if not path.exists():
        kept.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(job.table(BUILD))))
    fields = json.loads(path.read_text())
    return Table(**fields | {"rows": [Row(**row) for row in fields["rows"]]})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--other-seeds", type=int, help="fewer, for all but the default policy and random search")
    parser.add_argument("--at-once", type=int, default=1, help="trials that run at the same time")
    parser.add_argument("--development", action="store_true", help="the jobs and seeds that the policy was tuned on")
    parser.add_argument("--only", default="", help="the jobs with this in their names")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the traced jobs' tables here, and reuse them")
    parser.add_argument("--recorded", type=Path, metavar="CSV", help="CCL-Search's trials, in place of simulated jobs")
    options = parser.parse_args()

    jobs, first_seed = (DEVELOPMENT, 0) if options.development else (HELD_OUT, 1000)
    seeds = range(first_seed, first_seed + options.seeds)
    simulated = (table_of(job, options.keep) for job in jobs if options.only in job.name)
    print_heading("Job", "Valid", "Fail", "Good", *COLUMNS, "Default / random", "Goal")
    all_met = True
    for table in recorded_tables(options.recorded) if options.recorded else simulated:
        # Fifteen trials would use up most of a recorded table, whatever the policy.
        results = compare(
            table, seeds, seeds[: options.other_seeds], 1 if options.recorded else LEAST_TRIALS, options.at_once
        )
        default, random = results["Default"], results["Random"]
        sizes = len(table.rows), sum(row.score is None for row in table.rows), len(table.good_rows())
        met = default.meets_goal(random)
        all_met &= met
        print_row(
            table.name, *sizes, *results.values(), f"{default.trials / random.trials:.2f}", "met" if met else "missed"
        )
    return 0 if all_met or options.recorded else 1


if __name__ == "__main__":
    sys.exit(main())
