"""`lockstep tune` on real mpirun jobs, which check every result themselves (checked_collectives.cpp)."""

import json
import os
import re
import shlex
import sys

import pytest

from support.files import write_script
from support.program import BUILD, LIBRARIES, PROGRAM, lockstep, run, unshare
from support.rings import OPS, read_rings

TUNER = LIBRARIES / "liblockstep_mpi_tuner.so"
ONE_NODE = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_mpi_yield_when_idle": "1"}
# How many algorithms suit groups of 2, 3, 4 and 5 ranks.
ALGORITHMS = {
    "all_gather": (4, 3, 5, 3),
    "all_reduce": (6, 6, 6, 6),
    "all_to_all": (4, 3, 3, 3),
    "broadcast": (2, 7, 8, 8),
    "reduce_scatter": (4, 4, 4, 4),
    "reduce_scatter_block": (4, 4, 4, 4),
}


def job(scene, ranks=3, *options):
    """Python loads the scene, and MPI with it, late and with RTLD_LOCAL."""
    code = f"import ctypes; ctypes.CDLL({str(BUILD / 'tests/probes/libchecked_collectives.so')!r}).play(b'{scene}')"
    return ["mpirun", "-n", ranks, *options, sys.executable, "-c", code]


def tune(out, *command, flags=(), status=0, env=None):
    result = lockstep("tune", "--out", out, *flags, "--", *command, env=ONE_NODE | (env or {}), status=status)
    written = json.loads((out / "tuning.json").read_text())
    assert written["status"] == status
    return written["classes"], result


def report(choice, **fields):
    fields = {"library": "mpi", "operation": "all_reduce", "size_class": 15, "ranks": 3, "hosts": 1} | fields
    usual = {"group": 7, "settled": 1, "default_seconds": 0.001, "gain": 0.25, "noise": 0.01, "searches": 1}
    usual |= {"settings_tried": 6, "calls_spent": 100, "lost_seconds": 0}
    fields = usual | fields | {f"choice.{knob}": value for knob, value in choice.items()}
    return "".join(f"{name} {value}\n" for name, value in fields.items())


def reporting(*reports):
    return ["sh", "-c", 'for text; do printf %s "$text" >"$LOCKSTEP_TUNE/$((n += 1)).class"; done', "sh", *reports]


def rules_options(said):
    return shlex.split(re.search(r"mpirun (.*) \.\.\.", said)[1])


@pytest.mark.parametrize("ranks", [2, 3, 4, 5])
def test_results_hold_under_every_algorithm(tmp_path, ranks):
    classes, result = tune(tmp_path, *job("results", ranks))
    # The operation that does not commute has a size of its own, and no class.
    assert sorted(entry["operation"] for entry in classes) == sorted([*ALGORITHMS] * 3)
    for entry in classes:
        assert (entry["library"], entry["ranks"], entry["hosts"]) == ("mpi", ranks, 1)
        assert entry["settings_tried"] >= ALGORITHMS[entry["operation"]][ranks - 2], entry
    assert "mpi all_reduce" in result.stderr


def test_communicators_come_and_go_unseen_and_hand_their_search_on(tmp_path):
    classes, _ = tune(tmp_path, *job("lifetimes", 4))
    assert sorted(entry["ranks"] for entry in classes if entry["operation"] == "broadcast") == [2, 2, 3, 4]
    assert len({entry["group"] for entry in classes}) == 4


@pytest.mark.parametrize(("scene", "groups"), [("errors", 1), ("threads", 2), ("unfinished_duplicate", 1)])
def test_the_program_notices_nothing(tmp_path, scene, groups):
    classes, _ = tune(tmp_path, *job(scene, 2))
    assert len({entry["group"] for entry in classes if entry["calls_spent"] > 0}) == groups


