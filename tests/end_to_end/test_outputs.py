"""The output folder, read with other people's libraries."""

import gzip
import shutil

import h5py
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.program import (
    EXAMPLES,
    PROJECT,
    Output,
    copy_example,
    culprits,
    lockstep,
    need_tool,
    process,
    run,
    trace_path,
)
from support.synthetic import write_job

AWKWARD_NAME = 'a"b\\c\nd'


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    root = tmp_path_factory.mktemp("outputs")
    copy_example(root / "in" / AWKWARD_NAME)
    write_job(root / "in/wide", tp=4, dp=16, steps=5, spike=(4, 0, 90_000))
    return process(root / "in", "--since", "all", out=root / "out")


def test_results_have_a_version_and_units(output):
    with h5py.File(output.folder / "results.h5") as results:
        assert results.attrs["format"] == 1
        assert results["collectives/wait"].attrs["unit"] == "ns"
        assert results["collectives/size"].attrs["unit"] == "B"
        for table in results.values():
            assert len({len(column) for column in table.values()}) == 1
            assert {column.compression for column in table.values()} <= {None, "gzip"}


def test_results_and_report_agree(output):
    runs = output.report["runs"]
    for row in output.table("metrics"):
        assert runs[row["run"]]["metrics"][row["name"]]["value"] == (None if row["reason"] else row["value"])
    assert [(row["summary"], row["lost"] / 1e9) for row in output.table("findings")] == [
        (finding["summary"], finding["lost_seconds"]) for entry in runs for finding in entry["findings"]
    ]


def test_the_parts_of_a_step_add_up(output):
    parts = ["compute", "loading", "idle", "wait", "transfer", "other_communication"]
    steps = output.table("steps")
    assert len(steps) == 4 * 8 + 64 * 5
    for row in steps:
        assert min(row[part] for part in parts) >= 0
        assert sum(row[part] for part in parts) == row["duration"]


def test_promtool_accepts_the_metrics(output):
    result = run(need_tool("promtool"), "check", "metrics", input=output.prometheus_text)
    assert result.returncode == 0, result.stderr


def test_prometheus_has_the_findings_and_a_bounded_number_of_ranks(output):
    families = {family.name: family.samples for family in text_string_to_metric_families(output.prometheus_text)}
    assert all(name.startswith("lockstep_") for name in families)
    lost = {sample.labels["kind"]: sample for sample in families["lockstep_finding_lost_seconds"]}
    assert lost.keys() == {"slow_rank", "slow_collective"}
    assert (lost["slow_rank"].labels["run"], lost["slow_rank"].labels["rank"]) == (AWKWARD_NAME, "3")
    assert lost["slow_rank"].value == pytest.approx(output.runs[AWKWARD_NAME]["findings"][0]["lost_seconds"])
    assert sum(sample.labels["run"] == "wide" for sample in families["lockstep_rank_anomaly_score"]) == 32


METADATA = """workload_name description hf_url trace_url model_family phase precision moe granularity epochs iteration
batch_size seq_len input_len output_len dataset hardware_type hardware_model total_count count_per_node network_topology
bandwidth_scaleout bandwidth_scaleup driver_version framework compiler tp pp pp_mb dp_replicate dp_shard ep cp
comm_library comm_library_ver comm_env protocol_selection trace_types metric_traces"""


def test_benchmark_data_has_ccl_benchs_fields(output):
    data = output.benchmark_data
    assert data.keys() == {"generated_at", "all_metrics", "metric_categories", "metric_info", "rows"}
    for info in data["metric_info"].values():
        assert info.keys() >= {"label", "description", "unit", "category", "higher_is_better", "trace_types"}
        assert info["category"] in {category["id"] for category in data["metric_categories"]}
    assert len(data["rows"]) == 2
    for row in data["rows"]:
        assert row["metadata"].keys() >= set(METADATA.split())
        assert sorted(row["metrics"]) == data["all_metrics"]


def test_benchmark_data_has_the_cards_fields(output):
    data = output.benchmark_data
    assert data["all_metrics"] == sorted(data["metric_info"])
    row = data["rows"][0]
    assert (row["metadata"]["model_family"], row["metadata"]["tp"], row["metadata"]["pp"]) == ("example-mlp", 2, "")
    assert row["metrics"]["avg_step_time"] == output.runs[AWKWARD_NAME]["metrics"]["avg_step_time"]["value"]


def test_a_rerun_uses_the_cache_unless_forced(tmp_path):
    job = copy_example(tmp_path / "job")
    first = process(job, out=tmp_path / "out").report
    assert first["work"] == {"files_parsed": 4, "files_cached": 0}
    assert process(job, out=tmp_path / "out").report == first | {"work": {"files_parsed": 0, "files_cached": 4}}
    assert process(job, "--force", out=tmp_path / "out").report == first
    shutil.copy(trace_path(EXAMPLES / "healthy", 0), trace_path(job, 0))
    assert process(job, out=tmp_path / "out").report["work"] == {"files_parsed": 1, "files_cached": 3}


def test_runs_stay_until_they_are_forgotten(tmp_path):
    together = process(EXAMPLES, out=tmp_path / "together")
    out = tmp_path / "out"
    process(EXAMPLES / "slow-rank-3", out=out)
    process(EXAMPLES / "healthy", out=out)
    assert (out / "results.h5").read_bytes() == together.results_bytes

    assert lockstep("forget", out, "healthy", "nonesuch").returncode == 1
    assert lockstep("forget", out, "healthy").returncode == 0
    assert Output(out).only_run == together.runs["slow-rank-3"]
    assert len(list((out / "cache/shards").iterdir())) == 4


def test_results_of_the_first_release_are_kept_whole(tmp_path):
    """That release wrote the file from a run like examples/traces/slow-rank-3."""
    released = Output(tmp_path / "released")
    released.folder.mkdir()
    (released.folder / "results.h5").write_bytes(gzip.decompress((PROJECT / "tests/released/first.h5.gz").read_bytes()))
    output = process(EXAMPLES / "healthy", out=tmp_path / "out")
    (output.folder / "results.h5").write_bytes(released.results_bytes)

    process(copy_example(tmp_path / "today", "healthy"), out=output.folder)
    assert culprits(output.runs["earlier"]) == [("slow_rank", "compute", [3])]
    with h5py.File(released.folder / "results.h5") as results:
        tables = set(results) - {"metric_info"}  # which describes today's metrics
    for table in tables:
        before = released.table(table)
        after = [{column: row[column] for column in before[0]} for row in output.table(table)[: len(before)]]
        assert repr(after) == repr(before), table  # NaN is not equal to itself


def test_results_of_a_newer_version_are_left_alone(tmp_path):
    process(EXAMPLES, out=tmp_path)
    with h5py.File(tmp_path / "results.h5", "r+") as results:
        results.attrs["format"] = 99
    result = lockstep("process", EXAMPLES, "--out", tmp_path)
    assert result.returncode == 1
    assert "Use a newer Lockstep" in result.stderr
