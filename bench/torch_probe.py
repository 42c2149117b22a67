"""What the PyTorch probe adds to a call. Run it with an interpreter that has PyTorch:

    ~/.cache/lockstep/pytorch/bin/python bench/torch_probe.py

The group has one member, so that no network hides the cost. Time is that of the CPU, over all threads.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist

from places import BUILD

ROUNDS = 10
CALLS = 1000  # in all, fewer than a ring holds


def microseconds(call: Callable[[], object]) -> float:
    def one_round() -> float:
        started = time.process_time()
        for _ in range(CALLS):
            call()
        return (time.process_time() - started) / CALLS * 1e6

    return min(one_round() for _ in range(ROUNDS))


def main() -> None:
    sys.path.append(str(BUILD / "lib/lockstep/python"))
    import lockstep_probe

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    tensor = torch.zeros(4)
    calls: dict[str, Callable[[], object]] = {
        "all_reduce": lambda: dist.all_reduce(tensor),
        "all_reduce, async and wait": lambda: dist.all_reduce(tensor, async_op=True).wait(),
    }
    bare = {name: microseconds(call) for name, call in calls.items()}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as rings:
        os.environ["LOCKSTEP_RINGS"] = rings
        lockstep_probe.enable()
        if not any(Path(rings).iterdir()):
            sys.exit("the probe made no ring; build Lockstep first")
        for name, call in calls.items():
            probed = microseconds(call)
            print(f"{name}: {bare[name]:.1f} µs bare, {probed:.1f} µs probed, {probed - bare[name]:.1f} µs more")


if __name__ == "__main__":
    main()
