"""The MPI probe, preloaded into real mpirun jobs from the launcher down."""

import sys
from collections import Counter, defaultdict

import pytest

from support.program import BUILD, LIBRARIES, MPI_JOB, run
from support.rings import JOINED, LEFT, OPS, TYPES, UNEVEN, read_rings

PROBE = LIBRARIES / "liblockstep_mpi.so"
ONE_NODE = {"OMPI_MCA_btl": "self,vader"}


def probed(folder, *command):
    return run(*command, env=ONE_NODE | {"LD_PRELOAD": PROBE, "LD_BIND_NOW": "1", "LOCKSTEP_RINGS": folder}, status=0)


def play(folder, scene, open_calls=0, dropped=0):
    """Runs a scene of mpi_scenes.cpp. Python loads it, and MPI with it, late and with RTLD_LOCAL."""
    code = f"import ctypes; ctypes.CDLL({str(BUILD / 'tests/probes/libmpi_scenes.so')!r}).play(b'{scene}')"
    probed(folder, "mpirun", "-n", 3, sys.executable, "-c", code)
    rings = read_rings(folder)
    assert [(ring.rank, ring.world_size, ring.closed, ring.unseated) for ring in rings] == [
        (rank, 3, True, 0) for rank in range(3)
    ]
    assert sum(len(ring.in_flight) for ring in rings) == open_calls
    assert dropped is None or sum(ring.dropped for ring in rings) == dropped
    return rings


def summary(calls):
    return [(OPS[call.op], call.bytes, call.peer) for call in calls]


