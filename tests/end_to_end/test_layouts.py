"""However a job's files were saved, named and filed, it is the same run."""

import bz2
import gzip
import json
import lzma
import shutil

import pytest

from support.cards import CARD
from support.program import (
    EXAMPLES,
    copy_example,
    culprits,
    edit_traces,
    load_trace,
    lockstep,
    process,
    save_trace,
    trace_path,
    zstd,
)
from support.synthetic import START_US, write_job


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return process(EXAMPLES / "slow-rank-3", out=tmp_path_factory.mktemp("clean")).only_run | {"name": "job"}


@pytest.fixture
def job(tmp_path):
    return copy_example(tmp_path / "in/job")


def only_run(job):
    return process(job.parent, out=job.parents[1] / "out").only_run


ENCODINGS = {
    "plain": lambda text: text,
    "zstd": zstd,
    "zstd frames": lambda text: zstd(text[:999]) + zstd(text[999:]),
    "gzip members": lambda text: b"".join(gzip.compress(text[at : at + 9999]) for at in range(0, len(text), 9999)),
    "gzip twice": lambda text: gzip.compress(gzip.compress(text)),
    "gzip padded": lambda text: gzip.compress(text) + bytes(512),
    "BOM and CRLF": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "numbers with a point": lambda text: json.dumps(
        json.loads(text, parse_int=lambda n: float(n) if len(n) < 6 else int(n))
    ).encode(),
    "UTF-16": lambda text: text.decode().encode("utf-16"),
    "minified and sorted": lambda text: json.dumps(json.loads(text), sort_keys=True, separators=(",", ":")).encode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_are_known_by_content(job, clean, encoding):
    for path in job.glob("*.gz"):
        path.write_bytes(ENCODINGS[encoding](gzip.decompress(path.read_bytes())))
    assert only_run(job) == clean


@pytest.mark.parametrize(
    "layout",
    [
        "rank{rank}/trace.json.gz",
        "profile_traces/iteration_10/rank{rank}_trace.json.gz",
        "plugins/profile/2026_01_02/w{rank}.trace.json.gz",
        "{host}/{rank}.json.gz",
        "{host}/logs/profile/{rank}.json.gz",
        "logs/tb/worker {rank} é.gz",
        "{host}{letter}",
    ],
)
def test_parts_of_a_job_belong_to_it(job, clean, layout):
    for rank in range(4):
        target = job / layout.format(rank=rank, host=["ant", "bee"][rank // 2], letter="wxyz"[rank])
        target.parent.mkdir(parents=True, exist_ok=True)
        trace_path(job, rank).rename(target)
    assert only_run(job) == clean


@pytest.mark.parametrize(("newline", "encoding"), [("\r\n", "utf-8-sig"), ("\r", "utf-8"), ("\n", "utf-16")])
def test_a_card_however_it_was_saved(job, tmp_path, newline, encoding):
    expected = process(job, out=tmp_path / "a").table("cards")
    card = job / "workload_card.yaml"
    (job / "notes.yml").write_text(card.read_text(), encoding=encoding, newline=newline)
    card.unlink()
    assert process(job, out=tmp_path / "b").table("cards") == expected != []


def test_copies_count_once(job, clean):
    save_trace(job / "unzipped.json", load_trace(trace_path(job, 1)))
    (job / "link.json.gz").symlink_to(trace_path(job, 2))
    (job / "loop").symlink_to(job)
    (job.parent / "a-latest").symlink_to(job)
    assert only_run(job) == clean


def test_files_given_one_by_one_are_one_run(job, clean, tmp_path):
    assert process(*job.iterdir(), job, out=tmp_path / "out").only_run == clean


@pytest.mark.parametrize(
    "name",
    [
        "rank{}.json",
        "kineto_trace_{}.json",
        "gpu{}.json",
        "run7_{}_step10.json",
        "lora_rank16_{}.json",
        "rank_{}/t.json",
        "n{0}/rank{0}.json",
    ],
)
def test_a_rank_comes_from_the_name_if_the_trace_has_none(job, name):
    for rank in range(4):
        trace = load_trace(trace_path(job, rank))
        del trace["distributedInfo"]
        trace_path(job, rank).unlink()
        save_trace(job / name.format(rank), trace)
    entry = only_run(job)
    assert (entry["ranks_read"], entry["world_size"], culprits(entry)) == (4, 4, [("slow_rank", "compute", [3])])


@pytest.mark.parametrize("first_step", [2, 12])
def test_successive_captures_are_windows_of_one_run(tmp_path, first_step):
    write_job(tmp_path / "job/iteration_10", steps=2, slow={3: 1.4})
    later = {"start_us": START_US + 600e6, "clock_offsets_us": {1: 4000}, "seed": 2}
    write_job(tmp_path / "job/iteration_20", steps=2, slow={3: 1.4}, first_step=first_step, **later)
    entry = process(tmp_path / "job", out=tmp_path / "out").only_run
    assert (entry["name"], entry["coverage"]["steps"], culprits(entry)) == ("job", 4, [("slow_rank", "compute", [3])])
    assert entry["coverage"]["matched_calls"] == entry["coverage"]["calls"]


def write_windows(job, layout):
    for turn in range(2):
        window = write_job(job.parent / "window", steps=2, first_step=2 + 10 * turn, start_us=START_US + 600e6 * turn)
        for rank in range(8):
            target = job / layout.format(turn=turn, rank=rank)
            target.parent.mkdir(parents=True, exist_ok=True)
            (window / f"rank{rank}_trace.json.gz").rename(target)
    return job


@pytest.mark.parametrize(
    "folder",
    ["global_step_{turn}", "epoch {turn}", "capture{turn}", "steps_{turn}0-{turn}2", "step_{turn}_rank_{rank}"],
)
def test_captures_in_folders_that_are_named_for_them(tmp_path, folder):
    entry = process(write_windows(tmp_path / "job", folder + "/{rank}.json.gz"), out=tmp_path / "out").only_run
    assert (entry["name"], entry["ranks_read"], entry["coverage"]["steps"]) == ("job", 8, 4)


def test_a_card_joins_captures_of_the_same_processes_in_any_folders(tmp_path):
    job = write_windows(tmp_path / "job", "2026-01-0{turn}/{rank}.json.gz")
    assert len(process(job, out=tmp_path / "a").runs) == 2
    (job / "card.yaml").write_text(CARD)
    shutil.copytree(job / "2026-01-00", job / "backup")
    entry = process(job, out=tmp_path / "b").only_run
    assert (entry["name"], entry["ranks_read"], entry["coverage"]["steps"]) == ("job", 8, 4)
    write_job(job / "another job", seed=2)
    assert len(process(job, out=tmp_path / "c").runs) == 4


@pytest.mark.parametrize(
    ("suffix", "pack", "remedy"),
    [
        (".xz", lzma.compress, "unxz"),
        (".bz2", bz2.compress, "bunzip2"),
        ("", lambda _: b"version https://git-lfs.github.com/spec/v1\nsize 5\n", "git lfs pull"),
    ],
)
def test_a_trace_that_is_still_packed_is_reported_with_the_remedy(job, tmp_path, suffix, pack, remedy):
    (job / f"rank1.pt.trace.json{suffix}").write_bytes(pack(gzip.decompress(trace_path(job, 1).read_bytes())))
    trace_path(job, 1).unlink()
    (problem,) = process(job, out=tmp_path / "out", status=3).only_run["problems"]
    assert remedy in problem["message"]


@pytest.mark.parametrize("prefixes", [("before", "after"), ("job1", "job2")])
def test_two_jobs_in_one_folder_are_two_runs(tmp_path, prefixes):
    (tmp_path / "mixed").mkdir()
    for prefix, example in zip(prefixes, ["healthy", "slow-rank-3"], strict=True):
        for rank in range(4):
            shutil.copy(trace_path(EXAMPLES / example, rank), tmp_path / f"mixed/{prefix}_rank{rank}.json.gz")
    runs = process(tmp_path / "mixed", out=tmp_path / "out").runs
    assert [runs[f"mixed/{prefix}"]["verdict"] for prefix in prefixes] == ["healthy", "degraded"]


def test_a_whole_job_in_a_folder_named_like_a_part(tmp_path):
    for name, example in [("rank8", "healthy"), ("rank16", "slow-rank-3")]:
        (copy_example(tmp_path / "lora" / name, example) / "workload_card.yaml").unlink()
    assert process(tmp_path / "lora", out=tmp_path / "out").runs.keys() == {"rank8", "rank16"}


def test_a_conflict_between_the_folders_of_hosts_is_reported(job, tmp_path):
    stray = load_trace(trace_path(job, 0))
    stray["distributedInfo"]["rank"] = 3
    save_trace(job / "host0/stray.json", stray)
    (job / "host1").mkdir()
    for rank in range(4):
        trace_path(job, rank).rename(trace_path(job / f"host{rank // 2}", rank))
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert (entry["ranks_read"], entry["problems"][0]["file"]) == (4, "host0/stray.json")


def test_a_later_job_replaces_only_the_same_run(tmp_path):
    def verdicts(path):
        return {name: entry["verdict"] for name, entry in process(path, out=tmp_path / "out").runs.items()}

    assert verdicts(copy_example(tmp_path / "a/traces")) == {"traces": "degraded"}
    other = copy_example(tmp_path / "b/traces", "healthy")
    for _ in range(2):
        assert verdicts(other) == {"traces": "degraded", "b/traces": "healthy"}
    moved = (tmp_path / "a").rename(tmp_path / "moved")
    assert verdicts(moved) == {"traces": "degraded", "b/traces": "healthy"}
    for rank in range(4):
        trace_path(moved / "traces", rank).unlink()
    assert verdicts(write_job(moved / "traces")) == {"traces": "healthy", "b/traces": "healthy"}


def test_names_are_made_unique_by_their_parents(tmp_path):
    for path in ["a/x/run", "b/x/run", "b/y/run", "b/other"]:
        copy_example(tmp_path / "in" / path)
    assert list(process(tmp_path / "in", out=tmp_path / "out").runs) == ["a/x/run", "b/x/run", "other", "y/run"]


def test_hosts_come_from_a_list_and_are_never_guessed(job):
    edit_traces(job, lambda trace: trace.pop("host_name"))
    assert only_run(job)["findings"][0]["hosts"] == []
    (job / "hosts.txt").write_text("gpu-[09-10]\n")
    assert only_run(job)["findings"][0]["hosts"] == ["gpu-10"]


def test_the_input_is_never_written_to(job):
    before = sorted(job.iterdir())
    for path in [job, job.parent]:
        assert lockstep("process", path, "--out", job).returncode == 2
    assert sorted(job.iterdir()) == before


def test_the_output_may_lie_above_the_input(job, clean):
    for _ in range(2):
        assert process(job, out=job.parent).only_run == clean


def test_an_output_inside_the_collection_is_not_input(job, clean):
    for _ in range(2):
        assert process(".", out=job.parent / "results", cwd=job.parent).only_run == clean
