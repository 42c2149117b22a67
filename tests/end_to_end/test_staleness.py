"""A job redoes what is stale and nothing else, and ends where a first job would."""

import json
import os
import shutil

import h5py
import pytest

from support.files import json_lines, snapshot
from support.meddler import meddled
from support.program import EXAMPLES, Output, copy_example, lockstep, process, run, trace_path
from support.simulated import simulate

KERNELS = "-- combine: sum\nSELECT count(*) FROM events WHERE kind = 'kernel'"
WAIT = "SELECT (SELECT sum(wait_ns) FROM collectives) + (SELECT sum(idle_ns) FROM steps)"


class Site:
    """A collection of two runs, and its output folder."""

    def __init__(self, root):
        self.root, self.traces, self.sql = root, root / "traces", root / "sql"
        self.output = Output(root / "out")
        self.cpu = copy_example(self.traces / "cpu")
        self.gpu = self.traces / "gpu"
        simulate(self.gpu, "--tp 2 --dp 2")
        self.describe_gpu(batch_size=8)
        self.sql.mkdir()
        (self.sql / "kernels.sql").write_text(KERNELS)
        self.process()

    def describe_gpu(self, batch_size, description="first"):
        (self.gpu / "workload_card.yaml").write_text(
            f"description: {description}\nworkload:\n  model: {{phase: training}}\n"
            "  hardware: {xpu_spec: {total_count: 4}}\n"
            f"  data: {{batch_size: {batch_size}, seq_len: 128}}\n"
        )

    def redone(self, *command, status=0, **options):
        self.result = lockstep(*command, "--stats", self.root / "stats", status=status, **options)
        return {entry["run"]: entry["parts"] for entry in json.loads((self.root / "stats").read_text())["redone"]}

    def process(self, *arguments, **options):
        return self.redone(
            "process", self.traces, "--metrics-dir", self.sql, "--out", self.output.folder, *arguments, **options
        )

    def reprocess(self, *arguments, **options):
        return self.redone("reprocess", self.output.folder, *arguments, **options)

    def fresh_results(self):
        shutil.rmtree(self.root / "fresh", ignore_errors=True)
        return process(self.traces, "--metrics-dir", self.sql, out=self.root / "fresh").results_bytes

    def make_outdated(self, metric, value):
        """As if an earlier version of the metric had given this value."""
        with h5py.File(self.output.folder / "results.h5", "r+") as results:
            table = results["metrics"]
            for row, name in enumerate(table["name"].asstr()[:]):
                if name == metric:
                    table["version"][row], table["value"][row] = 0, value

    @property
    def results(self):
        return self.output.results_bytes

    @property
    def parsed(self):
        return self.output.report["work"]["files_parsed"]

    @property
    def changes(self):
        return json_lines(self.output.folder / "changes.jsonl")

    @property
    def shards(self):
        return set((self.output.folder / "cache/shards").iterdir())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_nothing_is_redone_or_even_opened_if_nothing_changed(site):
    site.process()  # by now the files have been at rest
    before = site.results
    result = run(*meddled(file=".trace.json", signal=9), "process", site.traces, "--out", site.output.folder)
    assert "Nothing to redo in 2 runs" in result.stdout
    assert (site.parsed, site.results, site.changes) == (0, before, [])


def test_a_new_or_changed_trace_redoes_its_shard_and_its_run(site):
    shutil.copy(trace_path(EXAMPLES / "healthy", 0), trace_path(site.cpu, 0))
    assert (site.process(), site.parsed) == ({"cpu": ["everything"]}, 1)
    simulate(site.traces / "added", "--dp 3")
    assert (site.process(), site.parsed) == ({"added": ["everything"]}, 3)
    assert site.results == site.fresh_results()


