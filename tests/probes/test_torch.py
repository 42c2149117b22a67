"""The PyTorch probe on real Gloo jobs, judged by what it leaves in the rings."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.program import LIBRARIES, PROJECT, need_pytorch, run
from support.rings import JOINED, LEFT, OPS, TYPES, UNEVEN, read_rings

MODULES = LIBRARIES / "python"
AUTO = MODULES / "auto"
ONE_RANK = """
import torch, torch.distributed as dist
def start(): dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
"""


@pytest.fixture(scope="module")
def python():
    return need_pytorch()


def environment(rings, *path):
    return {"LOCKSTEP_RINGS": str(rings), "PYTHONPATH": ":".join(map(str, path)), "GLOO_SOCKET_IFNAME": "lo"}


class Play:
    def __init__(self, python, folder, *path):
        def start(rank):
            variables = environment(folder, *path, PROJECT / "tests") | {"RANK": str(rank), "OMP_NUM_THREADS": "1"}
            return run(python, Path(__file__).with_name("torch_scenes.py"), folder, env=variables)

        with ThreadPoolExecutor() as pool:
            results = list(pool.map(start, range(2)))
        errors = "".join(result.stderr for result in results)
        assert [result.returncode for result in results] == [0, 0], errors
        assert "lockstep: warning" not in errors
        self.rings = read_rings(folder)
        self.notes = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]

    def result(self, scene, rank=0):
        return self.notes[rank][scene]["result"]

    def calls(self, scene, rank=0):
        note = self.notes[rank][scene]
        return self.rings[rank].ended[note["first"] : note["last"]]

    def ops(self, scene, rank=0):
        return [OPS[call.op] for call in self.calls(scene, rank)]


@pytest.fixture(scope="module")
def play(python, tmp_path_factory):
    return Play(python, tmp_path_factory.mktemp("probed"), AUTO)


def test_results_errors_profiles_and_graphs_are_those_of_a_job_without_the_probe(play, python, tmp_path):
    def results(notes):
        every = {scene: note["result"] for scene, note in notes.items()}
        return {scene: it | {"seen": None} if isinstance(it, dict) else it for scene, it in every.items()}

    bare = Play(python, tmp_path)
    assert bare.rings == []
    assert list(map(results, play.notes)) == list(map(results, bare.notes))
    assert "invalid output tensor list" in play.result("refused")


def test_each_collective_has_its_size_type_and_root(play):
    calls = play.calls("collectives")
    assert [(OPS[c.op], c.bytes, TYPES[c.type], c.peer, c.flags == UNEVEN) for c in calls] == [
        ("all_reduce", 16, "float32", -1, False),
        ("broadcast", 24, "int64", 1, False),
        ("all_gather", 16, "float32", -1, False),
        ("all_gather", 16, "float32", -1, False),
        ("reduce_scatter", 16, "float32", -1, False),
        ("reduce", 8, "bfloat16", 0, False),
        ("gather", 16, "float32", 0, False),
        ("scatter", 32, "float32", 0, True),
        ("all_to_all", 16, "float32", -1, False),
        ("all_to_all", 8, "float32", -1, True),
        ("barrier", 0, "unknown", -1, False),
        ("barrier", 0, "unknown", -1, False),
        ("all_reduce", 4, "float32", -1, False),
        ("all_reduce", 4, "float32", -1, True),
    ]
    assert all(call.awaited_ns == call.start_ns < call.end_ns for call in calls)


def test_members_agree_on_every_collective(play):
    def collectives(ring):
        shared = [call for call in ring.ended if call.sequence and ring.groups[call.group].size == 2]
        return [(ring.groups[c.group].id, c.sequence, c.op, c.step, c.flags or c.bytes) for c in shared]

    first, second = play.rings
    assert collectives(first) == collectives(second)
    assert first.launch == second.launch != b""
    for ring in play.rings:
        assert (ring.world_size, ring.closed, ring.dropped, ring.in_flight) == (2, True, 0, [])


@pytest.mark.parametrize("scene", ["waited_later", "functional_wait"])
def test_an_asynchronous_call_is_awaited_from_its_wait_to_its_end(play, scene):
    assert play.result(scene)["seen"] == [False]
    (early,), (late,) = play.calls(scene, 0), play.calls(scene, 1)
    assert early.start_ns < early.awaited_ns < late.start_ns < early.end_ns


def test_a_call_ends_without_a_wait(play):
    (call,) = play.calls("never_waited")
    assert call.awaited_ns == 0


def test_a_call_outlives_a_wait_that_timed_out(play):
    assert play.result("timed_out")["seen"] == [False]
    assert play.calls("timed_out", 0)[0].end_ns > play.calls("timed_out", 1)[0].start_ns


def test_messages(play):
    calls = play.calls("messages")
    assert [(OPS[call.op], call.bytes, call.peer) for call in calls] == [
        ("recv", 16, 1),
        ("send", 16, 1),
        ("recv", 8, 1),
        ("send", 4, 1),
        ("recv", 4, 1),
    ]
    assert play.result("messages")["seen"] == [False]
    assert [call.awaited_ns == call.start_ns for call in calls] == [False, True, True, False, False]
    assert calls[0].awaited_ns > calls[1].end_ns


def test_a_message_ends_when_the_job_drops_it(play):
    message, barrier = play.calls("dropped_message")
    assert message.awaited_ns == 0
    assert message.end_ns < barrier.start_ns


def test_ddp_reduces_once_a_step_however_many_optimizers_step(play):
    buckets = [call for call in play.calls("ddp") if OPS[call.op] == "all_reduce"]
    assert [(call.step, call.bytes) for call in buckets] == [(0, 160), (1, 160), (2, 160)]


@pytest.mark.parametrize("scene", ["ddp_waits", "ddp_with_hook"])
def test_ddp_is_seen_to_wait_for_a_late_rank(play, scene):
    early, late = play.calls(scene, 0)[-1], play.calls(scene, 1)[-1]
    assert OPS[early.op] == "all_reduce"
    assert early.start_ns < early.awaited_ns < late.start_ns < early.end_ns


def test_fsdp_the_profiler_and_compiled_graphs(play):
    assert play.ops("fsdp") == ["all_gather", "reduce_scatter"] * 2
    assert play.ops("profiled") == ["all_reduce"]
    assert play.ops("compiled") == ["all_reduce"] * 2


def test_groups_are_joined_left_and_told_apart(play):
    for rank, ring in enumerate(play.rings):
        assert [(group.name, group.size, group.place, group.state) for group in ring.groups] == [
            (b"0", 2, rank, LEFT),
            (b"1", 2, rank, LEFT),
            (b"23"[rank : rank + 1], 1, 0, LEFT),
            (b"0", 2, rank, JOINED),
        ]
    assert len({group.id for ring in play.rings for group in ring.groups}) == 5


def test_a_restart_by_torchrun_is_another_launch(python, tmp_path):
    job = tmp_path / "job.py"
    job.write_text(
        "import os, torch.distributed as dist\n"
        "dist.init_process_group('gloo')\n"
        "raise SystemExit(os.environ['TORCHELASTIC_RESTART_COUNT'] == '0')"
    )
    launcher = [python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--max-restarts", 1]
    run(*launcher, job, env=environment(tmp_path, AUTO), status=0)
    first, second = read_rings(tmp_path)
    assert first.launch != second.launch


def test_one_line_enables_it_even_late_and_a_fault_of_its_own_costs_one_warning(python, tmp_path):
    job = """
