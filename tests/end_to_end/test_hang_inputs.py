"""How dumps and logs become runs, what is refused, and what is stored."""

import gzip
import json
import os
import pickle

import h5py
import pytest

from support.dumps import Call, Job, start_line, timeout_lines, write_dumps
from support.files import write
from support.hangs import as_gloo, hung_log, stopped_job
from support.program import copy_example, culprits, lockstep, need_tool, process, run


@pytest.mark.parametrize(
    "name",
    [
        "_dump_{}",
        "fr_trace_{}.json",
        "job77_rank{}_step900.pkl",
        "{}.pickle",
        "rank{}/dump",
        "try2-gpu{}-1750000000",
        "{}/dump",
        "r{}/fr",
    ],
)
def test_a_dumps_rank_comes_from_its_name(diagnose, tmp_path, name):
    dumps = Job({}, [[Call("0")] * (2 if rank == 3 else 3) for rank in range(4)]).dumps()
    entry = diagnose(write_dumps(tmp_path / "job", dumps, name))
    assert (entry["name"], culprits(entry)) == ("job", [("hang", "not_entered", [3])])


@pytest.mark.parametrize("name", ["fr_{0}_40{0}7", "fr_{0}.10{0}.pkl", "fr_40{0}7_{0}", "host/{0}/dump"])
def test_a_gloo_dumps_rank_is_the_number_that_runs_from_zero(diagnose, tmp_path, name):
    write_dumps(tmp_path / "job", as_gloo(stopped_job().dumps(), failed=[]), name)
    entry = diagnose(tmp_path / "job")
    assert (entry["world_size"], culprits(entry)) == (8, [("hang", "not_entered", [5])])


def test_numbered_folders_are_ranks_only_within_their_own_job(tmp_path):
    for rank, dump in as_gloo(stopped_job().dumps(), failed=[]).items():
        write_dumps(tmp_path / f"in/first/node{rank // 2}", {rank: dump}, "{}/dump")
    write_dumps(tmp_path / "in/second", as_gloo(stopped_job(rank=2).dumps(), failed=[]), "{}/dump")
    runs = process(tmp_path / "in", out=tmp_path / "out").runs
    assert {name: culprits(entry) for name, entry in runs.items()} == {
        "first": [("hang", "not_entered", [5])],
        "second": [("hang", "not_entered", [2])],
    }


def test_a_dumps_rank_comes_from_its_groups_whatever_its_name(diagnose, tmp_path):
    dumps = dict(zip("hgfedcba", stopped_job().dumps().values(), strict=True))
    assert culprits(diagnose(dumps)) == [("hang", "not_entered", [5])]


def test_copies_in_any_format_count_once(diagnose, tmp_path):
    dumps = stopped_job().dumps()
    folder = write_dumps(write_dumps(tmp_path / "job", dumps), dumps, "copy-{}.json")
    write(folder / "fr_trace_0.gz", gzip.compress(pickle.dumps(dumps[0], protocol=5)))
    assert run(need_tool("zstd"), "--rm", folder / "fr_trace_1", folder / "copy-1.json").returncode == 0
    entry = diagnose(folder)
    assert (entry["ranks_read"], entry["status"], culprits(entry)) == (8, "ok", [("hang", "not_entered", [5])])


def test_hosts_folders_are_one_run_and_two_jobs_in_a_folder_are_two(tmp_path):
    for rank, dump in stopped_job().dumps().items():
        write_dumps(tmp_path / f"in/spread/node-{rank // 4}", {rank: dump})
    write_dumps(tmp_path / "in/both", stopped_job(rank=2).dumps(), "first_{}")
    write_dumps(tmp_path / "in/both", Job.training(tp=2, dp=4).dumps(), "second_{}")
    runs = process(tmp_path / "in", out=tmp_path / "out").runs
    assert {name: culprits(entry) for name, entry in runs.items()} == {
        "spread": [("hang", "not_entered", [5])],
        "both/first": [("hang", "not_entered", [2])],
        "both/second": [],
    }


@pytest.mark.parametrize(
    ("start_file", "timeout_file"),
    [
        ("train.out", "train.err"),
        ("train_{}.log", "train_{}.log"),
        ("nccl.{}.log", "train.log"),
        ("{}/stdout.log", "{}/stderr.log"),
    ],
)
def test_a_jobs_several_logs_are_one_run(diagnose, tmp_path, start_file, timeout_file):
    texts = {}
    for rank in range(4):
        texts.setdefault(start_file.format(rank), []).append(start_line(rank, 4))
        texts.setdefault(timeout_file.format(rank), []).append("" if rank == 2 else timeout_lines(rank))
    for name, lines in texts.items():
        write(tmp_path / "job" / name, "".join(lines))
    entry = diagnose(tmp_path / "job")
    assert (entry["name"], culprits(entry)) == ("job", [("hang", "silent", [2])])


def test_two_jobs_logs_are_two_runs_and_other_text_is_none(tmp_path):
    write(tmp_path / "logs/slurm-1.out", hung_log())
    write(tmp_path / "logs/slurm-2.out", "".join(start_line(rank, 4, communicator=0xDEF) for rank in range(4)))
    write(tmp_path / "logs/notes.txt", "try a longer NCCL timeout\n")
    runs = process(tmp_path / "logs", out=tmp_path / "out").runs
    assert {name: entry["verdict"] for name, entry in runs.items()} == {
        "logs/slurm-1": "hung",
        "logs/slurm-2": "unknown",
    }


