"""What the arguments of each of the dispatcher's c10d operators say about a call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from . import ring

Arguments = Sequence[Any]


def _always(_: Arguments) -> bool:
    return True


def _has_splits(arguments: Arguments) -> bool:
    return bool(arguments[3] or arguments[4])


def _outputs_differ(arguments: Arguments) -> bool:
    return len({tensor.numel() for tensor in arguments[0][0]}) > 1


class Meaning(NamedTuple):
    op: int
    inputs: int | None  # which argument
    is_uneven: Callable[[Arguments], bool] | None = None


MEANINGS = {
    "allreduce_": Meaning(ring.ALL_REDUCE, 0),
    "allreduce_coalesced_": Meaning(ring.ALL_REDUCE, 0),
    "allgather_": Meaning(ring.ALL_GATHER, 1, _outputs_differ),
    "_allgather_base_": Meaning(ring.ALL_GATHER, 1),
    "allgather_coalesced_": Meaning(ring.ALL_GATHER, 1),
    "allgather_into_tensor_coalesced_": Meaning(ring.ALL_GATHER, 1),
    "reduce_scatter_": Meaning(ring.REDUCE_SCATTER, 1),
    "_reduce_scatter_base_": Meaning(ring.REDUCE_SCATTER, 1),
    "reduce_scatter_tensor_coalesced_": Meaning(ring.REDUCE_SCATTER, 1),
    "alltoall_": Meaning(ring.ALL_TO_ALL, 1, _always),
    "alltoall_base_": Meaning(ring.ALL_TO_ALL, 1, _has_splits),
    "broadcast_": Meaning(ring.BROADCAST, 0),
    "reduce_": Meaning(ring.REDUCE, 0),
    "gather_": Meaning(ring.GATHER, 1),
    "gather_into_tensor_": Meaning(ring.GATHER, 1),
    "scatter_": Meaning(ring.SCATTER, 1, _always),
    "barrier": Meaning(ring.BARRIER, None),
    "monitored_barrier_": Meaning(ring.BARRIER, None),
    "send": Meaning(ring.SEND, 0),
    "recv_": Meaning(ring.RECV, 0),
    "recv_any_source_": Meaning(ring.RECV, 0),
}


def _element_type(dtype: torch.dtype) -> int:
    name = str(dtype).removeprefix("torch.").partition("_")[0]
    return ring.ELEMENT_TYPES.index(name) if name in ring.ELEMENT_TYPES else 0


_TYPES = {dtype: _element_type(dtype) for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)}


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [value] if isinstance(value, torch.Tensor) else []


class Operation:
    def __init__(self, name: str) -> None:
        self.overload = getattr(torch.ops.c10d, name).default
        self.op, self._inputs, self._is_uneven = MEANINGS[name]
        self.is_message = self.op in (ring.SEND, ring.RECV)
        self.is_from_anybody = name == "recv_any_source_"
        places = {argument.name: place for place, argument in enumerate(self.overload._schema.arguments)}
        self.group_at = places["process_group"]
        self._peer_at = next((places[peer] for peer in ("root_rank", "dst", "src") if peer in places), None)
        self._async_at = places.get("async_op", len(places))

    def is_synchronous(self, arguments: Arguments) -> bool:
        # The dispatcher leaves out the last arguments if they have their defaults.
        return self._async_at < len(arguments) and not arguments[self._async_at]

    def enter(self, row: int, arguments: Arguments) -> int:
        """Returns the ticket. The rank waits for the call at least until it is launched."""
        tensors = [] if self._inputs is None else tensors_in(arguments[self._inputs])
        is_uneven = self._is_uneven is not None and self._is_uneven(arguments)
        size = 0
        for tensor in tensors:
            is_uneven |= tensor.is_sparse
            size += (tensor._values() if tensor.is_sparse else tensor).nbytes
        element_type = _TYPES.get(tensors[0].dtype, 0) if tensors else 0
        peer = -1 if self._peer_at is None else arguments[self._peer_at]
        ticket: int = ring.enter(row, self.op, size, element_type, peer, ring.BLOCKS | is_uneven * ring.UNEVEN)
        return ticket


def known_operations() -> dict[str, Operation]:
    return {name: Operation(name) for name in MEANINGS if hasattr(torch.ops.c10d, name)}
