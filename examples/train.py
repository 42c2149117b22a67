"""A small distributed job that records one profiler trace per rank. It needs no GPU.

    torchrun --nproc-per-node 4 --master-addr 127.0.0.1 examples/train.py --out my-run --slow-rank 2
    build/lockstep process my-run --out out

To trace your own job, copy `profiled` and call the profiler's `step()` once an iteration.
"""

import argparse
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.profiler import profile, schedule
from torch.utils.data import DataLoader, Dataset

import flight_recorder
import gpipe
from faults import Faults, add_fault_arguments, objection
from layout import Layout

WIDTH = 128
LAYERS = 3  # in each stage, without --layers
ROWS = 16  # in the usual microbatch
UNRECORDED_STEPS = 3
BATCH_SECONDS = 0.002


@contextmanager
def profiled(folder: Path, steps: int, captures: int = 1) -> Iterator[profile]:
    """Records `steps` iterations, once the job has warmed up, into this rank's own file; and so `captures` times."""

    def save(profiler: profile) -> None:
        capture = folder / f"iteration_{profiler.step_num}" if captures > 1 else folder
        capture.mkdir(parents=True, exist_ok=True)
        profiler.export_chrome_trace(str(capture / f"rank{dist.get_rank()}.pt.trace.json.gz"))

    with profile(
        schedule=schedule(wait=1, warmup=UNRECORDED_STEPS - 1, active=steps, repeat=captures),
        record_shapes=True,  # gives the size of Gloo's collectives
        on_trace_ready=save,
    ) as profiler:
        yield profiler


class RandomBatches(Dataset[torch.Tensor]):
    """One batch a step, the same on all ranks of a replica."""

    def __init__(self, arguments: argparse.Namespace, replica: int, faults: Faults) -> None:
        self.count = total_steps(arguments)
        self.microbatches = arguments.microbatches
        self.rows = arguments.microbatch_size
        self.generator = torch.Generator().manual_seed(replica)
        self.faults = faults

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, step: int) -> torch.Tensor:
        time.sleep(BATCH_SECONDS + self.faults.loader_delay(step))
        return torch.randn(self.microbatches * self.faults.rows(self.rows, step), WIDTH, generator=self.generator)


class Layer(nn.Module):
    """With a tensor group, each member holds a part of the layer, and their outputs are summed.

    Several ranks share a laptop's cores. Sleeping stands in for an accelerator, which they would not share.
    """

    def __init__(self, arguments: argparse.Namespace, tensor_group: dist.ProcessGroup | None, faults: Faults) -> None:
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.forward_seconds = arguments.forward_ms / 1000
        self.backward_seconds = arguments.backward_ms / 1000
        self.tensor_group = tensor_group
        self.faults = faults

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        part = self.linear(inputs)
        work = len(inputs) / ROWS * self.faults.compute_factor()
        time.sleep(work * self.forward_seconds)
        if self.backward_seconds:
            part.register_hook(lambda _: time.sleep(work * self.backward_seconds))
        if self.tensor_group is not None:
            total = part.detach().clone()
            dist.all_reduce(total, group=self.tensor_group)
            part = part + (total - part.detach())  # the sum's value, with this part's gradient
        return torch.relu(part)


