"""The process groups, as rows of the ring."""

import hashlib
from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import ring


def _is_on_host(device: str, backend: str) -> bool:
    """Whether a wait blocks the caller until the call is done."""
    return device == "cpu" or backend in ("gloo", "mpi")


class Lane:
    """One backend of a group. Calls are in order only within it."""

    def __init__(self, key: str, group: dist.ProcessGroup, backend: str, is_on_host: bool) -> None:
        self.is_on_host = is_on_host
        self.row: int | None = None
        self._native_probe = ring.NCCL if "nccl" in backend else ring.MPI if backend == "mpi" else None
        digest = hashlib.blake2b(f"{key}/{backend}".encode(), digest_size=8).digest()
        library = ring.TORCH_ON_HOST if is_on_host else ring.TORCH_ON_DEVICE
        self._identity = (
            int.from_bytes(digest, "little"),
            group.group_name.encode(),
            group.size(),
            group.rank(),
            library,
        )
        # NCCL loads its plugin within the first call, so only after that is it known whose the lane is.
        if self._native_probe != ring.NCCL:
            self.join()

    def join(self) -> None:
        if self._native_probe is None or not ring.covers(self._native_probe):
            self.row = ring.join(*self._identity)


class Groups:
    def __init__(self) -> None:
        self._lanes: dict[str, dict[str, Lane]] = {}  # by the group's name, then by type of device
        self._generation = 0  # names start again with each default group

    def add(self, group: dist.ProcessGroup, members: Sequence[int]) -> None:
        key = f"{self._generation}/{group.group_name}/{list(members)}"
        by_backend: dict[str, Lane] = {}
        lanes = self._lanes[group.group_name] = {}
        for entry in c10d._world.pg_backend_config[group].split(","):
            device, _, backend = entry.partition(":")
            if backend not in by_backend:
                by_backend[backend] = Lane(key, group, backend, _is_on_host(device, backend))
            lanes[device] = by_backend[backend]

    def lane_of(self, group: dist.ProcessGroup, device: torch.device) -> Lane | None:
        if group not in c10d._world.pg_group_ranks:
            return None
        name = group.group_name
        if name not in self._lanes:  # it was split from another
            self.add(group, dist.get_process_group_ranks(group))
        return self._lanes[name].get(device.type)

    def remove(self, name: str) -> None:
        for lane in self._lanes.pop(name, {}).values():
            if lane.row is not None:
                ring.leave(lane.row)

    def remove_all(self) -> None:
        for name in list(self._lanes):
            self.remove(name)
        self._generation += 1
