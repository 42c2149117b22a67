"""The answer does not depend on how the work is spread."""

import pytest

from support.program import EXAMPLES, copy_example, lockstep, process, trace_path
from support.synthetic import write_job


def answer(output):
    return output.report["runs"], output.results_bytes


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """One run that all processes share, some that each get one thread, and damage."""
    root = tmp_path_factory.mktemp("collection")
    clocks = {"clock_offsets_us": {1: 9000, 3: -70}, "drift": {2: 40e-6}}
    write_job(root / "large", tp=4, dp=6, steps=20, args=False, slow={9: 1.2}, slow_link={18: 3}, **clocks)
    write_job(root / "stepless", tp=2, dp=4, steps=30, step_marks=False, slow={1: 1.3})
    for seed in range(4):
        write_job(root / f"small-{seed}", tp=1, dp=2, steps=3, seed=seed)
    cut = trace_path(copy_example(root / "damaged"), 1)
    cut.write_bytes(cut.read_bytes()[:9000])
    (root / "hopeless").mkdir()
    (root / "hopeless/rank0.json").touch()
    return root


@pytest.fixture(scope="module")
def expected(collection, tmp_path_factory):
    return answer(process(collection, "--threads", 1, out=tmp_path_factory.mktemp("alone"), status=3))


@pytest.mark.parametrize(("processes", "threads"), [(None, 5), (1, 1), (2, 1), (3, 2), (7, 1)])
def test_results_are_identical_to_the_byte(collection, expected, tmp_path, processes, threads):
    assert answer(process(collection, "--threads", threads, out=tmp_path, processes=processes, status=3)) == expected


@pytest.mark.parametrize("processes", [1, 2, 3, 7])
def test_real_traces_give_one_answer(data, tmp_path, processes):
    paths = [data / "kineto/param-dlrm-8rank", data / "fault-lab/gloo-02", data / "fault-lab/gloo-05"]
    assert answer(process(*paths, out=tmp_path / "a", processes=processes)) == answer(
        process(*paths, out=tmp_path / "b")
    )


@pytest.mark.parametrize("path", [EXAMPLES / "slow-rank-3", trace_path(EXAMPLES / "healthy", 0)])
def test_more_processes_than_files(tmp_path, path):
    assert answer(process(path, out=tmp_path / "a", processes=7)) == answer(process(path, out=tmp_path / "b"))


def test_only_one_process_speaks(tmp_path):
    result = lockstep("process", EXAMPLES, "--out", tmp_path, processes=3)
    assert result.stdout.count("1 finding") == 1


def test_a_missing_path_ends_every_process_and_writes_nothing(tmp_path):
    result = lockstep("process", EXAMPLES, tmp_path / "unmounted", "--out", tmp_path / "out", processes=3)
    assert result.returncode == 1
    assert result.stderr.count("unmounted: No such file") == 1
    assert not (tmp_path / "out").exists()


def test_no_launcher_needs_no_environment(tmp_path):
    assert process(EXAMPLES, out=tmp_path, prefix=["env", "-i"]).runs.keys() == {"healthy", "slow-rank-3"}