class SharedLayer(Layer):
    """The same layer however many ranks share it: each takes its share of the inputs, the weights and the time."""

    def __init__(self, arguments: argparse.Namespace, tensor_group: dist.ProcessGroup | None, faults: Faults) -> None:
        super().__init__(arguments, tensor_group, faults)
        self.members = arguments.tp
        self.linear = nn.Linear(WIDTH // self.members, WIDTH, bias=False)
        self.forward_seconds /= self.members
        self.backward_seconds /= self.members

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        if self.tensor_group is None:
            return super().forward(inputs)
        inputs = inputs.view_as(inputs)
        if inputs.requires_grad:
            inputs.register_hook(self.summed)  # each member has the gradient of its own columns
        return super().forward(inputs.chunk(self.members, dim=1)[dist.get_rank(self.tensor_group)])

    def summed(self, gradient: torch.Tensor) -> torch.Tensor:
        total = gradient.clone()
        dist.all_reduce(total, group=self.tensor_group)
        return total


def write_card(arguments: argparse.Namespace, layout: Layout) -> None:
    """A row counts as a sequence of one token."""
    (arguments.out / "workload_card.yaml").write_text(f"""\
version: 1
description: The example job, a small MLP on CPUs
workload:
  model: {{phase: training, model_family: example-mlp, precision: fp32}}
  data: {{batch_size: {arguments.microbatch_size * arguments.microbatches * layout.replicas}, seq_len: 1}}
  hardware:
    xpu_spec: {{type: CPU, total_count: {len(layout.ranks)}}}
Model-executor:
  framework: {{name: pytorch}}
  model_plan_parallelization: {{dp_replicate: {layout.replicas}, tp: {layout.tensor_size}, pp: {layout.stages}}}
  communication_library: {{name: Gloo}}
""")


def total_steps(arguments: argparse.Namespace) -> int:
    return int(arguments.captures * (UNRECORDED_STEPS + arguments.steps))


def share_out(arguments: argparse.Namespace, world_size: int) -> str | None:
    """Divides --global-batch among the replicas. Says why, if it or the model does not divide evenly."""
    sizes = [arguments.layers, arguments.global_batch, arguments.microbatch_size, arguments.bucket_kb]
    if any(size is not None and size < 1 for size in sizes):
        return "--layers, --global-batch, --microbatch-size and --bucket-kb must be at least 1"
    if arguments.layers and (arguments.layers % arguments.pp or WIDTH % arguments.tp):
        return f"--pp must divide --layers, and --tp the layers' width, {WIDTH}"
    if arguments.global_batch:
        replicas = world_size // (arguments.tp * arguments.pp)
        arguments.microbatches, rest = divmod(arguments.global_batch, replicas * arguments.microbatch_size)
        if rest:
            return f"--microbatch-size times the number of replicas, {replicas}, must divide --global-batch"
    return None


def build_stage(arguments: argparse.Namespace, layout: Layout) -> tuple[nn.parallel.DistributedDataParallel, Faults]:
    kind, count, members = Layer, LAYERS, 1
    if arguments.layers:
        kind, count, members = SharedLayer, arguments.layers // arguments.pp, arguments.tp
    work = arguments.microbatches * arguments.microbatch_size / ROWS * count / members
    faults = Faults(arguments, layout, step_seconds=work * (arguments.forward_ms + arguments.backward_ms) / 1000)

    layers = nn.Sequential(*(kind(arguments, layout.tensor_group, faults) for _ in range(faults.layers(count))))
    bucket_mb = arguments.bucket_kb / 1024 if arguments.bucket_kb else None
    return nn.parallel.DistributedDataParallel(layers, process_group=layout.data_group, bucket_cap_mb=bucket_mb), faults


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains a small model and records a trace for each rank.")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument("--steps", type=int, default=10, help="how many steps to record in a capture")
    parser.add_argument("--captures", type=int, default=1, help="several go to iteration_N/ folders")
    parser.add_argument("--tp", type=int, default=1, help="ranks in a tensor-parallel group")
    parser.add_argument("--pp", type=int, default=1, help="pipeline stages")
    parser.add_argument("--layers", type=int, help="in the whole model, which stages and tensor groups then share")
    batch = parser.add_mutually_exclusive_group()
    batch.add_argument("--microbatches", type=int, help="in a step; 4 in a pipeline, otherwise 1")
    batch.add_argument("--global-batch", type=int, help="rows in a step, over all replicas")
    parser.add_argument("--microbatch-size", type=int, default=ROWS, help="rows in a microbatch")
    parser.add_argument("--bucket-kb", type=int, help="the size of DDP's gradient buckets")
    parser.add_argument("--forward-ms", type=float, default=12, help="a layer's time for 16 rows")
    parser.add_argument("--backward-ms", type=float, default=0, help="the same on the way back")
    add_fault_arguments(parser)
    arguments = parser.parse_args()

    if arguments.microbatches is None:
        arguments.microbatches = 4 if arguments.pp > 1 else 1
    if min(arguments.steps, arguments.captures, arguments.tp, arguments.pp, arguments.microbatches) < 1:
        parser.error("--steps, --captures, --tp, --pp and --microbatches must be at least 1")
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    if world_size % (arguments.tp * arguments.pp):
        parser.error(f"--tp times --pp must divide the number of ranks, {world_size}")
    if reason := share_out(arguments, world_size) or objection(arguments, world_size, total_steps(arguments)):
        parser.error(reason)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if os.environ.get("MASTER_ADDR") == "127.0.0.1":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    flight_recorder.enable()
    dist.init_process_group("gloo")
    torch.set_num_threads(1)

    layout = Layout(arguments.tp, arguments.pp)
    torch.manual_seed(layout.rank)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if layout.rank == 0:
        write_card(arguments, layout)

    model, faults = build_stage(arguments, layout)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    dataset = RandomBatches(arguments, layout.replica, faults)

    with profiled(arguments.out, arguments.steps, arguments.captures) as profiler, faults.injected():
        for step, batch in enumerate(DataLoader(dataset, batch_size=None)):
            faults.begin_step(step)
            optimizer.zero_grad()
            if arguments.pp == arguments.microbatches == 1:
                nn.functional.mse_loss(model(batch), batch).backward()
            else:
                gpipe.forward_and_backward(model, batch, arguments.microbatches, layout)
            optimizer.step()
            profiler.step()

    dist.barrier()
    faults.finish()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
