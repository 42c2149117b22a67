"""`lockstep verify` on an output folder that has been edited."""

import json
import re
import shutil

import h5py
import pytest

from support.nights import write_night
from support.program import EXAMPLE_METRICS, Output, copy_example, lockstep, process, trace_path


def edit_results(out):
    with h5py.File(out / "results.h5", "r+") as results:
        results["metrics/value"][0] *= 0.99


def edit_text(name):
    def edit(out):
        value = json.dumps(Output(out).report["runs"][0]["metrics"]["avg_step_time"]["value"])
        (out / name).write_text((out / name).read_text().replace(value, "0.01"))

    return edit


def edit_row(change):
    def edit(out):
        data = json.loads((out / "site/benchmark_data.json").read_text())
        change(data["rows"][0])
        (out / "site/benchmark_data.json").write_text(json.dumps(data))

    return edit


def edit_run_page(out):
    edit_text(next(out.glob("site/runs/*.html")).relative_to(out))(out)


def edit_series(pattern, replacement):
    def edit(out):
        path = out / "metrics.prom"
        path.write_text(re.sub(pattern, replacement, path.read_text(), flags=re.MULTILINE))

    return edit


def swap_shards(out):
    first, *_, last = sorted(out.glob("cache/shards/*"))
    shutil.copy(first, last)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (edit_results, "slow-rank-3: avg_step_time is"),
        (edit_text("report.json"), "report.json: slow-rank-3.metrics.avg_step_time"),
        (edit_text("site/benchmark_data.json"), "benchmark_data.json: slow-rank-3.metrics.avg_step_time"),
        (edit_text("site/index.html"), "index.html: slow-rank-3.metrics.avg_step_time"),
        (lambda out: next(out.glob("cache/shards/*")).unlink(), "is missing"),
        (edit_row(lambda row: row["lockstep"].update(not_ranked=[])), "not_ranked is"),
        (edit_row(lambda row: row["metadata"].update(total_count=1)), "total_count is 4, not 1"),
        (edit_row(lambda row: row["metrics"].clear()), "avg_step_time is missing"),
        (swap_shards, "avg_step_time is"),
        (edit_run_page, ".html: slow-rank-3.metrics.avg_step_time"),
        (edit_series(r"^(lockstep_avg_step_time\S+) .*", r"\1 0.01"), 'time_seconds{run="slow-rank-3"} is 0.06'),
        (edit_series(r"^lockstep_finding_.*", ""), 'rank="3",run="slow-rank-3"} is missing'),
        (edit_series(r"^lockstep_run_findings.*", r"\g<0>\n\g<0>"), 'findings{run="slow-rank-3"} was added'),
        (edit_series(r'"old"} 0', '"old"} 1'), "was added"),
        (lambda out: (out / "metrics.prom").unlink(), "metrics.prom: it is missing"),
    ],
)
def test_verify_recomputes_an_output_folder(edit, fault, tmp_path):
    job = copy_example(tmp_path / "slow-rank-3")
    out = process(job, *EXAMPLE_METRICS, out=tmp_path / "out").folder
    trace_path(job, 0).unlink()
    assert lockstep("verify", out).returncode == 0
    edit(out)
    assert fault in lockstep("verify", out, status=1).stdout


@pytest.mark.parametrize(("since", "left_out"), [("all", 0), ("7d", 1), ("1d", 2), ("2100-01-01", 3)])
def test_verify_accepts_the_series_of_any_window(since, left_out, tmp_path):
    for day in [0, 20, 24]:
        write_night(tmp_path / "in" / f"day {day}", day)
    out = process(tmp_path / "in", "--since", since, out=tmp_path / "out").folder
    assert f'left_out{{reason="old"}} {left_out}\n' in (out / "metrics.prom").read_text()
    result = lockstep("verify", out)
    assert result.returncode == 0, result.stdout
