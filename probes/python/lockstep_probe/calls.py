"""The calls in flight, and how their ends are learnt.

A call that the rank waits for ends when the wait does. A thread of ours polls the others. Futures' callbacks would
be prompter, but NCCL's run as soon as a call is queued, and Gloo's take the GIL on a thread that the interpreter
joins while it exits, which can abort or hang the job.

Each change of state is one operation on a dict, so no lock is held that a signal handler or a fork could meet.
"""

import threading
import time
from collections.abc import Callable

import torch.distributed as dist

from . import ring

_MOST_OPEN = 2048  # more than the ring has seats
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05  # s


class Call:
    __slots__ = ("ends_with_wait", "handle", "is_awaited", "is_from_anybody", "keep", "ticket")

    def __init__(self, ticket: int) -> None:
        self.ticket = ticket
        self.is_awaited = True
        self.ends_with_wait = True  # on a device, a wait only orders streams
        self.is_from_anybody = False
        self.handle = 0  # what the rank would wait on: the id of a Work, or the address of a storage
        self.keep: object = None  # keeps `handle` from being used again


class Calls:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._open: dict[Call, None] = {}  # the oldest first
        self._polled: dict[Call, Callable[[], bool]] = {}
        self._by_handle: dict[int, list[Call]] = {}
        self._on_error = on_error
        self._news = threading.Event()
        self._is_stopped = False
        self._poller = threading.Thread(target=self._poll_until_stopped, name="lockstep-probe", daemon=True)
        self._poller.start()

    def add(self, ticket: int) -> Call:
        if len(self._open) >= _MOST_OPEN:
            self.end(next(iter(self._open.copy())))
        call = Call(ticket)
        self._open[call] = None
        return call

    def name(self, call: Call, handle: int, keep: object) -> None:
        call.handle, call.keep = handle, keep
        self._by_handle.setdefault(handle, []).append(call)
        if call not in self._open:  # it has been polled meanwhile
            self._forget(call)

    def named(self, handle: int) -> list[Call]:
        return list(self._by_handle.get(handle, ()))

    def poll(self, call: Call, is_done: Callable[[], bool], closely: bool) -> None:
        """From now on another thread may end the call."""
        self._polled[call] = is_done
        if closely and not self._news.is_set():
            self._news.set()

    def begin_wait(self, call: Call, *, anew: bool = False) -> None:
        if (anew or not call.is_awaited) and call in self._open:
            call.is_awaited = True
            ring.await_call(call.ticket)

    def ask_in_vain(self, call: Call) -> None:
        """The rank waits for as long as it keeps asking."""
        self.begin_wait(call, anew=True)
        if call in self._open:
            call.is_awaited = False
            ring.poll(call.ticket)

    def resume(self, call: Call) -> None:
        if call in self._open:
            call.is_awaited = False
            ring.resume(call.ticket)

    def end_wait(self, call: Call, work: dist.Work | None, has_failed: bool) -> None:
        if not call.ends_with_wait:
            return
        if has_failed and call in self._polled:  # it may only have timed out
            self.resume(call)
            self.check(call)
            return
        if call.is_from_anybody and work is not None and not has_failed and call in self._open:
            ring.set_peer(call.ticket, work._source_rank())
        self.end(call)

    def check(self, call: Call) -> bool:
        """Ends the call if it is done."""
        is_done = self._polled.get(call)
        if is_done is None or not is_done():
            return False
        self.end(call)
        return True

    def check_oldest(self) -> None:
        """So that a call whose wait cannot be seen ends before the rank's next one begins."""
        for call in self._polled.copy():
            if not self.check(call):
                return

    def end(self, call: Call) -> None:
        if self._open.pop(call, True):
            return
        ring.end(call.ticket)
        self._forget(call)

    def end_all(self) -> None:
        for call in self._open.copy():
            self.end(call)

    def stop(self) -> None:
        self._is_stopped = True
        if self._poller.is_alive() and self._poller is not threading.current_thread():
            self._news.set()
            self._poller.join(timeout=1)
        self.end_all()

    def _forget(self, call: Call) -> None:
        self._polled.pop(call, None)
        if self._open.keys().isdisjoint(self._by_handle.get(call.handle, ())):
            self._by_handle.pop(call.handle, None)
        call.keep = None

    def _poll_until_stopped(self) -> None:
        pause = _LONGEST_PAUSE
        try:
            while not self._is_stopped:
                if self._news.wait(pause):
                    pause = _SHORTEST_PAUSE
                    time.sleep(pause)  # news of further calls costs their thread nothing meanwhile
                    self._news.clear()
                for call in self._polled.copy():
                    self.check(call)
                # An end is then late by a small share of the call's length.
                pause = min(pause * 1.05, _LONGEST_PAUSE) if self._polled else _LONGEST_PAUSE
        except Exception as error:
            self._on_error(error)
