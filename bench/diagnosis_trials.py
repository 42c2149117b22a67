"""Runs `lockstep simulate` and `lockstep process` on scenarios."""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from diagnosis_scenarios import Scenario
from diagnosis_scoring import Json, Score, score

# In memory, syncing a file costs nothing.
SHARED_MEMORY = Path("/dev/shm")
SCRATCH_BYTES = 2 << 30
SOME_INPUT_DAMAGED = 3


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    truth: Json
    run: Json

    @cached_property
    def score(self) -> Score:
        return score(self.truth, self.run)


@dataclass(frozen=True)
class Runner:
    program: Path
    parallel: int = 1
    keep: Path | None = None
    process_arguments: Sequence[str] = ()

    def run_all(self, scenarios: Sequence[Scenario]) -> list[Trial]:
        trials = []
        with ThreadPoolExecutor(self.parallel) as pool:
            for trial in pool.map(self.run, scenarios):
                trials.append(trial)
                if self.keep:
                    with (self.keep / "truth.jsonl").open("a") as truth:
                        print(json.dumps(trial.truth), file=truth)
                if len(trials) % 25 == 0:
                    print(f"{len(trials)} of {len(scenarios)} jobs", file=sys.stderr)
        return trials

    def run(self, scenario: Scenario) -> Trial:
        with tempfile.TemporaryDirectory(prefix="lockstep-bench-", dir=scratch_parent()) as scratch:
            traces = (self.keep or Path(scratch)) / scenario.name
            truth = self.simulate(scenario, traces, Path(scratch, "truth.jsonl"))
            return Trial(scenario, truth, self.process(traces, Path(scratch, "out")))

    def simulate(self, scenario: Scenario, traces: Path, truth: Path) -> Json:
        command = [str(self.program), "simulate", *scenario.arguments(), f"--out={traces}", f"--truth={truth}"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            sys.exit(f"{shlex.join(command)} failed:\n{result.stderr}")
        line: Json = json.loads(truth.read_text().splitlines()[-1])
        return line

    def process(self, traces: Path, out: Path) -> Json:
        """The run's entry in the report. A crash is a miss like any other, and does not end the benchmark."""
        command = [str(self.program), "process", str(traces), f"--out={out}", *self.process_arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 2:
            sys.exit(f"{shlex.join(command)} was refused:\n{result.stderr}")
        if result.returncode not in (0, SOME_INPUT_DAMAGED):
            return failed(f"exit status {result.returncode}: {result.stderr.strip()[-200:]}")
        runs: list[Json] = json.loads((out / "report.json").read_text())["runs"]
        return runs[0] if len(runs) == 1 else failed(f"taken for {len(runs)} runs")


def failed(reason: str) -> Json:
    return {"status": "failed", "verdict": f"failed ({reason})", "findings": []}


def scratch_parent() -> Path | None:
    roomy = SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free > SCRATCH_BYTES
    return SHARED_MEMORY if roomy else None
