"""All the places where the probe reaches into PyTorch.

Python, DDP's reducer and compiled graphs all reach a backend through the dispatcher's c10d operators. Each gets a
kernel at BackendSelect, the last key before the device's own, which no mode excludes, not even inference.
Until a ring is open, only the making of groups is hooked.
"""

import atexit
import functools
import inspect
import multiprocessing.util
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import _warn, launch, ring
from .operations import Operation, known_operations
from .recorder import Recorder
from .steps import Steps

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NOWHERE = (-1, -1)  # the place of a rank that has given up

_steps = Steps()


def _uncompiled(function: _Function) -> _Function:
    """Keeps torch.compile out of it and all that it calls. torch.compiler.disable would import the compiler."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def _after(owner: object, name: str, action: Callable[..., object]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def hooked(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        action(*arguments, **keywords)
        return result

    setattr(owner, name, hooked)


def _hook_operators(recorder: Recorder) -> list[torch.library.Library]:
    """The kernels stay for as long as the result does."""
    below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
    plain, functional = (torch.library.Library(name, "IMPL") for name in ("c10d", "_c10d_functional"))

    def hook_plain(operation: Operation) -> None:
        @_uncompiled
        def kernel(keys: torch.DispatchKeySet, *arguments: Any, **keywords: Any) -> Any:
            onward = functools.partial(operation.overload.redispatch, keys & below, **keywords)
            return recorder.communicate(operation, onward, arguments, sys._getframe().f_back)

        plain.impl(operation.overload, kernel, "BackendSelect", with_keyset=True)

    def hook_functional(name: str) -> None:
        overload = getattr(torch.ops._c10d_functional, name).default
        run = recorder.wait_for_tensor if name == "wait_tensor" else recorder.run_functional

        @_uncompiled
        def kernel(keys: torch.DispatchKeySet, *arguments: Any, **keywords: Any) -> Any:
            return run(functools.partial(overload.redispatch, keys & below, **keywords), arguments)

        functional.impl(overload, kernel, "BackendSelect", with_keyset=True)

    for operation in known_operations().values():
        hook_plain(operation)
    for qualified in torch._C._dispatch_get_all_op_names():
        space, _, name = qualified.partition("::")
        # Whoever waits for one output of a coalesced call need not wait for the first, which alone names it.
        if space == "_c10d_functional" and "." not in name and "coalesced" not in name:
            hook_functional(name)
    return [plain, functional]


def _hook_work(recorder: Recorder) -> None:
    plain_wait, plain_is_completed, plain_get_future = dist.Work.wait, dist.Work.is_completed, dist.Work.get_future

    # By these names pybind11 knows not to take them for overrides in a subclass.
    @_uncompiled
    def wait(self: dist.Work, *arguments: Any, **keywords: Any) -> Any:
        return recorder.wait(id(self), self, functools.partial(plain_wait, self, *arguments, **keywords))

    @_uncompiled
    def is_completed(self: dist.Work) -> Any:
        recorder.safely(recorder.note_question, self)
        return plain_is_completed(self)

    @_uncompiled
    def get_future(self: dist.Work) -> Any:
        future = plain_get_future(self)
        recorder.safely(recorder.note_interest, self)
        return future

    dist.Work.wait, dist.Work.is_completed, dist.Work.get_future = wait, is_completed, get_future


def _hook_steps(recorder: Recorder) -> None:
    @_uncompiled
    def after_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
        if not torch.compiler.is_compiling():
            recorder.safely(recorder.calls.check_oldest)
            recorder.safely(_steps.note_optimizer, id(optimizer))

    register_optimizer_step_post_hook(after_step)


def _hook_graph_capture(recorder: Recorder) -> None:
    """To ask CUDA about an earlier call would spoil a capture."""
    plain_begin = torch.cuda.CUDAGraph.capture_begin

    @functools.wraps(plain_begin)
    def capture_begin(*arguments: Any, **keywords: Any) -> Any:
        recorder.calls.end_all()
        return plain_begin(*arguments, **keywords)

    torch.cuda.CUDAGraph.capture_begin = capture_begin


class _Session:
    """Starts the recorder with the first default group, and tells it of the groups that come and go."""

    def __init__(self) -> None:
        self._place: tuple[int, int] | None = None  # rank and world size
        self._recorder: Recorder | None = None
        self._kernels: list[torch.library.Library] = []

    def before_default_group(self, store: dist.Store, rank: int) -> None:
        if self._place is None and rank >= 0:
            launch.propose(store, rank)

    def after_default_group(self, group: dist.ProcessGroup, store: dist.Store | None) -> None:
        place = (group.rank(), group.size())
        if self._place is None:
            self._place = place
            name = launch.from_environment() if store is None else launch.agreed(store)
            if ring.open_ring(*place, name.encode()):
                self._start()
        elif place != self._place and self._recorder is not None:
            raise RuntimeError("a new default group has changed this process's rank or world size")
        self.after_group(group, range(group.size()))

    def after_group(self, group: dist.ProcessGroup, members: range | list[int]) -> None:
        if self._recorder is not None:
            self._recorder.safely(self._recorder.groups.add, group, members)

    def safely(self, action: Callable[..., None], *arguments: Any) -> None:
        try:
            action(*arguments)
        except Exception as error:
            if self._recorder is not None:
                self._recorder.switch_off(error)
            elif self._place != _NOWHERE:
                self._place = _NOWHERE
                _warn(error)

    def _start(self) -> None:
        recorder = self._recorder = Recorder()
        atexit.register(recorder.switch_off)
        # A forked child of multiprocessing runs no atexit handler.
        multiprocessing.util.Finalize(None, recorder.switch_off, exitpriority=-1)
        _after(c10d, "_unregister_process_group", recorder.groups.remove)
        _after(c10d, "_unregister_all_process_groups", recorder.groups.remove_all)
        _hook_work(recorder)
        _hook_steps(recorder)
        _hook_graph_capture(recorder)
        self._kernels = _hook_operators(recorder)


def _hook_new_groups(session: _Session) -> None:
    """At the helper, since a job may have imported the public functions by name already."""
    plain_helper = c10d._new_process_group_helper
    expected = ["group_size", "group_rank", "global_ranks_in_group", "backend", "store"]
    if list(inspect.signature(plain_helper).parameters)[: len(expected)] != expected:
        raise RuntimeError(f"it does not know how PyTorch {torch.__version__} makes groups")

    @functools.wraps(plain_helper)
    def helper(*arguments: Any, **keywords: Any) -> Any:
        given = {**dict(zip(expected, arguments, strict=False)), **keywords}
        _, rank, members, backend, store = (given[name] for name in expected)
        if backend == "fake":
            return plain_helper(*arguments, **keywords)
        if not members:
            session.safely(session.before_default_group, store, rank)
        result = plain_helper(*arguments, **keywords)
        if not isinstance(group := result[0], dist.ProcessGroup):
            return result
        if members:
            session.after_group(group, members)
        else:
            session.safely(session.after_default_group, group, None if backend == "mpi" else store)
        return result

    c10d._new_process_group_helper = helper


def _adopt_groups(session: _Session) -> None:
    world = dist.group.WORLD
    store = None if dist.get_backend() == "mpi" else c10d._get_default_store()
    if store is not None:
        session.before_default_group(store, world.rank())
    session.after_default_group(world, store)
    for group, members in c10d._world.pg_group_ranks.items():
        if group is not world:
            session.after_group(group, list(members))


def install() -> None:
    session = _Session()
    _hook_new_groups(session)
    if dist.is_initialized() and dist.get_backend() != "fake":
        session.safely(_adopt_groups, session)


def mark_step() -> None:
    if not torch.compiler.is_compiling():
        _steps.mark()