def test_a_small_budget_settles_and_outlives_a_kill(tmp_path):
    classes, _ = tune(tmp_path, *job("killed", 2), flags=["--max-calls", 12, "--max-lost", 1e-6], status=137)
    assert len(classes) == 6
    assert all(entry["settled"] or entry["searches"] > 1 for entry in classes)
    assert all(entry["settings_tried"] <= 2 * entry["searches"] for entry in classes)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("coll_tuned_bcast_algorithm", "6", "coll_tuned_bcast_algorithm forces"),
        ("coll_tuned_dynamic_rules_filename", "/dev/null", "names a rules file"),
        ("coll", "^tuned", "`tuned` is not in use"),
        ("coll_basic_priority", "90", "`basic` serves them"),
    ],
)
def test_the_users_own_choice_is_left_alone(tmp_path, name, value, reason):
    classes, result = tune(tmp_path, *job("brief", 2, "--mca", name, value))
    assert classes == []
    assert result.stderr.count(reason) == 1


@pytest.mark.parametrize("probe_is_outside", [True, False])
def test_the_probe_sees_the_programs_calls_and_no_others(tmp_path, probe_is_outside):
    rings = tmp_path / "rings"
    rings.mkdir(mode=0o700)
    outer, inner = [PROGRAM, "probe", "--rings", rings, "--"], [PROGRAM, "tune", "--out", tmp_path, "--"]
    run(*(outer + inner if probe_is_outside else inner + outer), *job("brief", 2), env=ONE_NODE, status=0)
    assert len(json.loads((tmp_path / "tuning.json").read_text())["classes"]) == 6
    for ring in (seen := read_rings(rings)):
        assert (len(ring.ended), ring.dropped) == (6 * 60, 0)
        assert sum(OPS[call.op] == "all_reduce" for call in ring.ended) == 60
    assert len(seen) == 2


@pytest.mark.parametrize("own", [["-x", "HOME"], {"OMPI_MCA_mca_base_env_list": "HOME"}], ids=["x", "list"])
def test_ranks_on_another_host_are_tuned(tmp_path, own):
    """The other host is this one under another name, reached by a stand-in for ssh that passes no variables."""
    rename = shlex.join([*unshare("--uts"), "sh", "-c", 'hostname far; eval "$*"', "sh"])
    agent = write_script(tmp_path / "agent", f'shift; exec env -i PATH={shlex.quote(os.environ["PATH"])} {rename} "$@"')
    options = ["--host", "localhost,127.0.0.2", "--mca", "plm_rsh_agent", agent, "--mca", "btl", "tcp,self"]
    options += ["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo", "--bind-to", "none"]
    is_option = isinstance(own, list)
    classes, _ = tune(tmp_path, *job("brief", 2, *options, *(own if is_option else [])), env=None if is_option else own)
    assert [entry["hosts"] for entry in classes] == [2] * 6


def test_a_later_run_follows_the_rules_and_only_where_they_were_found(tmp_path):
    choice = {"algorithm": "segmented_ring", "segment_bytes": 1024, "fan_out": 2}
    (entry,), result = tune(tmp_path / "it's here", *reporting(report(choice)))
    assert entry["choice"] == {"algorithm": "segmented_ring", "segment_bytes": "1024"}
    assert (entry["min_bytes"], entry["max_bytes"], entry["gain"]) == (16384, 32767, 0.25)
    assert "unsafe if all_reduce has an operation that does not commute" in result.stderr
    options = rules_options(result.stderr)

    def pieces(ranks, *options):
        return [int(word) for word in run(*job("pieces", ranks, *options), env=ONE_NODE).stdout.split()]

    usual, ruled = pieces(3), pieces(3, *options)
    assert (ruled[0], ruled[3]) == (usual[0], usual[3])
    assert max(ruled[1:3]) < 2 * 256 < min(usual[1:3])
    for ranks in (2, 4):
        assert pieces(ranks, *options) == pieces(ranks) != []


