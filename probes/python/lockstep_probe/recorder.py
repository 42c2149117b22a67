"""Follows each call from its launch to the rank's wait for it. Where that wait is depends on who made the call:

torch.distributed's functions   Work.wait
functional collectives          the wait_tensor operator
DDP's reducer                   the end of the backward pass
anybody else                    unknown, so a collective counts as awaited from its start
"""

import functools
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import _warn, ring
from .calls import Call, Calls
from .groups import Groups, Lane
from .operations import Arguments, Operation, tensors_in

Launch = Callable[..., Any]

_is_completed = dist.Work.is_completed  # as it is before the hooks go in
_C10D = vars(c10d)


class _ThreadState(threading.local):
    functional_calls: list[Call] | None = None  # while a functional collective runs
    latest_message: dist.Work | None = None


def _is_blocking_message(caller: FrameType) -> bool:
    outer = caller.f_back
    return outer is not None and outer.f_globals is _C10D and outer.f_code.co_name in ("send", "recv")


def _is_reducer(caller: FrameType | None) -> bool:
    """Whether the call comes from within a backward pass, with no Python in between."""
    is_from_engine = caller is None or caller.f_globals is vars(torch.autograd.graph)
    return is_from_engine and torch._C._current_graph_task_id() >= 0


def _device_of(arguments: Arguments) -> torch.device:
    return (tensors_in(arguments[0]) or tensors_in(arguments[1]))[0].device


def _storage_of(tensor: torch.Tensor) -> int:
    address: int = tensor.untyped_storage()._cdata
    return address


def _after_backward(callback: Callable[[], object]) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(callback)


class Recorder:
    def __init__(self) -> None:
        self.is_on = True
        self.groups = Groups()
        self.calls = Calls(self.switch_off)
        self._thread = _ThreadState()

    def switch_off(self, error: Exception | None = None) -> None:
        """The rank leaves in good order, lest its silence be taken for a hang."""
        if not self.is_on:
            return
        self.is_on = False
        if error is not None:
            _warn(error)
        self.calls.stop()
        ring.close()

    def safely(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """All that the probe does on the job's threads goes through here."""
        if self.is_on:
            try:
                return action(*arguments)
            except Exception as error:
                self.switch_off(error)
        return None

    def communicate(self, operation: Operation, launch: Launch, arguments: Arguments, caller: FrameType | None) -> Any:
        lane, call = self.safely(self._enter, operation, arguments) or (None, None)
        try:
            result = launch(*arguments)
        except BaseException:
            if call is not None:
                self.calls.end(call)
            raise
        if lane is not None:
            self.safely(self._follow, operation, arguments, lane, call, result, caller)
        return result

    def run_functional(self, launch: Launch, arguments: Arguments) -> Any:
        outer, calls = self._thread.functional_calls, list[Call]()
        self._thread.functional_calls = calls
        try:
            result = launch(*arguments)
        finally:
            self._thread.functional_calls = outer
        if calls:
            self.safely(self._name_after_tensors, calls, tensors_in(result))
        return result

    def wait_for_tensor(self, launch: Launch, arguments: Arguments) -> Any:
        return self.wait(self.safely(_storage_of, arguments[0]), None, functools.partial(launch, *arguments))

    def wait(self, handle: int, work: dist.Work | None, block: Callable[[], Any]) -> Any:
        calls = self.calls.named(handle)
        for call in calls:
            self.calls.begin_wait(call)
        has_failed = True
        try:
            result = block()
            has_failed = False
            return result
        finally:
            self._thread.latest_message = None
            for call in calls:
                self.safely(self.calls.end_wait, call, work, has_failed)

    def note_question(self, work: dist.Work) -> None:
        """The rank has asked whether it is done."""
        for call in self.calls.named(id(work)):
            if not self.calls.check(call):
                self.calls.ask_in_vain(call)

    def note_interest(self, work: dist.Work) -> None:
        """The rank may wait where that cannot be seen."""
        for call in self.calls.named(id(work)):
            if not self.calls.check(call):
                self.calls.begin_wait(call, anew=True)

    def _enter(self, operation: Operation, arguments: Arguments) -> tuple[Lane, Call | None] | None:
        self._thread.latest_message = None
        device = _device_of(arguments)
        if device.type == "meta":  # it is only being traced
            return None
        lane = self.groups.lane_of(dist.ProcessGroup.unbox(arguments[operation.group_at]), device)
        if lane is None or (device.type == "cuda" and torch.cuda.is_current_stream_capturing()):
            return None
        if lane.row is None:
            return lane, None
        self.calls.check_oldest()
        return lane, self.calls.add(operation.enter(lane.row, arguments))

    def _follow(
        self,
        operation: Operation,
        arguments: Arguments,
        lane: Lane,
        call: Call | None,
        result: Any,
        caller: FrameType | None,
    ) -> None:
        if call is None:
            lane.join()
            if lane.row is None:
                return
            call = self.calls.add(operation.enter(lane.row, arguments))
        call.ends_with_wait = lane.is_on_host
        call.is_from_anybody = operation.is_from_anybody

        boxed = result[-1] if isinstance(result, tuple) else result
        work = None if boxed is None else dist.Work.unbox(boxed)
        if work is None:
            self._follow_without_work(call, lane, arguments)
            return

        is_waited_at_once = self._expect_wait(call, operation, arguments, caller)
        # Gloo learns of a message's end only in wait(), and MPI must not be asked from a second thread.
        can_be_polled = not (operation.is_message and lane.is_on_host)
        if self._thread.functional_calls is not None:
            self._thread.functional_calls.append(call)
        elif can_be_polled:
            self.calls.name(call, id(work), work)
        else:
            # It also ends if the job drops the Work, which has to live until the job has been handed it.
            self.calls.name(call, id(work), weakref.ref(work, self._ending(call)))
            self._thread.latest_message = work
        if can_be_polled:
            self.calls.poll(call, functools.partial(_is_completed, work), not (is_waited_at_once and lane.is_on_host))

    def _ending(self, call: Call) -> Callable[[object], None]:
        return lambda _: self.calls.end(call)

    def _follow_without_work(self, call: Call, lane: Lane, arguments: Arguments) -> None:
        """The call is over or, on a device, lies in the current stream."""
        if lane.is_on_host:
            self.calls.end(call)
            return
        device = _device_of(arguments)
        self.calls.poll(call, torch.get_device_module(device).current_stream(device).record_event().query, True)

    def _expect_wait(self, call: Call, operation: Operation, arguments: Arguments, caller: FrameType | None) -> bool:
        """Lets the rank go on if its wait will be seen. Returns whether it waits at once."""
        if operation.is_synchronous(arguments):
            return True
        if caller is not None and caller.f_globals is _C10D:
            if operation.is_message and _is_blocking_message(caller):
                return True
            self.calls.resume(call)
        elif operation.is_message or self._thread.functional_calls is not None:
            self.calls.resume(call)
        elif _is_reducer(caller):
            self.calls.resume(call)
            _after_backward(functools.partial(self.safely, self._wait_with_reducer, call))
        return False

    def _wait_with_reducer(self, call: Call) -> None:
        # The reducer queues its wait after its last call, so that falls between this callback and the next.
        if not self.calls.check(call):
            self.calls.begin_wait(call)
            _after_backward(functools.partial(self.safely, self.calls.check, call))

    def _name_after_tensors(self, calls: list[Call], tensors: list[torch.Tensor]) -> None:
        for call, tensor in zip(calls, tensors, strict=False):
            self.calls.name(call, _storage_of(tensor), None)
