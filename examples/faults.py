"""Makes the example job slow or hung on purpose, and writes down what was done. A real job needs none of this.

Faults change what the job does, never what the profiler or the Flight Recorder wrote.
"""

import argparse
import json
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as dist

import flight_recorder
from layout import Layout

PAUSE_EVERY_STEPS = 4
# Late enough for the dumps to show what the ranks normally call.
DEFAULT_DUMP_STEP = 5
SLOW_FAULTS = {"compute": "slow_compute", "data": "slow_data", "pauses": "pauses"}
HANG_FAULTS = {
    "not_entered": "not_entered",
    "wrong_op": "mismatch",
    "wrong_size": "mismatch",
    "deadlock": "deadlock",
    "crash": "crash",
    "freeze": "crash",
}


def add_fault_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("faults")
    fault = group.add_mutually_exclusive_group()
    fault.add_argument("--slow-rank", type=int, nargs="+", default=[], help="the ranks to slow down")
    fault.add_argument("--heavy-stage", type=int, help="the pipeline stage that gets more layers")
    fault.add_argument("--heavy-replica", type=int, help="the replica that gets larger batches")
    fault.add_argument("--hang", choices=HANG_FAULTS, help="how the job hangs; it then dumps and ends")
    group.add_argument("--slowdown", type=float, default=0.5, help="by what share of a step's layers")
    group.add_argument("--slow-in", choices=SLOW_FAULTS, default="compute", help="where a slow rank loses the time")
    group.add_argument("--hang-rank", type=int, nargs="+", default=[], help="who causes the hang; two for a deadlock")
    group.add_argument("--from-step", type=int, help="the N of the ProfilerStep#N in which the fault begins")
    group.add_argument("--dump", choices=["running", "finished"], help="when to dump a job that does not hang")
    group.add_argument("--dump-format", choices=["json", "pickle"], default="json", help="of Flight Recorder dumps")
    group.add_argument("--truth", type=Path, help="a JSON Lines file to which the fault is appended")


def first_step(arguments: argparse.Namespace) -> int:
    if arguments.from_step is not None:
        return int(arguments.from_step)
    return DEFAULT_DUMP_STEP if arguments.hang else 0


def objection(arguments: argparse.Namespace, world_size: int, steps: int) -> str | None:
    """Why the job could not show the fault that was asked for, which would make the truth false."""
    replicas = world_size // (arguments.tp * arguments.pp)
    hang_ranks = {None: 0, "deadlock": 2}.get(arguments.hang, 1)
    if any(rank not in range(world_size) for rank in arguments.slow_rank + arguments.hang_rank):
        return f"the ranks are 0 to {world_size - 1}"
    if len(set(arguments.hang_rank)) != hang_ranks or len(arguments.hang_rank) != hang_ranks:
        return "--hang goes with one --hang-rank, or with two for a deadlock"
    if arguments.hang and arguments.dump:
        return "--dump is for a job that does not hang"
    if arguments.hang and arguments.tp == replicas == 1:
        return "--hang needs a tensor or data group of two or more ranks"
    if arguments.heavy_stage is not None and (arguments.pp < 2 or arguments.heavy_stage not in range(arguments.pp)):
        return "--heavy-stage must be one of two or more stages"
    if arguments.heavy_stage is not None and arguments.from_step is not None:
        return "a stage is heavy from the start, so --from-step does not apply"
    if arguments.heavy_replica is not None and (replicas < 2 or arguments.heavy_replica not in range(replicas)):
        return "--heavy-replica must be one of two or more replicas"
    if arguments.slowdown < 0:
        return "--slowdown cannot be negative"
    if first_step(arguments) not in range(steps):
        return f"--from-step must be between 0 and {steps - 1}"
    if arguments.dump == "running" and steps <= DEFAULT_DUMP_STEP + 1:
        return f"--dump running happens in step {DEFAULT_DUMP_STEP}, so the job needs more --steps"
    if arguments.truth and arguments.out.resolve() in arguments.truth.resolve().parents:
        return "--truth must be outside --out, so that the analysis cannot see it"
    return None


