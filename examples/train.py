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

WIDTH = 128
LAYERS = 3
BATCH = 16
UNRECORDED_STEPS = 3
# Several ranks share a laptop's cores. Sleeping stands in for an accelerator, which they would not share.
LAYER_SECONDS = 0.012
BATCH_SECONDS = 0.002


@contextmanager
def profiled(folder: Path, steps: int) -> Iterator[profile]:
    """Records `steps` iterations, once the job has warmed up, into this rank's own file."""
    folder.mkdir(parents=True, exist_ok=True)
    trace = folder / f"rank{dist.get_rank()}.pt.trace.json.gz"
    with profile(
        schedule=schedule(wait=1, warmup=UNRECORDED_STEPS - 1, active=steps, repeat=1),
        record_shapes=True,  # gives the size of Gloo's collectives
        on_trace_ready=lambda profiler: profiler.export_chrome_trace(str(trace)),
    ) as profiler:
        yield profiler


class RandomBatches(Dataset[torch.Tensor]):
    def __init__(self, count: int, seconds_each: float) -> None:
        self.count = count
        self.seconds_each = seconds_each

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(self.seconds_each)
        return torch.randn(BATCH, WIDTH)


class Layer(nn.Module):
    """With a tensor group, each member holds a part of the layer, and their outputs are summed."""

    def __init__(self, seconds: float, tensor_group: dist.ProcessGroup | None) -> None:
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.seconds = seconds
        self.tensor_group = tensor_group

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        part = self.linear(inputs)
        time.sleep(self.seconds)
        if self.tensor_group is not None:
            total = part.detach().clone()
            dist.all_reduce(total, group=self.tensor_group)
            part = part + (total - part.detach())  # the sum's value, with this part's gradient
        return torch.relu(part)


def make_groups(tensor_size: int) -> tuple[dist.ProcessGroup | None, dist.ProcessGroup | None]:
    """This rank's tensor group and data group; neither if the job is only data parallel."""
    if tensor_size == 1:
        return None, None
    tensor_group, _ = dist.new_subgroups(tensor_size, group_desc="tp")
    replicas = [list(range(first, dist.get_world_size(), tensor_size)) for first in range(tensor_size)]
    data_group, _ = dist.new_subgroups_by_enumeration(replicas, group_desc="dp")
    return tensor_group, data_group


def write_card(folder: Path, tensor_size: int) -> None:
    world_size = dist.get_world_size()
    (folder / "workload_card.yaml").write_text(f"""\
version: 1
description: The example job, a small MLP on CPUs
workload:
  model: {{phase: training, model_family: example-mlp, precision: fp32}}
  data: {{batch_size: {BATCH * world_size // tensor_size}}}
  hardware:
    xpu_spec: {{type: CPU, total_count: {world_size}}}
Model-executor:
  framework: {{name: pytorch}}
  model_plan_parallelization: {{dp_replicate: {world_size // tensor_size}, tp: {tensor_size}}}
  communication_library: {{name: Gloo}}
""")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains a small model and records a trace for each rank.")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder")
    parser.add_argument("--steps", type=int, default=10, help="how many steps to record")
    parser.add_argument("--tp", type=int, default=1, help="ranks in a tensor-parallel group")
    parser.add_argument("--slow-rank", type=int, help="the rank to slow down")
    parser.add_argument("--slowdown", type=float, default=0.5, help="by what share of a step's layers")
    parser.add_argument("--slow-in", choices=["compute", "data"], default="compute", help="where it loses the time")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if os.environ.get("MASTER_ADDR") == "127.0.0.1":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo")
    torch.set_num_threads(1)
    torch.manual_seed(dist.get_rank() // arguments.tp)

    delay = arguments.slowdown * LAYER_SECONDS if dist.get_rank() == arguments.slow_rank else 0.0
    layer_seconds = LAYER_SECONDS + (delay if arguments.slow_in == "compute" else 0.0)
    batch_seconds = BATCH_SECONDS + (delay * LAYERS if arguments.slow_in == "data" else 0.0)

    tensor_group, data_group = make_groups(arguments.tp)
    layers = nn.Sequential(*(Layer(layer_seconds, tensor_group) for _ in range(LAYERS)))
    model = nn.parallel.DistributedDataParallel(layers, process_group=data_group)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = DataLoader(RandomBatches(UNRECORDED_STEPS + arguments.steps, batch_seconds), batch_size=None)

    with profiled(arguments.out, arguments.steps) as profiler:
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), batch).backward()
            optimizer.step()
            profiler.step()

    if dist.get_rank() == 0:
        write_card(arguments.out, arguments.tp)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
