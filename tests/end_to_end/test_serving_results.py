"""The results of serving benchmarks, alone and beside traces."""

import gzip
import json

import pytest

from support.files import json_lines, write
from support.metrics import metrics_of, values
from support.program import copy_example, process

SECRET = "tell-nobody-this-prompt"
SERVED = {"completed": 2, "duration": 4.0, "median_ttft_ms": 50.0, "generated_texts": [SECRET], "model_id": SECRET}
LATENCY = {"avg_latency": 2.0, "latencies": [2.0], "percentiles": {"50": 2.0}}


def save(path, *records, **options):
    return write(path, "".join(json.dumps(record, **options) + "\n" for record in records))


def sources(output):
    return [(row["file"], row["events"]) for row in output.table("inputs") if row["source"] != "kineto"]


def test_results_alone_are_a_run_and_no_text_of_theirs_is_stored(tmp_path):
    save(tmp_path / "job/serve.json", SERVED, indent=4)
    save(tmp_path / "job/x.latency.json", LATENCY)
    (tmp_path / "job/copy.json.gz").write_bytes(gzip.compress(json.dumps(LATENCY).encode()))
    first = process(tmp_path / "job", out=tmp_path / "out").only_run
    assert (first["name"], first["status"], first["verdict"]) == ("job", "ok", "unknown")
    assert "benchmark" in first["verdict_reason"]
    again = process(tmp_path / "job", out=tmp_path / "out")
    assert (again.only_run, again.report["work"]["files_parsed"], len(sources(again))) == (first, 0, 2)
    assert not [path for path in again.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_each_of_several_records_alone_is_a_run(data, tmp_path):
    records = json_lines(data / "serving/results.json")
    runs = process(data / "serving", out=tmp_path / "out").runs
    assert {name: entry["metrics"]["ttft"]["value"] for name, entry in runs.items()} == pytest.approx(
        {f"serving/results-{record['date']}": record["median_ttft_ms"] / 1000 for record in records}
    )


def test_records_without_dates_keep_their_names_as_more_are_appended(tmp_path):
    for count in (2, 3):
        save(tmp_path / "job/sglang.jsonl", *[SERVED | {"request_rate": float("inf")}] * count)
        assert list(process(tmp_path / "job", out=tmp_path / "out").runs) == [
            f"job/sglang-{number + 1}" for number in range(count)
        ]


@pytest.mark.parametrize(("traces", "results"), [(".", "."), (".", "a/b"), ("prof", "."), ("traces", "results")])
def test_results_near_traces_belong_to_their_run(tmp_path, traces, results):
    (copy_example(tmp_path / "job" / traces) / "workload_card.yaml").unlink()
    path = save(tmp_path / "job" / results / "bench_results.jsonl", SERVED, SERVED)
    output = process(tmp_path / "job", out=tmp_path / "out")
    assert (output.only_run["name"], sources(output)) == ("job", [(str(path.relative_to(tmp_path / "job")), 2)])


@pytest.mark.parametrize("records", [1, 2])
def test_results_that_are_cut_off_are_a_problem(tmp_path, records):
    path = save(copy_example(tmp_path / "job") / "bench_results.jsonl", *[SERVED] * records)
    path.write_bytes(path.read_bytes()[:-9])
    output = process(tmp_path / "job", out=tmp_path / "out", status=3)
    assert [problem["file"] for problem in output.only_run["problems"]] == [path.name]
    assert len(sources(output)) == records - 1


def test_a_benchmarks_mean_does_not_pass_for_its_median(tmp_path):
    result = {"completed": 2, "duration": 4, "total_output_tokens": 100, "mean_ttft_ms": 80, "p50_tpot_ms": 9}
    (tmp_path / "serve.json").write_text(json.dumps(result))
    metrics = metrics_of(tmp_path / "serve.json", tmp_path)
    assert values(metrics, "ttft", "tpot", "output_tokens_per_second") == [None, 0.009, 25]
    assert "a mean is not used" in metrics["ttft"]["reason"]
    assert "no card" in metrics["mfu"]["reason"]
    assert "only a benchmark's results" in metrics["avg_step_time"]["reason"]
