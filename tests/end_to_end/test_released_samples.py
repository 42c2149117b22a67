"""Everything that a release has stored still opens whole. tests/released/record.py makes the samples."""

import json
import re
import shutil

import h5py
import pytest

from support.leaks import manifest_of, public, revealed, share
from support.program import BUILD, EXAMPLE_METRICS, EXAMPLES, PROJECT, Output, culprits, lockstep, process
from support.released import MARKERS, SAMPLES, contents_of_cache, unpack, versions_of_the_program
from support.servers import get, series, serving
from support.sql import ask

FOLDERS = ["internal", "public", "search"]
SLOW = "slow-rank-3"


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def sample(request, tmp_path):
    return unpack(request.param, tmp_path / "sample")


def succeed(*arguments, **options):
    return lockstep(*arguments, status=0, **options).stdout


def answers(sample):
    return json.loads((sample / "answers.json").read_text())


def tables_of(output):
    with h5py.File(output.folder / "results.h5") as results:
        return {name: output.table(name) for name in results if name != "metric_info"}


def assert_same_run(entry, stored):
    """A metric may have another value only under another version."""
    assert (entry["verdict"], culprits(entry)) == (stored["verdict"], culprits(stored))
    for name, metric in stored["metrics"].items():
        if entry["metrics"][name]["version"] == metric["version"]:
            assert entry["metrics"][name]["value"] == pytest.approx(metric["value"]), name


def test_each_version_of_today_has_a_sample(tmp_path):
    newest = unpack(SAMPLES[-1], tmp_path)
    stored = {name: marker.read(marker.file(newest)) for name, marker in MARKERS.items()}
    assert stored == versions_of_the_program(), "add a sample, as docs/compatibility.md describes"


def test_the_docs_list_the_versions_of_today():
    listed = re.findall(r"^\| `(\S+)` \| (\d+) \|", (PROJECT / "docs/compatibility.md").read_text(), re.MULTILINE)
    assert {name: int(version) for name, version in listed} == versions_of_the_program()


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_answers_as_it_did(sample, name):
    output = Output(sample / name)
    assert contents_of_cache(output.folder) == answers(sample)[name]
    values = {
        (run, metric): entry["metrics"][metric]["value"]
        for run, entry in output.runs.items()
        for metric in entry["metrics"]
    }
    rows = ask(output, "SELECT run, name, value FROM metrics")
    assert {(run, metric): value for run, metric, value in rows} == pytest.approx(values)
    findings = [(run, one["summary"]) for run, entry in output.runs.items() for one in entry["findings"]]
    assert ask(output, "SELECT run, summary FROM findings") == findings
    with serving(output.folder, "--since", "100000d") as url:
        assert get(url + "/") == (output.folder / "site/index.html").read_text()
        assert {one.labels.get("run") for one in series(get(url + "/metrics"))} >= set(output.runs)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_is_recomputed_without_its_traces(sample, name):
    output = Output(sample / name)
    shutil.rmtree(sample / "watched")
    shutil.rmtree(sample / "search/trials")
    stored = output.runs
    rows = {table: len(rows) for table, rows in tables_of(output).items()}

    succeed("reprocess", output.folder, "--force")
    assert output.runs.keys() == stored.keys()
    for run, entry in output.runs.items():
        assert_same_run(entry, stored[run])
    assert not [table for table, count in rows.items() if len(output.table(table)) < count]
    succeed("prune", output.folder)
    assert contents_of_cache(output.folder) == answers(sample)[name]


def test_results_that_are_written_again_keep_every_cell(sample):
    output = Output(sample / "search")
    before = tables_of(output)
    succeed("forget", output.folder, max(output.runs))
    last = len(output.runs)
    for table, rows in before.items():
        kept = rows[:last] if table == "runs" else [row for row in rows if row["run"] < last]
        after = [{column: row[column] for column in rows[0]} for row in output.table(table)]
        assert repr(after) == repr(kept), table  # NaN is not equal to itself