start()
import lockstep_probe; lockstep_probe.enable(); lockstep_probe.enable()
lockstep_probe.step()
torch.optim.SGD([torch.ones(1)]).step()
dist.barrier()
lockstep_probe.ring.enter = None
for _ in range(3): dist.all_reduce(total := torch.ones(1))
print(total.item())
"""
    result = run(python, "-c", ONE_RANK + job, env=environment(tmp_path, MODULES))
    assert (result.returncode, result.stdout, result.stderr.count("lockstep: warning")) == (0, "1.0\n", 1)
    (ring,) = read_rings(tmp_path)
    assert ([OPS[call.op] for call in ring.ended], ring.steps, ring.closed) == (["barrier"], 1, True)


def test_a_backend_like_nccl_is_polled_unless_its_plugin_turns_up(python, tmp_path):
    """A stand-in on the CPU: as in NCCL, a synchronous call returns at once and has no Work."""
    job = """
import pathlib, sys, time, types
from lockstep_probe import groups, ring
from support.rings import read_rings

class Device(torch._C._distributed_c10d.Backend):
    def allreduce(self, tensors, options):
        if tensors[0].item():
            ring.join(1, b"native", 1, 0, ring.NCCL)

dist.Backend.register_backend("mock_nccl", lambda *_: Device(0, 1), devices=["cpu"])
groups._is_on_host = lambda *_: False
finished = []
stream = types.SimpleNamespace(record_event=lambda: types.SimpleNamespace(query=lambda: finished))
torch.cpu.current_stream = lambda _: stream
dist.init_process_group("mock_nccl", store=dist.HashStore(), rank=0, world_size=1)
(own,) = read_rings(pathlib.Path(sys.argv[1]))

dist.all_reduce(torch.zeros(1))
print([call.awaited_ns > 0 for call in own.in_flight])
finished.append(True)
while own.in_flight: time.sleep(0.01)
covered = dist.new_group([0])
for _ in range(2): dist.all_reduce(torch.ones(1), group=covered)
"""
    result = run(python, "-c", ONE_RANK + job, tmp_path, env=environment(tmp_path, AUTO, PROJECT / "tests"))
    assert (result.returncode, result.stdout) == (0, "[True]\n"), result.stderr
    assert "lockstep: warning" not in result.stderr
    (ring,) = read_rings(tmp_path)
    assert [(group.name, group.entered) for group in ring.groups] == [(b"0", 1), (b"native", 0), (b"native", 0)]


def test_without_an_agent_it_is_silent_and_hooks_no_call(python, tmp_path):
    job = "wait = dist.Work.__dict__['wait']; start(); dist.barrier(); print(wait is dist.Work.__dict__['wait'])"
    result = run(python, "-c", ONE_RANK + job, env=environment(tmp_path / "absent", AUTO))
    assert (result.returncode, result.stdout) == (0, "True\n")
    assert "lockstep" not in result.stderr


def test_a_pytorch_that_does_not_fit_costs_one_warning(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '1.9'")
    job = "import importlib.util; importlib.util.find_spec('torch'); import torch; print(torch.__version__)"
    result = run(sys.executable, "-W", "error", "-c", job, env=environment(tmp_path, AUTO, tmp_path))
    assert (result.returncode, result.stdout) == (0, "1.9\n")
    (warning,) = result.stderr.splitlines()
    assert "this is 1.9" in warning


def test_other_programs_keep_their_own_sitecustomize_and_load_nothing_else(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    job = "import sitecustomize, sys; print(sitecustomize.__file__, *sys.modules)"
    bare, probed = (run(sys.executable, "-c", job, env=environment(tmp_path, *p, tmp_path)) for p in ([], [AUTO, AUTO]))
    assert (probed.stdout.count("customized"), probed.stderr) == (1, "")
    assert set(probed.stdout.split()) ^ set(bare.stdout.split()) == {"lockstep_probe", "lockstep_probe.on_import"}