def test_a_file_changed_in_place_is_noticed_though_its_size_and_time_are_not(site):
    simulate(site.traces / "plain", "--dp 2 --plain")
    site.process()
    site.process()
    path = min((site.traces / "plain").glob("*.json"))
    before = path.stat()
    with path.open("r+b") as file:
        text = file.read()
        file.seek(0)
        file.write(text.replace(b"aten::mm", b"aten::mv"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (site.process(), site.parsed) == ({"plain": ["everything"]}, 1)


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_collection_is_still_cached(site, move):
    before = site.output.runs
    site.traces = move(site.traces, site.root / "elsewhere")
    assert (site.process(), site.parsed, site.output.runs) == ({}, 0, before)


def test_a_card_redoes_the_metrics_only_if_they_can_see_the_change(site):
    site.describe_gpu(batch_size=8, description="reworded")
    assert site.process() == {}
    assert site.results == site.fresh_results()

    before = site.output.runs["gpu"]["metrics"]["tokens_per_second_per_device"]["value"]
    site.describe_gpu(batch_size=16)
    assert site.process() == {"gpu": ["built-in metrics"]}
    assert site.results == site.fresh_results()
    (change,) = site.changes
    assert (change["metric"], change["from"], change["to"]) == ("tokens_per_second_per_device", before, 2 * before)
    assert change["reasons"] == ["its card changed"]


def test_a_list_of_hosts_redoes_its_run(site):
    simulate(site.traces / "old", "--dp 2 --format 2023 --plain")
    for number, path in enumerate(sorted((site.traces / "old").glob("*.json"))):
        trace = json.loads(path.read_text())
        trace.pop("host_name", None)
        path.unlink()
        (path.parent / f"rank{number}.json").write_text(json.dumps(trace))
    site.process()
    (site.traces / "old/hosts.txt").write_text("left\nright\n")
    assert site.process() == {"old": ["everything"]}
    assert site.results == site.fresh_results()


@pytest.mark.parametrize("processes", [None, 3])
def test_sql_files_are_redone_one_by_one_without_the_traces(site, processes):
    (site.sql / "a_wait.sql").write_text(WAIT)
    expected = site.fresh_results()
    shutil.move(site.traces, site.root / "away")
    assert site.reprocess("--metrics-dir", site.sql, processes=processes) == {
        "cpu": ["a_wait.sql"],
        "gpu": ["a_wait.sql"],
    }
    assert site.results == expected
    assert site.reprocess() == {}

    before = site.output.runs["gpu"]["metrics"]["kernels"]
    (site.sql / "kernels.sql").write_text(KERNELS.replace("count(*)", "2 * count(*)"))
    assert site.reprocess("--metrics-dir", site.sql, processes=processes)["gpu"] == ["kernels.sql"]
    after = site.output.runs["gpu"]["metrics"]["kernels"]
    assert {key: site.changes[-1][key] for key in ["run", "metric", "from", "to", "from_version", "to_version"]} == {
        "run": "gpu",
        "metric": "kernels",
        "from": before["value"],
        "to": 2 * before["value"],
        "from_version": before["version"],
        "to_version": after["version"],
    }
    assert [change["metric"] for change in site.changes] == ["a_wait", "a_wait", "kernels"]


@pytest.mark.parametrize("processes", [None, 3])
def test_a_new_version_of_a_metric_is_worked_out_from_the_folder_alone(site, processes):
    expected = site.results
    shutil.rmtree(site.traces)
    site.make_outdated("avg_step_time", 7.0)
    before = snapshot(site.output.folder)
    said = lockstep("reprocess", site.output.folder, "--dry-run").stdout
    assert "gpu: built-in metrics, since avg_step_time went from version 0 to 1" in said
    assert snapshot(site.output.folder) == before

    assert site.reprocess(processes=processes) == {"cpu": ["built-in metrics"], "gpu": ["built-in metrics"]}
    assert site.results == expected
    assert [(c["run"], c["from"], c["from_version"], c["to_version"]) for c in site.changes] == [
        ("cpu", 7.0, 0, 1),
        ("gpu", 7.0, 0, 1),
    ]


def test_the_replay_is_redone_only_for_the_metrics_that_come_from_it(site):
    def sweep(spoil=False):
        with h5py.File(site.output.folder / "results.h5", "r+") as results:
            steps = results["sweep/step"]
            if spoil:
                steps[:] = 1
            return list(steps[:])

    expected = site.results
    spoilt = sweep(spoil=True)
    site.make_outdated("avg_step_time", 7.0)
    site.reprocess()
    assert sweep() == spoilt
    site.make_outdated("scale_up_bw_utility", 7.0)
    site.reprocess()
    assert site.results == expected


def test_a_value_that_cannot_be_brought_up_to_date_is_kept_but_not_ranked(site):
    shutil.rmtree(site.cpu)
    site.make_outdated("avg_step_time", 7.0)
    for shard in site.shards:
        shard.unlink()
    site.process()
    assert "cpu is stale, and stays as it was" in site.result.stderr
    assert site.output.runs["cpu"]["metrics"]["avg_step_time"]["value"] == 7.0
    cpu, gpu = site.output.benchmark_data["rows"]
    assert cpu["metrics"]["avg_step_time"] is None
    assert "only version 0" in cpu["lockstep"]["reasons"]["avg_step_time"]
    assert gpu["metrics"]["avg_step_time"] > 0
    assert 'lockstep_avg_step_time_seconds{run="cpu"}' not in site.output.prometheus_text
    site.reprocess(status=3)


def test_a_dry_run_names_the_files_and_runs_and_writes_nothing(site):
    def said(out):
        return lockstep("process", site.traces, "--out", out, "--dry-run", status=0).stdout

    assert "Would read 8 new or changed files" in said(site.root / "new")
    assert not (site.root / "new").exists()
    (site.cpu / "notes.txt").write_text("It ran well.\n")
    assert said(site.output.folder) == "Nothing to redo in 2 runs.\n"
    shutil.rmtree(site.gpu)
    shutil.copy(trace_path(EXAMPLES / "healthy", 0), trace_path(site.cpu, 0))
    assert said(site.output.folder).splitlines() == [
        "Would read 1 new or changed file, and add any new runs in them:",
        f"  {trace_path(site.cpu, 0)}",
        "Would archive gpu: files of it are gone.",
        "Would redo 1 of 2 runs:",
        "  cpu: everything, since files in its folder are new or changed",
    ]


def test_a_purged_run_is_archived_until_it_returns_or_is_forgotten(site):
    other = copy_example(site.root / "other", "healthy")
    before = process(other, out=site.output.folder).runs
    shutil.move(site.gpu, site.root / "away")
    assert site.process("--prune", "--since", "all") == {}
    assert site.output.runs == before | {"gpu": before["gpu"] | {"archived": True}}
    assert 'lockstep_run_archived{run="gpu"} 1' in site.output.prometheus_text
    assert site.reprocess("--force")["gpu"] == ["everything"]
    assert site.output.runs["gpu"] == before["gpu"] | {"archived": True}

    shutil.move(site.root / "away", site.gpu)
    assert (site.process(), site.output.runs) == ({}, before)
    shutil.rmtree(site.gpu)
    assert lockstep("forget", site.output.folder, "gpu").returncode == 0
    site.process()
    assert site.output.runs.keys() == {"cpu", "other"}


def test_a_purge_that_takes_several_nights_loses_nothing(site):
    whole = site.output.runs["cpu"]
    for rank in range(4):
        trace_path(site.cpu, rank).unlink()
        site.process("--prune")
        assert ("cpu has lost rank0" in site.result.stderr) == (rank == 0)
        assert site.output.runs["cpu"] == whole | {"archived": True}
    shutil.rmtree(site.gpu)
    site.process("--prune")
    assert [entry["archived"] for entry in site.output.runs.values()] == [True, True]
    assert len(site.shards) == 8


def test_what_is_left_of_a_run_is_analysed_on_request(site):
    trace_path(site.cpu, 0).unlink()
    site.process("--force")
    assert site.results == site.fresh_results()


def test_pruning_takes_only_the_shards_that_nothing_uses(site):
    shutil.copy(trace_path(EXAMPLES / "healthy", 0), trace_path(site.cpu, 0))
    site.process()
    assert "Would remove 1 unused shard" in lockstep("prune", site.output.folder, "--dry-run").stdout
    assert len(site.shards) == 9
    assert "Removed 1 unused shard" in lockstep("prune", site.output.folder).stdout
    assert len(site.shards) == 8
    assert (site.process(), site.parsed) == ({}, 0)


def test_every_real_run_can_be_redone_from_its_folder_alone(data, tmp_path):
    out = tmp_path / "out"
    assert lockstep("process", data, "--prune", "--out", out).returncode in (0, 3)
    expected = (out / "results.h5").read_bytes()
    assert lockstep("reprocess", out, "--force").returncode == 0
    assert (out / "results.h5").read_bytes() == expected
    assert "Nothing to redo" in lockstep("process", data, "--out", out).stdout
    assert Output(out).report["work"]["files_parsed"] == 0
