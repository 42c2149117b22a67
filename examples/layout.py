"""Where a rank sits in a tensor x pipeline x data parallel job, and the process groups that follow from it."""

from collections.abc import Callable, Hashable

import torch.distributed as dist


class Layout:
    """Ranks count through a tensor group first, then through the replicas, then through the stages."""

    def __init__(self, tensor_size: int, stages: int) -> None:
        self.rank: int = dist.get_rank()
        self.ranks = range(dist.get_world_size())
        self.tensor_size = tensor_size
        self.stages = stages
        self.replicas = len(self.ranks) // (tensor_size * stages)
        self.replica = self.replica_of(self.rank)
        self.stage = self.stage_of(self.rank)

        self.tensor_group = self.data_group = self.pipeline_group = None
        if tensor_size > 1:
            self.tensor_group = self._split("tp", lambda rank: rank // tensor_size)
        if self.replicas < len(self.ranks):  # otherwise the default group is the data group
            self.data_group = self._split("dp", lambda rank: (rank % tensor_size, self.stage_of(rank)))
        if stages > 1:
            self.pipeline_group = self._split("pp", lambda rank: (rank % tensor_size, self.replica_of(rank)))

        stage_size = tensor_size * self.replicas
        self.previous_rank = self.rank - stage_size if self.stage > 0 else None
        self.next_rank = self.rank + stage_size if self.stage < stages - 1 else None

    def replica_of(self, rank: int) -> int:
        return rank // self.tensor_size % self.replicas

    def stage_of(self, rank: int) -> int:
        return rank // (self.tensor_size * self.replicas)

    def _split(self, description: str, key: Callable[[int], Hashable]) -> dist.ProcessGroup:
        """Makes a group of each set of ranks that share a key, and returns this rank's."""
        members: dict[Hashable, list[int]] = {}
        for rank in self.ranks:
            members.setdefault(key(rank), []).append(rank)
        group, _ = dist.new_subgroups_by_enumeration(list(members.values()), group_desc=description)
        return group