@pytest.mark.parametrize("scene", ["blocking", "nonblocking"])
def test_collectives(tmp_path, scene):
    for ring in play(tmp_path, scene):
        share = 4 * (ring.rank + 1)
        assert summary(ring.ended) == [
            ("barrier", 0, -1),
            ("all_reduce", 20, -1),
            ("broadcast", 24, 2),
            ("reduce", 4, 1),
            ("other", 4, -1),
            ("other", 4, -1),
            ("reduce_scatter", 24, -1),
            ("reduce_scatter", 48, -1),
            ("all_gather", 8, -1),
            ("all_gather", share, -1),
            ("gather", 8, 0),
            ("gather", share, 0),
            ("scatter", 8, 0),
            ("scatter", share, 0),
            ("all_to_all", 24, -1),
            ("all_to_all", 3 * share, -1),
            ("all_to_all", 3 * share // 2, -1),
        ]
        assert [call.sequence for call in ring.ended] == list(range(1, 18))
        assert [call.sequence for call in ring.ended if call.flags & UNEVEN] == [10, 12, 14, 16, 17]
        assert [TYPES[call.type] for call in ring.ended[1:4]] == ["int32", "float64", "uint16"]
        for call in ring.ended:
            assert call.start_ns <= call.awaited_ns <= call.end_ns
            assert (call.awaited_ns == call.start_ns) == (scene == "blocking")


def test_messages(tmp_path):
    for ring in play(tmp_path, "messages"):
        after, before = (ring.rank + 1) % 3, (ring.rank + 2) % 3
        assert summary(ring.ended) == [
            *[("send", 4, after), ("recv", 8, before)],
            *[("send", 12, after), ("recv", 12, before)],
            *[("recv", 16, before), ("recv", 20, before), ("send", 16, after), ("send", 20, after)],
            *[("recv", 24, before), ("send", 24, after)] * 2,
            *[("send", 28, after), ("recv", 0, -1), ("recv", 0, -1), ("recv", 28, before)],
            ("recv", 32, -1),
            *[("send", 36, after), ("recv", 36, before)],
        ]


def test_errors_reach_the_job_and_leave_nothing_open(tmp_path):
    assert summary(play(tmp_path, "errors")[0].ended) == [
        ("send", 4, -1),
        ("broadcast", -1, 0),
        ("recv", 4, 2),
        ("send", 8, 1),
    ]


def test_only_what_the_rank_waits_for_is_awaited(tmp_path):
    ring = play(tmp_path, "waiting", open_calls=3)[0]
    assert [(call.bytes, call.awaited_ns > 0) for call in ring.in_flight] == [(4, False), (8, False), (12, True)]


def test_members_agree_on_each_communicator(tmp_path):
    # The barrier and the merge of the intercommunicator belong to no group.
    rings = play(tmp_path, "communicators", dropped=2 * 3)
    ids, members, entered = defaultdict(set), defaultdict(dict), defaultdict(set)
    for ring in rings:
        for call in ring.ended:
            group = ring.groups[call.group]
            entered[group.id].add(group.entered)
            if OPS[call.op] == "broadcast":
                ids[call.bytes].add(group.id)
                members[call.bytes][group.place] = ring.rank
    everybody = {number: [0, 1, 2] for number in range(1, 12)}
    assert {number: [places[place] for place in range(len(places))] for number, places in members.items()} == (
        everybody | {4: [2, 1], 6: [0, 2], 7: [0, 2], 10: [0, 1]}
    )
    assert len(set().union(*ids.values())) == 11
    assert all(len(counts) == 1 for counts in entered.values())
    world = rings[0].groups[0]
    assert (world.name, world.entered) == (b"0", 8)
    assert [group.state for group in rings[0].groups[:4]] == [JOINED, LEFT, LEFT, JOINED]


def test_threads(tmp_path):
    seen = Counter()
    for ring in play(tmp_path, "threads"):
        messages = [call for call in ring.ended if call.sequence == 0]
        assert {call.peer for call in messages} == {ring.rank}
        seen.update((ring.groups[call.group].id, call.bytes) for call in messages)
    assert sorted((size, count) for (_, size), count in seen.items()) == [(1, 6000), (2, 6000), (3, 6000)]


def test_too_many_requests_are_counted(tmp_path):
    for ring in play(tmp_path, "flood", dropped=None):
        assert ring.dropped > 0
        assert ring.head + ring.dropped == 20_000


@pytest.mark.parametrize(
    ("pattern", "calls"), [("mixed", 15), ("nonblocking", 3), ("grid", 11), ("halo", 12), ("pipeline", 24)]
)
def test_a_job_computes_the_same(tmp_path, pattern, calls):
    job = ["mpirun", "-n", 4, MPI_JOB, "--steps", 3, "--work-ms", 1, "--pattern", pattern]
    checksum = run(*job, env=ONE_NODE).stdout.split()[-2:]
    assert checksum[0] == "checksum"
    assert probed(tmp_path, *job).stdout.split()[-2:] == checksum
    rings = read_rings(tmp_path)
    assert (len(rings), len(rings[0].ended)) == (4, calls)
    assert {ring.launch for ring in rings} == {rings[0].launch} != {b""}


def test_a_job_runs_without_a_folder(tmp_path):
    assert "done" in probed(tmp_path / "missing", "mpirun", "-n", 2, MPI_JOB, "--steps", 2).stdout


def test_programs_without_mpi_get_no_other_library(tmp_path):
    def libraries(result):
        assert result.stderr == ""
        return {line.rsplit("/", 1)[1] for line in result.stdout.splitlines() if ".so" in line}

    command = ["sh", "-c", "cat /proc/self/maps"]
    assert libraries(probed(tmp_path, *command)) - libraries(run(*command)) == {PROBE.name, "liblockstep_probe.so"}
    assert not list(tmp_path.iterdir())


def test_another_mpi_gets_its_arguments_whole(tmp_path):
    code = f"""
from ctypes import CDLL, c_uint64
CDLL({str(BUILD / "tests/probes/libforeign_mpi.so")!r})
probe, sent, got = CDLL({str(PROBE)!r}), [2**63 + n for n in range(5)], (c_uint64 * 5)()
assert probe.MPI_Init(None, None) == 0
assert probe.MPI_Reduce(None, got, *map(c_uint64, sent)) == 0 and list(got) == sent
assert probe.MPI_Barrier(0) != 0  # which it lacks
assert probe.MPI_Finalize() == 7
"""
    probed(tmp_path, sys.executable, "-c", code)
    assert not list(tmp_path.iterdir())
