"""The GPipe schedule: every microbatch goes forward through the stages, then every one goes backward."""

import torch
import torch.distributed as dist
from torch import nn

from layout import Layout


def forward_and_backward(
    stage: nn.parallel.DistributedDataParallel, batch: torch.Tensor, microbatches: int, layout: Layout
) -> None:
    """Leaves the batch's gradients in this stage's parameters, averaged over the replicas."""

    def receive_like(tensor: torch.Tensor, peer: int) -> torch.Tensor:
        received = torch.empty_like(tensor)
        dist.recv(received, peer, group=layout.pipeline_group)
        return received

    in_flight = []
    with stage.no_sync():
        for microbatch in batch.chunk(microbatches):
            inputs = microbatch
            if layout.previous_rank is not None:
                inputs = receive_like(microbatch, layout.previous_rank).requires_grad_()
            outputs = stage(inputs)
            if layout.next_rank is not None:
                dist.send(outputs.detach(), layout.next_rank, group=layout.pipeline_group)
            in_flight.append((microbatch, inputs, outputs))

    while in_flight:
        microbatch, inputs, outputs = in_flight.pop()
        if not in_flight:
            # DDP expects each backward pass right after its forward pass, so it has to be told which one is the
            # last and averages the gradients. torch.distributed.pipelining does the same.
            stage.reducer.prepare_for_backward([])
        if layout.next_rank is None:
            (nn.functional.mse_loss(outputs, microbatch) / microbatches).backward()
        else:
            outputs.backward(receive_like(outputs, layout.next_rank))
        if layout.previous_rank is not None:
            dist.send(inputs.grad, layout.previous_rank, group=layout.pipeline_group)
