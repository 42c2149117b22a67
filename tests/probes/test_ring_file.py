"""The ring's file, in processes and folders that are unkind to it."""

import sys

import pytest

from support.program import LIBRARIES, run, unshare
from support.rings import read_rings

PRELUDE = f"""
import ctypes, os, resource
probe = ctypes.CDLL({str(LIBRARIES / "liblockstep_probe.so")!r})
def record():
    probe.lockstep_probe_end(probe.lockstep_probe_enter(group, 1, ctypes.c_int64(8), 0, -1, 1))
"""
OPEN = """
opened = probe.lockstep_probe_open(2, 4, b"first")
group = probe.lockstep_probe_join(ctypes.c_uint64(1), b"x" * 100, 4, 2, 0)
record()
"""


def script(folder, before="", after="print(opened)", prefix=(), **env):
    result = run(*prefix, sys.executable, "-c", PRELUDE + before + OPEN + after, env={"LOCKSTEP_RINGS": folder} | env)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def test_says_who_the_rank_is_and_is_closed_at_exit(tmp_path):
    script(tmp_path, after="probe.lockstep_probe_open(0, 1, b'second')", LOCKSTEP_JOB="j" * 300, LOCKSTEP_HOST="n1")
    (ring,) = read_rings(tmp_path)
    assert (ring.rank, ring.world_size, ring.launch, ring.job, ring.host) == (2, 4, b"first", b"j" * 127, b"n1")
    assert ring.groups[0].name == b"x" * 37
    assert (ring.closed, len(ring.ended)) == (True, 1)


def test_a_forked_child_neither_records_nor_closes(tmp_path):
    script(tmp_path, after="if os.fork() == 0: record(); raise SystemExit\nos.wait(); os._exit(0)")
    (ring,) = read_rings(tmp_path)
    assert (ring.closed, ring.positions) == (False, 1)


def test_a_job_without_stdout_does_not_print_into_it(tmp_path):
    script(tmp_path, before="os.close(1)", after="ctypes.CDLL(None).write(1, b'x' * 64, 64)")
    assert read_rings(tmp_path)[0].rank == 2


def test_groups_beyond_the_last_row_have_their_calls_counted(tmp_path):
    join = "for _ in range(4096): group = probe.lockstep_probe_join(ctypes.c_uint64(2), None, 4, 2, 0)\n"
    assert script(tmp_path, after=join + "record(); print(group)") == "-1"
    (ring,) = read_rings(tmp_path)
    assert (ring.group_count, ring.dropped) == (4096, 1)


def test_no_folder(tmp_path):
    assert script(tmp_path / "missing") == "0"
    assert not list(tmp_path.iterdir())


def test_a_folder_that_others_can_write_to(tmp_path):
    tmp_path.chmod(0o777)
    assert script(tmp_path) == "0"


def test_a_limit_on_file_size(tmp_path):
    assert script(tmp_path, before="resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))") == "0"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("options", "opened"), [("size=64k", "0 0"), ("ro", "0 0"), ("size=8m", "1 1")])
def test_a_full_or_read_only_folder(tmp_path, options, opened):
    mount = f'mount -t tmpfs -o mode=700,{options} none "$LOCKSTEP_RINGS" && exec "$@"'
    after = "print(opened, len(os.listdir(os.environ['LOCKSTEP_RINGS'])))"
    assert script(tmp_path, after=after, prefix=[*unshare("--mount"), "sh", "-c", mount, "-"]) == opened
