"""However a run's files go, its results stay."""

import gzip
import shutil

import pytest

from support.program import AS_ORDINARY_USER, copy_example, lockstep, process, trace_path
from support.simulated import simulate


@pytest.fixture
def night(tmp_path):
    def night(*paths, status=0, **options):
        return process(*(paths or [tmp_path / "in"]), "--prune", out=tmp_path / "out", status=status, **options).runs

    return night


def archived(runs):
    return {name: entry | {"archived": True} for name, entry in runs.items()}


def in_a_folder_for_each_host(job):
    for rank in range(4):
        (job / f"node{rank // 2}").mkdir(exist_ok=True)
        trace_path(job, rank).rename(trace_path(job / f"node{rank // 2}", rank))


def beside_another_job(job):
    for path in simulate(job.parent / "other", "--dp 4 --seed 1").glob("*.gz"):
        path.rename(job / f"other_{path.name}")
    shutil.rmtree(job.parent / "other")


def with_a_cut_off_trace(job):
    trace_path(job, 1).write_bytes(trace_path(job, 1).read_bytes()[:9000])


def with_a_namesake(job):
    shutil.copytree(job, job.parent / "again/job")


@pytest.mark.parametrize(
    "arrange", [in_a_folder_for_each_host, beside_another_job, with_a_cut_off_trace, with_a_namesake]
)
@pytest.mark.parametrize("backwards", [False, True])
def test_file_by_file(night, tmp_path, arrange, backwards):
    arrange(copy_example(tmp_path / "in/job"))
    whole = night(status=3 if arrange is with_a_cut_off_trace else 0)
    shards = set((tmp_path / "out/cache/shards").iterdir())
    for path in sorted(
        (path for path in (tmp_path / "in").rglob("*") if path.is_file()), key=lambda path: path.name, reverse=backwards
    ):
        path.unlink()
        assert lockstep("process", tmp_path / "in", "--prune", "--out", tmp_path / "out").returncode in (0, 3)
    assert night() == archived(whole)
    assert set((tmp_path / "out/cache/shards").iterdir()) == shards


def test_what_is_left_may_be_unzipped(night, tmp_path):
    job = copy_example(tmp_path / "in/job")
    whole = night()
    trace_path(job, 0).unlink()
    night()
    trace_path(job, 1).with_suffix("").write_bytes(gzip.decompress(trace_path(job, 1).read_bytes()))
    trace_path(job, 1).unlink()
    assert night() == archived(whole)


def test_a_damaged_file_can_be_taken_away(night, tmp_path):
    job = copy_example(tmp_path / "in/job")
    with_a_cut_off_trace(job)
    night(status=3)
    trace_path(job, 1).unlink()
    assert night() == process(job, out=tmp_path / "fresh").runs


def test_a_new_job_in_the_folder_of_an_archived_one(night, tmp_path):
    job = simulate(tmp_path / "in/job", "--dp 4 --seed 1")
    first = night()["job"]
    for path in job.iterdir():
        path.unlink()
    night()
    simulate(job, "--dp 4 --seed 2")
    assert night() == process(job, out=tmp_path / "fresh").runs | {"job~1": first | {"name": "job~1", "archived": True}}


def test_files_that_cannot_be_read_for_a_night(night, tmp_path):
    job = copy_example(tmp_path / "in/job")
    whole = night()
    for path in job.glob("*.gz"):
        path.chmod(0)
    entry = night(status=3, prefix=AS_ORDINARY_USER)["job"]
    assert (entry["metrics"], entry["status"], len(entry["problems"])) == (whole["job"]["metrics"], "partial", 4)
    for path in job.glob("*.gz"):
        path.chmod(0o644)
    assert night() == whole

    job.parent.chmod(0)
    assert night(status=1, prefix=AS_ORDINARY_USER) == whole
    job.parent.chmod(0o755)


def test_a_path_within_a_run_does_not_shrink_it(night, tmp_path):
    job = copy_example(tmp_path / "in/job")
    whole = night()
    assert night(trace_path(job, 0)) == whole


def test_namesakes_with_a_file_in_common_are_two_runs_and_keep_their_names(night, tmp_path):
    for seed, parent in enumerate("ab"):
        job = simulate(tmp_path / "in" / parent / "run", f"--dp 4 --seed {seed}")
        (job / "results.json").write_text('{"median_ttft_ms": 9, "median_tpot_ms": 2}')
        night(tmp_path / "in" / parent)
    both = night()
    assert both.keys() == {"a/run", "b/run"}
    assert night(tmp_path / "in/a") == both


def test_a_failed_run_moves_like_any_other(night, tmp_path):
    (tmp_path / "in/bad").mkdir(parents=True)
    trace_path(tmp_path / "in/bad", 0).write_bytes(b"")
    before = night(status=3)
    assert night((tmp_path / "in").rename(tmp_path / "moved"), status=3) == before