def test_rules_keep_the_order_of_operations_unless_they_warn(tmp_path):
    def play(ranks, **algorithms):
        reports = [
            report({"algorithm": name}, operation=operation, ranks=ranks, size_class=(64 * ranks).bit_length() + place)
            for operation, names in algorithms.items()
            for place, name in enumerate(names)
        ]
        said = tune(tmp_path, *reporting(*reports))[1].stderr
        return "does not commute" in said, run(*job("ordered", ranks, *rules_options(said)), env=ONE_NODE).returncode

    orderly = {
        "all_reduce": ["basic_linear", "nonoverlapping", "recursive_doubling", "rabenseifner"],
        "reduce_scatter": ["non-overlapping", "butterfly"],
        "reduce_scatter_block": ["basic_linear", "recursive_doubling", "recursive_halving", "butterfly"],
    }
    assert [play(ranks, **orderly) for ranks in (3, 4, 5)] == [(False, 0)] * 3
    assert play(3, all_reduce=["ring"]) == (True, 1)


def test_groups_that_rules_cannot_tell_apart_get_none(tmp_path):
    (tmp_path / "openmpi-rules.conf").write_text("stale")
    ring, tree = {"algorithm": "ring"}, {"algorithm": "tree", "channels": 4}
    reports = [report(ring), report(ring, hosts=3), report(tree, library="nccl"), report(ring, gain="much")]
    classes, result = tune(tmp_path, *reporting(*reports))
    assert [entry["choice"] for entry in classes] == [ring, ring, {"algorithm": "tree", "channels": "4"}]
    assert "4.class is left out: its gain is no number" in result.stderr
    assert not (tmp_path / "openmpi-rules.conf").exists()


def test_output_status_and_the_users_plugin_pass_through(tmp_path):
    table = tmp_path / "earlier.json"
    table.touch()
    script = 'echo "$NCCL_TUNER_PLUGIN ${NCCL_PROFILER_PLUGIN##*/} $LOCKSTEP_TUNE_TABLE"; exit 5'
    classes, result = tune(
        tmp_path, "sh", "-c", script, flags=["--table", table], status=5, env={"NCCL_TUNER_PLUGIN": "own"}
    )
    assert (classes, result.stdout) == ([], f"own libnccl-profiler-lockstep.so {table}\n")
    assert "NCCL_TUNER_PLUGIN names own" in result.stderr
    assert tune(tmp_path, tmp_path / "missing", status=127)[0] == []


def test_another_mpi_is_passed_through(tmp_path):
    code = f"""from ctypes import CDLL, RTLD_GLOBAL
CDLL({str(BUILD / "tests/probes/libforeign_mpi.so")!r}, RTLD_GLOBAL)
tuner = CDLL({str(TUNER)!r})
assert (tuner.MPI_Init(None, None), tuner.MPI_Finalize()) == (0, 7)
"""
    assert tune(tmp_path, sys.executable, "-c", code, env={"LD_BIND_NOW": "1"})[0] == []


def test_a_reduction_of_one_field_of_a_struct_is_left_alone(tmp_path):
    assert tune(tmp_path, *job("one_field"))[0] == []


def test_no_rank_tunes_if_one_starts_from_fortran(tmp_path):
    start = "c.CDLL(None).mpi_init_(c.byref(c.c_int())) if rank == '1' else c.CDLL(None).MPI_Init(None, None)"
    code = (
        "import ctypes as c, ctypes.util, os; c.CDLL(c.util.find_library('mpi_mpifh'), c.RTLD_GLOBAL); "
        f"rank = os.environ['OMPI_COMM_WORLD_RANK']; {start}; c.CDLL(None).MPI_Finalize()"
    )
    classes, result = tune(tmp_path, "mpirun", "-n", 2, sys.executable, "-c", code)
    assert classes == []
    assert "calls from Fortran" in result.stderr


def test_a_run_that_tunes_nothing_leaves_the_earlier_results(tmp_path):
    tune(tmp_path, *reporting(report({"algorithm": "ring"})))
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert len(before) == 2
    assert lockstep("tune", "--out", tmp_path, "--", "no-such-command").returncode == 127
    assert "earlier run" in lockstep("tune", "--out", tmp_path, "--", "true").stderr
    assert {path: path.read_bytes() for path in before} == before
