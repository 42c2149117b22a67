#!/usr/bin/python3
"""Holds `lockstep whatif` against the truth, and prints the table of docs/whatif.md."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from places import PROGRAM, REAL_DATA, TORCH_PYTHON
from printing import Outcome, print_heading
from replay_trials import CHANGES, FAULTS, JOBS, Lockstep, record_throttled


def worst(work: str, goal: float, errors: list[float]) -> Outcome:
    largest = max(abs(error) for error in errors)
    return Outcome(work, f"Within {goal:.0%}", f"At worst **{largest:.1%}** of {len(errors)}", largest <= goal)


def simulated(lockstep: Lockstep) -> Iterable[Outcome]:
    unchanged, changed, mended = [], [], []
    for seed, layout in enumerate(JOBS, 1):
        job = f"{layout} --seed {seed}"
        base = lockstep.simulate(job)
        healthy = lockstep.whatif(base)
        unchanged.append(healthy["replay_error"])
        for knob, option in CHANGES.items():
            truth = lockstep.whatif(lockstep.simulate(f"{job} {option}"))["measured_step_s"]
            changed.append(lockstep.whatif(base, *knob.split())["predicted_step_s"] / truth - 1)
        for fault in FAULTS[:1] if "--serving" in job else FAULTS:
            answer = lockstep.whatif(lockstep.simulate(f"{job} --fault {fault}:1:30%"), "--without-stragglers")
            unchanged.append(answer["replay_error"])
            mended.append(answer["predicted_step_s"] / healthy["measured_step_s"] - 1)
    yield worst("Unchanged replay of simulated jobs", 0.02, unchanged)
    yield worst("A bandwidth doubled or halved, against the job simulated again", 0.03, changed)
    yield worst("`--without-stragglers`, against the job without its fault", 0.03, mended)


def real(lockstep: Lockstep) -> Iterable[Outcome]:
    runs = [*sorted(REAL_DATA.glob("fault-lab/gloo-0[1-6]")), REAL_DATA / "kineto/param-dlrm-8rank"]
    errors = [lockstep.whatif(run)["replay_error"] for run in runs]
    yield worst("Unchanged replay of `fault-lab` and `param-dlrm-8rank`", 0.05, errors)
    for job in ("AR", "ST"):
        published = json.loads((REAL_DATA / f"straggler/published/result-{job}.json").read_text())["blocking_slowdown"]
        slowdown = lockstep.whatif(REAL_DATA / "straggler" / job, "--balanced")["speedup"]
        work = f"Unchanged over `--balanced` replay of `{job}`"
        yield Outcome(
            work, f"Within 3% of {published:.3f}", f"**{slowdown:.3f}**", abs(slowdown / published - 1) <= 0.03
        )


def throttled(lockstep: Lockstep) -> Iterable[Outcome]:
    slow, fast = (record_throttled(TORCH_PYTHON, lockstep.folder / f"{rate}", rate) for rate in (20, 60))
    for work, source, target, factor in (("20 to 60", slow, fast, "3x"), ("60 to 20", fast, slow, "0.3333x")):
        predicted = lockstep.whatif(source, "--scale-out-bandwidth", factor)["predicted_step_s"]
        truth = lockstep.whatif(target)["measured_step_s"]
        measured = f"**{predicted / truth - 1:+.1%}**: {1e3 * predicted:.0f} ms against {1e3 * truth:.0f} ms"
        yield Outcome(
            f"The example job on a real link, from {work} Mbit/s",
            "Within 10%",
            measured,
            abs(predicted / truth - 1) <= 0.1,
        )


def speed(lockstep: Lockstep) -> Iterable[Outcome]:
    job = lockstep.simulate("--tp 4 --pp 4 --dp 32 --layers 4 --steps 5")
    sweep = "--sweep=scale-out-bandwidth=" + ",".join(f"{factor}x" for factor in range(2, 22))
    answer: dict[str, Any] = lockstep.whatif(job)
    seconds = lockstep.cpu_seconds(job, sweep) - lockstep.cpu_seconds(job)
    rate = 20 * answer["graph_nodes"] / seconds / 1e6
    work = f"Twenty predictions on 512 ranks, {answer['graph_nodes']:,} nodes"
    yield Outcome(work, "2 million nodes a second on one core", f"**{rate:.1f} million**", rate >= 2)


MEASUREMENTS: dict[str, Callable[[Lockstep], Iterable[Outcome]]] = {
    measurement.__name__: measurement for measurement in (simulated, real, throttled, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS))
    parser.add_argument("--program", type=Path, default=PROGRAM)
    arguments = parser.parse_args()
    needs = {"real": REAL_DATA, "throttled": TORCH_PYTHON}

    print_heading(*Outcome.COLUMNS)
    for name in arguments.only:
        if name in needs and not needs[name].exists():
            print(f"{name} is left out, for lack of {needs[name]}", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory(prefix="lockstep-replay-") as folder:
            for outcome in MEASUREMENTS[name](Lockstep(arguments.program, Path(folder))):
                outcome.show()


if __name__ == "__main__":
    main()