def test_a_stored_run_is_studied_like_its_traces(sample, tmp_path):
    folder, traces = sample / "internal", EXAMPLES / SLOW
    stored = Output(folder).runs[SLOW]["metrics"]
    for metric in ("avg_step_time", "p99_collective_wait"):
        printed = succeed("metric", "--trace", folder, "--run", SLOW, "--metric", metric)
        assert float(printed.splitlines()[-1]) == pytest.approx(stored[metric]["value"])

    question = ["--without-stragglers", "--json"]
    from_store = json.loads(succeed("whatif", folder, "--run", SLOW, *question))
    from_traces = json.loads(succeed("whatif", traces, *question))
    for key in ("measured_step_s", "replayed_step_s", "predicted_step_s"):
        assert from_store[key] == pytest.approx(from_traces[key]), key

    today = process(EXAMPLES / "healthy", out=tmp_path / "today")
    succeed("reprocess", folder)
    assert succeed("diff", today.folder, folder, "--run", "healthy", "--run", SLOW) == succeed(
        "diff", EXAMPLES / "healthy", traces
    )


@pytest.mark.parametrize("name", [*FOLDERS, "shared"])
def test_it_verifies(sample, name):
    assert succeed("verify", sample / name).startswith("Verified")


def test_the_key_gives_the_pseudonyms_that_it_gave(sample, tmp_path):
    key, tables = sample / "key", answers(sample)["revealed"]
    assert {name: revealed(sample / name, key) for name in tables} == tables
    (run,) = (sample / "watched/runs").iterdir()
    share("anonymize", run, out=tmp_path / "again", key=key)
    assert revealed(tmp_path / "again", key).items() >= tables["shared"].items()


def test_a_public_folder_takes_more_runs(sample):
    output = Output(sample / "public")
    stored = output.only_run
    process(EXAMPLES / "healthy", *public(sample / "key"), out=output.folder)
    assert len(output.runs) == 2
    assert_same_run(output.runs[stored["name"]], stored)
    assert revealed(output.folder, sample / "key").items() > answers(sample)["revealed"]["public"].items()


def test_a_shared_run_gives_what_it_claims(sample, tmp_path):
    (claimed,) = manifest_of(sample / "shared")["runs"]
    assert_same_run(process(sample / "shared", out=tmp_path / "out").only_run, claimed)


def test_a_watched_job_is_read_whole(sample, tmp_path):
    output = process(sample / "watched/runs", *EXAMPLE_METRICS, out=tmp_path / "out")
    entry = output.only_run
    assert culprits(entry) == [("hang", "not_entered", [1])]
    stored = Output(sample / "internal").runs[entry["name"]]
    assert_same_run(entry, stored)
    calls = [row for row in answers(sample)["internal"]["collectives"] if row[0] == entry["name"]]
    assert contents_of_cache(output.folder)["collectives"] == calls


def test_a_search_goes_on(sample):
    history = sample / "search/history.jsonl"
    before = history.read_text().splitlines()
    job = ["job/tuning.yaml", "--card", "job/workload_card.yaml"]
    on_path = {"PATH": f"{BUILD}:/usr/bin:/bin"}
    succeed("search", *job, "--out", "search", "--max-trials", len(before) + 1, cwd=sample, env=on_path)
    *kept, added = history.read_text().splitlines()
    assert kept == before
    assert json.loads(added)["score"] > 0
    assert len(Output(sample / "search").runs) == len(before) + 1
    succeed("verify", sample / "search")


def test_the_cause_model_still_judges(sample, tmp_path):
    succeed("simulate", "--dp", 4, "--seed", 99, "--fault", "compute:2:30%", "--out", tmp_path / "job")
    entry = process(tmp_path / "job", "--model", sample / "model.json", out=tmp_path / "out").only_run
    assert culprits(entry) == [("slow_rank", "compute", [2])]
    assert entry["cause_model"]


def test_a_table_of_tuned_collectives_is_passed_on_and_kept(sample):
    table = sample / "tuned/tuning.json"
    before = table.read_bytes()
    printed = succeed("tune", "--table", table, "--out", table.parent, "--", "printenv", "LOCKSTEP_TUNE_TABLE")
    assert (printed, table.read_bytes()) == (f"{table}\n", before)