class Faults:
    """Tells the job how much work to do and how slowly, and hangs it when the step has come."""

    def __init__(self, arguments: argparse.Namespace, layout: Layout, step_seconds: float) -> None:
        self.arguments = arguments
        self.layout = layout
        self.step_seconds = step_seconds
        self.first_step = first_step(arguments)
        self.dump_step = self.first_step if arguments.hang else DEFAULT_DUMP_STEP
        self.step = 0
        self.dumper: threading.Thread | None = None
        self.shared_groups = []
        if arguments.hang:
            survivors = [rank for rank in layout.ranks if arguments.hang != "crash" or rank not in arguments.hang_rank]
            frozen = arguments.hang == "freeze" and layout.rank in arguments.hang_rank
            write = (lambda: None) if frozen else self._dump
            self.dumper = flight_recorder.Watchdog(write, survivors, step_seconds)
        if arguments.hang == "deadlock":
            self.shared_groups = [dist.new_group(arguments.hang_rank, group_desc=name) for name in ("loss", "norm")]
        if arguments.dump == "running":
            # As with an operator's request, each rank is caught at a different point.
            delay = step_seconds * (1 + layout.rank) / len(layout.ranks)
            self.dumper = threading.Timer(delay, self._dump)

    def layers(self, usual: int) -> int:
        return self._enlarged(usual) if self.layout.stage == self.arguments.heavy_stage else usual

    def rows(self, usual: int, step: int) -> int:
        heavy = self.layout.replica == self.arguments.heavy_replica and step >= self.first_step
        return self._enlarged(usual) if heavy else usual

    def compute_factor(self) -> float:
        return 1 + self._slowdown("compute", self.step)

    def loader_delay(self, step: int) -> float:
        return self._slowdown("data", step) * self.step_seconds

    def begin_step(self, step: int) -> None:
        self.step = step
        if (step - self.first_step) % PAUSE_EVERY_STEPS == 0 and (share := self._slowdown("pauses", step)):
            time.sleep(share * self.step_seconds)
        if step == self.dump_step and self.dumper:
            self.dumper.start()
        if self.layout.rank in self.arguments.hang_rank:
            if self.arguments.hang == "deadlock":
                self._call_shared_groups(swap=step == self.first_step and self.layout.rank == self._culprits()[0])
            elif step == self.first_step:
                self._stray()

    @contextmanager
    def injected(self) -> Iterator[None]:
        """Goes around the training loop."""
        if self.arguments.truth and self.layout.rank == 0:
            self._append_truth()
        try:
            yield
        except RuntimeError:
            # Gloo fails a call at once when the peer's socket closes. Stay, to dump with the others.
            if self.arguments.hang != "crash" or self.dumper is None:
                raise
            if self.dumper.ident is None:
                self.dumper.start()
        if self.dumper:
            self.dumper.join()

    def finish(self) -> None:
        if self.arguments.dump == "finished":
            self._dump()

    def _dump(self) -> None:
        flight_recorder.dump(self.arguments.out, self.arguments.dump_format)

    def _enlarged(self, usual: int) -> int:
        return math.ceil(usual * (1 + float(self.arguments.slowdown)))

    def _slowdown(self, place: str, step: int) -> float:
        slow = self.layout.rank in self.arguments.slow_rank and self.arguments.slow_in == place
        return float(self.arguments.slowdown) if slow and step >= self.first_step else 0.0

    def _call_shared_groups(self, swap: bool) -> None:
        for group in reversed(self.shared_groups) if swap else self.shared_groups:
            dist.all_reduce(torch.ones(1), group=group)

    def _stray(self) -> None:
        """Does something else while this rank's peers go on to their next all-reduce."""
        group = self.layout.tensor_group or self.layout.data_group
        match self.arguments.hang:
            case "not_entered" | "freeze":
                threading.Event().wait()
            case "wrong_op":
                dist.broadcast(torch.ones(1), self.layout.rank, group=group)
            case "wrong_size":
                # Empty, because Gloo aborts a process that is sent more than it expects, before it can dump.
                dist.all_reduce(torch.ones(0), group=group)
            case "crash":
                os._exit(0)  # on any other status, torchrun would end the other ranks before they dump

    def _culprits(self) -> list[int]:
        arguments, layout = self.arguments, self.layout
        return [
            rank
            for rank in layout.ranks
            if rank in arguments.slow_rank + arguments.hang_rank
            or layout.stage_of(rank) == arguments.heavy_stage
            or layout.replica_of(rank) == arguments.heavy_replica
        ]

    def _append_truth(self) -> None:
        arguments = self.arguments
        fault, size = "none", 1.0
        if arguments.hang:
            fault = HANG_FAULTS[arguments.hang]
        elif arguments.slow_rank:
            fault, size = SLOW_FAULTS[arguments.slow_in], arguments.slowdown
        elif arguments.heavy_stage is not None:
            fault, size = "heavy_stage", arguments.slowdown
        elif arguments.heavy_replica is not None:
            fault, size = "large_batches", arguments.slowdown
        name = arguments.out.resolve().name
        truth = {"run": name, "fault": fault, "culprits": self._culprits(), "size": size, "skew_ms": 0}
        if fault != "none" and arguments.from_step is not None:
            truth["from_step"] = arguments.from_step
        arguments.truth.parent.mkdir(parents=True, exist_ok=True)
        with arguments.truth.open("a") as file:
            print(json.dumps(truth), file=file)
