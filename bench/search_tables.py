"""A job as a search sees it: a table with the result of every valid configuration."""

import csv
import itertools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Config = dict[str, Any]
Space = dict[str, list[Any]]

NEAR = 0.05
RECORDED_KEYS = ["tp", "dp", "pp", "ep", "micro_batch_size", "activation_checkpointing", "compile_mode"]
RECORDED_OBJECTIVES = {"avg_step_time_s": "lower", "gpu_step_score": "higher"}


@dataclass(frozen=True)
class Row:
    config: Config
    status: str = "success"
    score: float | None = None
    breakdown: dict[str, float] | None = None


@dataclass(frozen=True)
class Table:
    name: str
    space: Space
    constraints: list[str]  # with none, only the rows are valid
    rows: list[Row]
    better: str = "lower"
    noise: float = 0.02

    def good_rows(self) -> set[int]:
        """Those whose true score is within 5% of the best."""
        scores = {place: row.score for place, row in enumerate(self.rows) if row.score is not None}
        best = min(scores.values()) if self.better == "lower" else max(scores.values())
        return {place for place, score in scores.items() if abs(score - best) <= NEAR * abs(best)}

    def without_breakdowns(self) -> "Table":
        return replace(self, rows=[replace(row, breakdown=None) for row in self.rows])

    def renamed(self) -> "Table":
        names = {key: f"key{place}" for place, key in enumerate(self.space)}

        def rename(word: re.Match[str]) -> str:
            return names.get(word[0], word[0])

        return replace(
            self,
            space={names[key]: choices for key, choices in self.space.items()},
            constraints=[re.sub(r"\w+", rename, text) for text in self.constraints],
            rows=[replace(row, config={names[key]: value for key, value in row.config.items()}) for row in self.rows],
        )


def configs_of(space: Space) -> Iterator[Config]:
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*space.values()))


def recorded_config(trial: dict[str, str]) -> Config:
    trial = trial | {
        "micro_batch_size": trial["micro_batch_size"] or trial["micro_batch"],
        "ep": trial["ep"] or "1",
        "compile_mode": trial["compile_mode"] or "unset",
    }
    config: Config = {key: int(trial[key]) if trial[key].isdigit() else trial[key] for key in RECORDED_KEYS}
    return config | {"activation_checkpointing": trial["activation_checkpointing"] == "true"}


def recorded_table(name: str, trials: list[dict[str, str]], objective: str) -> Table:
    """A configuration has the median of its scores, and fails if it never had one."""
    repeats = defaultdict(list)
    for trial in trials:
        repeats[tuple(recorded_config(trial).items())].append(trial)
    rows = []
    for config, same in repeats.items():
        if scores := [float(trial[objective]) for trial in same if trial[objective]]:
            rows.append(Row(dict(config), score=statistics.median(scores)))
        else:
            rows.append(Row(dict(config), "out_of_memory" if same[0]["failure"] == "oom" else "crash"))
    space = {key: sorted({row.config[key] for row in rows}) for key in RECORDED_KEYS}
    return Table(name, space, [], rows, RECORDED_OBJECTIVES[objective], noise=0)


def recorded_tables(path: Path) -> list[Table]:
    """CCL-Search's trials, for each model, framework and objective.

    A failure has no score to tell its objective by, and would fail under any, so it is in each table of its job
    unless the configuration has run at some other time.
    """
    jobs = defaultdict(list)
    with path.open() as file:
        for trial in csv.DictReader(file):
            if trial["tp"]:
                jobs[f"{trial['model']}, {trial['framework']}"].append(trial)
    tables = []
    for job, trials in sorted(jobs.items()):
        have_run = [recorded_config(trial) for trial in trials if trial["status"] == "success"]
        failures = [trial for trial in trials if recorded_config(trial) not in have_run]
        for objective in RECORDED_OBJECTIVES:
            if scored := [trial for trial in trials if trial[objective]]:
                tables.append(recorded_table(f"{job}, {objective}", scored + failures, objective))
    return tables