@pytest.mark.parametrize(("dumps", "logs"), [(".", "."), ("dumps", "logs")])
def test_traces_dumps_and_a_log_are_one_run(diagnose, tmp_path, dumps, logs):
    folder = copy_example(tmp_path / "job")
    job = Job.training(dp=4)
    write_dumps(folder / dumps, job.stop(1, before=6).dumps())
    write(folder / logs / "train.log", "SLURM_JOB_ID=77\n" + "".join(timeout_lines(r, sequence=4) for r in (0, 2, 3)))
    entry = diagnose(folder)
    assert (entry["name"], entry["verdict"], entry["findings"][0]["job_id"]) == ("job", "hung", "77")
    assert culprits(entry) == [("hang", "not_entered", [1]), ("slow_rank", "compute", [3])]
    assert entry["metrics"]["avg_step_time"]["value"] > 0


def test_an_ordinary_log_beside_traces_changes_nothing(diagnose, tmp_path):
    folder = copy_example(tmp_path / "job")
    before = diagnose(folder)
    write(folder / "slurm-9.out", "[INFO] step 1 loss 2.5\nTimed out waiting for a file\n")
    assert diagnose(folder) == before


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickle_that_would_run_code_is_refused(diagnose, tmp_path):
    dumps = stopped_job().dumps()
    dumps[0]["entries"].append(RunsCode(tmp_path / "made"))
    entry = diagnose(dumps, status=3)
    (problem,) = entry["problems"]
    assert problem["file"] == "fr_trace_0"
    assert "would import or call code (opcode GLOBAL" in problem["message"]
    assert not (tmp_path / "made").exists()
    assert culprits(entry) == [("hang", "not_entered", [5])]


@pytest.mark.parametrize("protocol", [0, 1])
def test_the_oldest_pickles_are_read_and_refused_alike(diagnose, tmp_path, protocol):
    dumps = stopped_job().dumps()
    dumps[0]["entries"].append(RunsCode(tmp_path / "made"))
    for rank, dump in (dumps | {1: RunsCode(tmp_path / "made")}).items():
        write(tmp_path / f"job/fr_trace_{rank}", pickle.dumps(dump, protocol))
    entry = diagnose(tmp_path / "job", status=3)
    assert ["would import or call code" in problem["message"] for problem in entry["problems"]] == [True, True]
    assert (entry["ranks_read"], culprits(entry)) == (6, [("hang", "not_entered", [5])])


@pytest.mark.parametrize("name", ["fr_trace_{}", "fr_trace_{}.json"])
@pytest.mark.parametrize("kept", [0, 10, 900])
def test_a_rank_whose_dump_is_cut_off_is_reported_and_not_blamed(diagnose, tmp_path, name, kept):
    folder = write_dumps(tmp_path / "job", stopped_job().dumps(), name)
    os.truncate(folder / name.format(4), kept)
    entry = diagnose(folder, status=3)
    assert [problem["file"] for problem in entry["problems"]] == [name.format(4)]
    assert entry["status"] == "partial"
    assert culprits(entry) == [("hang", "not_entered", [5])]


def test_a_dump_without_a_rank_asks_for_one(tmp_path):
    write_dumps(tmp_path / "job", {"": Job.training(dp=2).dumps()[0]}, "recorder")
    result = lockstep("process", tmp_path / "job", "--out", tmp_path / "out")
    assert result.returncode == 3
    assert "recorder: left out, because neither the dump nor its name gives a rank" in result.stderr


def test_the_answer_is_the_same_from_any_processes_and_from_the_cache(tmp_path):
    job = Job.training(tp=4, dp=8, pp=4)
    write_dumps(tmp_path / "in/large", job.stop(77, before=15).dumps(ahead=3))
    write_dumps(tmp_path / "in/small", stopped_job().dumps())
    write(tmp_path / "in/logged/train.log", hung_log())
    alone = process(tmp_path / "in", out=tmp_path / "out").report
    assert [entry["findings"][0]["ranks"] for entry in alone["runs"]] == [[77], [2], [5]]
    assert process(tmp_path / "in", out=tmp_path / "spread", processes=3).report["runs"] == alone["runs"]
    again = process(tmp_path / "in", out=tmp_path / "out", processes=2).report
    assert (again["runs"], again["work"]) == (alone["runs"], {"files_parsed": 0, "files_cached": 137})
    for shard in (tmp_path / "out/cache").rglob("*.h5"):
        os.truncate(shard, 100)
    assert process(tmp_path / "in", out=tmp_path / "out").report["runs"] == alone["runs"]


def test_no_stack_frame_or_line_of_a_log_is_stored(tmp_path):
    dumps = stopped_job().dumps()
    for dump in dumps.values():
        for entry in dump["entries"]:
            entry["frames"] = [{"filename": "/home/ada/train.py", "name": "main", "line": 3}]
            entry["process_group"] = (entry["process_group"][0], "/home/ada/groups")
        dump["pg_config"] = {}
    write(write_dumps(tmp_path / "job", dumps) / "train.log", "USER=ada /home/ada\n" + timeout_lines(0, sequence=4))
    output = process(tmp_path / "job", out=tmp_path / "out")
    assert output.only_run["verdict"] == "hung"
    assert "ada" not in json.dumps(output.report)
    for shard in (output.folder / "cache").rglob("*.h5"):
        with h5py.File(shard) as tables:
            assert b"ada" not in tables["texts"][:].tobytes() + tables["header_texts"][:].tobytes()
