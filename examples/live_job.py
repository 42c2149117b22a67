"""A small Gloo job to try live diagnosis on, with faults to order. It needs no GPU, and sleeps in place of work.

    build/lockstep watch --out out --hang-after 3 -- \\
        torchrun --nproc-per-node 4 --master-addr 127.0.0.1 examples/live_job.py --fault sleep --rank 2
"""

import argparse
import math
import os
import signal
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn

import gpipe
from layout import Layout

WIDTH = 64
LAYERS = 2  # in each stage
MICROBATCHES = 4  # in a pipeline


class Fault:
    """What goes wrong on this rank, if anything."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.kind = None
        self.is_first_step = False

    def begin_step(self, step: int) -> None:
        self.is_first_step = step == self.arguments.from_step
        if not (self.is_first_step and self.arguments.fault and dist.get_rank() == self.arguments.rank):
            return
        self.kind = self.arguments.fault
        print(f"fault {self.kind} begins on rank {dist.get_rank()} in step {step} at {time.time():.3f}", flush=True)
        if self.kind == "stop":
            os.kill(os.getpid(), signal.SIGSTOP)
        elif self.kind == "sleep":
            time.sleep(min(self.arguments.seconds, 1e9))

    def work(self, seconds: float) -> None:
        time.sleep(seconds * (1 + self.arguments.slowdown if self.kind == "slow" else 1))

    def all_reduce(self, tensor: torch.Tensor) -> None:
        if self.is_first_step and self.kind == "other":
            dist.broadcast(tensor, 0)
        elif not (self.is_first_step and self.kind == "skip"):
            dist.all_reduce(tensor)


class Layer(nn.Module):
    def __init__(self, work: Callable[[], None], tensor_group: dist.ProcessGroup | None) -> None:
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.work = work
        self.tensor_group = tensor_group

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        self.work()
        if self.tensor_group is not None:
            dist.all_reduce(inputs.detach().clone(), group=self.tensor_group)
        return torch.tanh(self.linear(inputs))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Runs a small job, in which one rank may fail.")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--step-ms", type=float, default=40, help="a rank's own work in a step")
    parser.add_argument("--elements", type=int, default=1024, help="floats in the all-reduce that ends a step")
    parser.add_argument("--plain", action="store_true", help="no DDP, and no optimizer to mark the steps")
    parser.add_argument("--tp", type=int, default=1, help="ranks in a tensor-parallel group")
    parser.add_argument("--pp", type=int, default=1, help="pipeline stages")
    parser.add_argument(
        "--fault",
        choices=["sleep", "slow", "skip", "other", "stop"],
        help="the rank sleeps, works more slowly, skips an all-reduce, broadcasts in its place, or gets SIGSTOP",
    )
    parser.add_argument("--rank", type=int, default=1, help="the rank at fault")
    parser.add_argument("--from-step", type=int, default=30, help="when the fault begins")
    parser.add_argument("--seconds", type=float, default=math.inf, help="of the sleep; by default for ever")
    parser.add_argument("--slowdown", type=float, default=0.5, help="of a slow rank, as a share of its work")
    arguments = parser.parse_args()

    world_size = int(os.environ.get("WORLD_SIZE", 1))
    if min(arguments.tp, arguments.pp) < 1 or world_size % (arguments.tp * arguments.pp):
        parser.error(f"--tp times --pp must divide the number of ranks, {world_size}")
    if arguments.plain and arguments.pp > 1:
        parser.error("--plain has no pipeline")
    if arguments.fault and not (0 <= arguments.rank < world_size and 0 <= arguments.from_step < arguments.steps):
        parser.error("the fault would never begin; check --rank and --from-step")
    return arguments


def make_step(arguments: argparse.Namespace, layout: Layout, fault: Fault) -> Callable[[], object]:
    microbatches = MICROBATCHES if arguments.pp > 1 else 1
    seconds = arguments.step_ms / 1000 / LAYERS / microbatches
    layers = nn.Sequential(*(Layer(lambda: fault.work(seconds), layout.tensor_group) for _ in range(LAYERS)))
    batch = torch.randn(4 * microbatches, WIDTH)
    if arguments.plain:
        return lambda: layers(batch)

    model = nn.parallel.DistributedDataParallel(layers, process_group=layout.data_group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step() -> None:
        optimizer.zero_grad()
        if arguments.pp > 1:
            gpipe.forward_and_backward(model, batch, microbatches, layout)
        else:
            nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()

    return step


def main() -> None:
    arguments = parse_arguments()
    if os.environ.get("MASTER_ADDR") == "127.0.0.1":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo")
    torch.set_num_threads(1)

    fault = Fault(arguments)
    run_step = make_step(arguments, Layout(arguments.tp, arguments.pp), fault)
    totals = torch.zeros(arguments.elements)
    for step in range(arguments.steps):
        fault.begin_step(step)
        run_step()
        fault.all_reduce(totals)
        # Without a second call, a rank that skips the first would only be a step ahead.
        dist.barrier()

    if dist.get_rank() == 0:
        print(f"done after {arguments.steps} steps", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
