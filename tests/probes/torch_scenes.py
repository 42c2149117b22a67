"""A Gloo job of two ranks. Each scene writes down what it computed, and which calls of the ring are its own."""

import json
import os
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch import nn
from torch.distributed import all_reduce, init_process_group
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from support.rings import read_rings

RANK = int(os.environ["RANK"])
OTHER = 1 - RANK
FOLDER = Path(sys.argv[1])
STORE = dist.FileStore(str(FOLDER / "store"), 2)
SCENES = []


def scene(function):
    SCENES.append(function)
    return function


def ring(rank=RANK):
    return next((ring for ring in read_rings(FOLDER) if ring.rank == rank), None)


def in_flight(rank=RANK):
    """For each open call, whether it is awaited."""
    return [call.awaited_ns > 0 for call in ring(rank).in_flight] if ring() else None


def until(condition):
    deadline = time.monotonic() + 20
    while ring() and not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def after_the_other_waits():
    """Holds rank 1 back until rank 0's ring shows it waiting."""
    if RANK == 1:
        until(lambda: any(in_flight(0)))


def meet(name):
    STORE.set(f"{name}{RANK}", "")
    STORE.wait([f"{name}{OTHER}"])


def numbers(count=4, dtype=torch.float32):
    return torch.arange(count, dtype=dtype) + RANK


def small_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))


@scene
def collectives():
    total, rooted, part, whole, swapped = numbers(), numbers(3, torch.int64), numbers(2), numbers(8), numbers()
    gathered = [numbers(), numbers()]
    all_reduce(total)
    dist.broadcast(rooted, 1)
    dist.all_gather(gathered, numbers())
    dist.all_gather_into_tensor(whole, numbers())
    dist.reduce_scatter_tensor(part, numbers())
    dist.reduce(numbers(4, torch.bfloat16), 0)
    dist.gather(numbers(), gathered if RANK == 0 else None)
    dist.scatter(numbers(), gathered if RANK == 0 else None)
    dist.all_to_all_single(swapped, numbers())
    dist.all_to_all_single(numbers(3), numbers(2 + 2 * RANK), [1, 2], [1 + RANK] * 2)
    dist.barrier()
    after_the_other_waits()
    dist.monitored_barrier()
    with torch.inference_mode():
        all_reduce(numbers(1))
    all_reduce(torch.tensor([1.0, RANK, 0]).to_sparse())
    return [tensor.tolist() for tensor in (total, rooted, part, whole, swapped, *gathered)]


@scene
def waited_later():
    if RANK == 1:
        STORE.wait(["launched"])
    after_the_other_waits()
    work = all_reduce(numbers(), async_op=True)
    before = in_flight()
    STORE.set("launched", "")
    work.wait()
    return {"seen": before}


@scene
def never_waited():
    work = all_reduce(numbers(), async_op=True)
    until(lambda: not in_flight())
    meet("ended")
    return work.wait()


@scene
def timed_out():
    seen = None
    if RANK == 1:
        STORE.wait(["gave up"])
    work = all_reduce(numbers(), async_op=True)
    if RANK == 0:
        try:
            work.wait(timedelta(milliseconds=10))
        except RuntimeError:
            seen = in_flight()
        STORE.set("gave up", "")
    work.wait()
    return {"seen": seen}


@scene
def messages():
    got = numbers()
    early = dist.irecv(got, OTHER, tag=7)
    seen = in_flight()
    dist.send(numbers(), OTHER, tag=7)
    early.wait()
    source = dist.recv(numbers(2)) if RANK == 0 else dist.send(numbers(2), 0)
    swap = [dist.P2POp(dist.isend, numbers(1), OTHER), dist.P2POp(dist.irecv, numbers(1), OTHER)]
    for work in dist.batch_isend_irecv(swap):
        work.wait()
    return {"seen": seen, "got": got.tolist(), "source": source}


@scene
def dropped_message():
    dist.irecv(numbers(), OTHER, tag=9, group=dist.new_group())
    dist.barrier()


@scene
def refused():
    try:
        dist.all_gather([numbers()], numbers())
    except Exception as error:
        return repr(error)


@scene
def functional_wait():
    if RANK == 1:
        STORE.wait(["functional"])
    after_the_other_waits()
    total = functional.all_reduce(numbers(), "sum", dist.group.WORLD)
    before = in_flight()
    STORE.set("functional", "")
    return {"seen": before, "total": (total + 0).tolist()}


def train(model, steps=2, before_backward=lambda: None):
    optimizers = [torch.optim.SGD([parameter], lr=0.01) for parameter in model.parameters()]
    for _ in range(steps):
        loss = model(numbers()).sum()
        before_backward()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
    return loss.item()


@scene
def ddp():
    return train(nn.parallel.DistributedDataParallel(small_model()), 3)


@scene
def ddp_waits():
    model = nn.parallel.DistributedDataParallel(small_model())
    meet("built")
    return train(model, 1, after_the_other_waits)


@scene
def ddp_with_hook():
    model = nn.parallel.DistributedDataParallel(small_model())
    model.register_comm_hook(None, allreduce_hook)
    meet("hooked")
    return train(model, 1, after_the_other_waits)


@scene
def fsdp():
    return train(fully_shard(small_model(), mesh=init_device_mesh("cpu", (2,))))


@scene
def profiled():
    with torch.profiler.profile() as profiler:
        all_reduce(numbers())
    return sorted(event.name for event in profiler.events())


@scene
def compiled():
    def whole(tensor):
        all_reduce(tensor)
        return tensor + 1

    def broken(tensor):
        all_reduce(tensor, async_op=True).wait()
        return tensor + 1

    results = [torch.compile(f, backend="aot_eager", fullgraph=f is whole)(numbers()).tolist() for f in (whole, broken)]
    return [results, dict(torch._dynamo.utils.counters["frames"])]


@scene
def groups():
    alone = [dist.new_group([rank]) for rank in range(2)][RANK]
    all_reduce(numbers(), group=alone)
    dist.destroy_process_group(alone)


@scene
def second_world():
    dist.barrier()
    dist.destroy_process_group()
    init_process_group("gloo", store=dist.PrefixStore("again", STORE), rank=RANK, world_size=2)
    dist.barrier()


init_process_group("gloo", store=STORE, rank=RANK, world_size=2)
notes = {}
for play in SCENES:
    first = ring().positions if ring() else 0
    result = play()
    until(lambda: not in_flight())
    notes[play.__name__] = {"first": first, "last": ring().positions if ring() else 0, "result": result}
    meet(play.__name__ + " is over")
(FOLDER / f"{RANK}.json").write_text(json.dumps(notes))
# It ends while the interpreter exits.
time.sleep(0.1 * RANK)
all_reduce(numbers(), async_op=True) if ring() else None
