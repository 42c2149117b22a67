"""`--metrics-dir`."""

import re
import shutil

import pytest

from support.files import write
from support.metrics import values
from support.program import EXAMPLE_METRICS, EXAMPLES, Output, lockstep, process
from support.sql import ask, write_hand_made_job
from support.synthetic import write_job
from timing import children_cpu_seconds

KERNELS = "-- unit: kernels\n-- combine: sum\nSELECT count(*) FROM events WHERE kind = 'kernel'\n"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.fixture
def job(tmp_path):
    return write_hand_made_job(tmp_path / "job")


@pytest.fixture
def define(tmp_path):
    """Writes a file for each metric, and returns the option that names their folder."""

    def define(**metrics):
        folder = tmp_path / "metrics"
        for name, text in metrics.items():
            write(folder / f"{name}.sql", text)
        return "--metrics-dir", folder

    return define


def test_a_metric_reaches_every_output(job, define, tmp_path):
    text = "-- Description: Kernels <b>launched</b>.\n-- better: higher\n-- author: a note\n" + KERNELS
    output = process(job, *define(kernels=text), out=tmp_path / "out")
    metric = output.only_run["metrics"]["kernels"]
    assert (metric["value"], metric["unit"], metric["ranks"]) == (18, "kernels", 2)
    assert 'lockstep_kernels{run="job"} 18' in output.prometheus_text
    info = output.benchmark_data["metric_info"]["kernels"]
    assert (info["description"], info["higher_is_better"], info["category"]) == (
        "Kernels <b>launched</b>.",
        True,
        "user",
    )
    assert ask(output, "SELECT rank, value FROM rank_metrics WHERE name = 'kernels'") == [(0, 9), (1, 9)]
    assert ask(output, "SELECT source FROM metrics WHERE name = 'kernels'") == [("kineto",)]
    assert (output.folder / f"current/metrics/kernels.{metric['version']}.sql").read_text() == text


def test_ranks_are_combined_and_null_skips_one(job, define, tmp_path):
    gemm = "SELECT max(duration_ns) / 1000 FROM events WHERE name = 'gemm'"
    ways = {f"by_{way}": f"/* combine: {way} */ {gemm}" for way in ["mean", "max", "min", "sum"]}
    option = define(**ways, plain=gemm, one=f"{gemm} AND rank = 1", none="SELECT 1 WHERE 0")
    entry = process(job, *option, out=tmp_path / "out").only_run
    assert values(entry["metrics"], *ways, "plain", "one", "none") == [300, 400, 200, 600, 300, 400, None]
    assert entry["metrics"]["one"]["ranks"] == 1
    assert "NULL on every rank" in entry["metrics"]["none"]["reason"]


def test_the_examples(job, tmp_path):
    entry = process(job, *EXAMPLE_METRICS, out=tmp_path / "out").only_run
    assert values(entry["metrics"], "short_kernel_share", "p99_collective_wait", "exposed_upload_time") == [
        50,
        200e-6,
        40e-6,
    ]


def test_a_metric_sees_what_a_query_does_from_any_processes(define, tmp_path):
    job = write_job(tmp_path / "job", clock_offsets_us={1: -4000}, slow={3: 1.3}, lost_kernels=0.02)
    sums = {
        "of_events": ("total(start_ns / 7.0 + step)", "events"),
        "of_steps": ("total(start_ns / 7.0 + wait_ns)", "steps"),
        "of_calls": ("total(start_ns / 7.0 + wait_ns) + count(DISTINCT key)", "collectives"),
    }
    option = define(**{name: f"SELECT {value} FROM {table}" for name, (value, table) in sums.items()})
    alone = process(job, *option, "--threads", 1, out=tmp_path / "alone")
    for name, (value, table) in sums.items():
        stored = ask(alone, f"SELECT rank, value FROM rank_metrics WHERE name = '{name}'")
        assert stored == ask(alone, f"SELECT rank, {value} FROM {table} GROUP BY rank")
    spread = process(job, *option, "--threads", 2, out=tmp_path / "spread", processes=3)
    assert spread.results_bytes == alone.results_bytes


def test_a_file_means_the_same_however_it_was_saved(job, define, tmp_path):
    windows = KERNELS.replace("\n", "\r\n")
    saved = {
        "clean": KERNELS,
        "bom": windows.encode("utf-8-sig"),
        "little": windows.encode("utf-16"),
        "big": ("\ufeff" + windows).encode("utf-16-be"),
        "old_mac": KERNELS.replace("\n", "\r"),
    }
    option = define(**saved, edited=KERNELS + "AND 1;", **{"._clean": b"\0\5"})
    result = lockstep("process", job, *option, "--out", tmp_path / "out")
    assert "Warning" not in result.stderr
    metrics = Output(tmp_path / "out").only_run["metrics"]
    assert all(metrics[name] == metrics["clean"] for name in saved)
    assert metrics["edited"]["value"] == 18
    assert metrics["edited"]["version"] != metrics["clean"]["version"]


BROKEN = {
    "syntax": ("-- unit: s\nSELEC 1", "syntax error, at line 2, column 1"),
    "empty": ("", "no statement"),
    "binary": (bytes(range(256)), "not text"),
    "header": ("-- combine: median\nSELECT 1", "Choose from mean, max, min, sum"),
    "columns": ("SELECT 1, 2", "2 columns"),
    "other_table": ("SELECT count(*) FROM findings", "The tables are events, steps, collectives"),
    "writes": ("DELETE FROM events", "read-only"),
    "dice": ("SELECT random()", "is random"),
    "words": ("SELECT CASE rank WHEN 1 THEN name ELSE 1 END FROM events LIMIT 1", "on rank 1, it yields text"),
    "many": ("SELECT step FROM steps", "more than one row"),
    "infinite": ("SELECT 1e999", "infinite"),
    "overflows": ("-- combine: sum\nSELECT 1e308", "infinite"),
    "endless": (ENDLESS, "time limit"),
}


def test_a_broken_file_costs_only_its_own_metric(job, define, tmp_path):
    plain = process(job, out=tmp_path / "plain").only_run
    option = define(kernels=KERNELS, **{name: text for name, (text, _) in BROKEN.items()})
    result = lockstep("process", job, *option, "--strict", "--out", tmp_path / "out", processes=2, status=0)
    entry = Output(tmp_path / "out").only_run
    for name, (_, cause) in BROKEN.items():
        metric = entry["metrics"].pop(name)
        assert metric["value"] is None
        assert cause in metric["reason"]
        assert result.stderr.count(f"Warning: {name}.sql: ") == 1
    assert entry["metrics"].pop("kernels")["value"] == 18
    assert entry == plain


def test_a_misspelt_setting_gets_a_warning(define):
    result = lockstep("metrics", *define(slip="-- combin: sum\n-- note: prose\nSELECT 1"))
    assert result.stderr == "Warning: slip.sql: `combin` sets nothing. Write `combine`.\n"


@pytest.mark.parametrize(
    "text", ["-- combine = sum\nSELECT 1", "SELECT 1\n-- combine: sum\n", "-- unit: s, combine: sum\nSELECT 1"]
)
def test_a_setting_that_is_not_read_gets_a_warning(define, text):
    assert "`combine` is not set. Write `-- combine: sum`" in lockstep("metrics", *define(slip=text)).stderr


def test_no_break_spaces_are_spaces_except_in_quotes(job, define):
    text = "-- it's pasted\n-- combine: sum\nSELECT unicode(' ')".replace(" ", "\u00a0")
    result = lockstep("metric", "--trace", job, "--metric", "pasted", *define(pasted=text))
    assert float(result.stdout.splitlines()[-1]) == 2 * 0xA0


def test_reserved_and_unsafe_names_are_left_out(job, define, tmp_path):
    plain = process(job, out=tmp_path / "plain")
    series = re.findall(r"^# TYPE lockstep_(\w+)", plain.prometheus_text, re.MULTILINE)
    names = {*series, "avg_step_time", "AVG_step_time", "my-metric", "9lives", "a b", 'x"}', "é", "constructor"}
    result = lockstep("process", job, *define(**dict.fromkeys(names, "SELECT 7")), "--out", tmp_path / "out")
    assert result.returncode == 0
    assert set(re.findall(r"Warning: (.*)\.sql is left out", result.stderr)) == names
    assert (tmp_path / "out/results.h5").read_bytes() == plain.results_bytes


def test_an_endless_metric_is_not_tried_on_every_rank(define, tmp_path):
    """Trying it on each would cost 64 times as much. CPU time, unlike the clock, does not follow the machine's load."""

    def cpu_seconds_for(ranks):
        job = write_job(tmp_path / f"job{ranks}", tp=1, dp=ranks, steps=2, layers=1)
        before = children_cpu_seconds()
        entry = process(job, *define(endless=ENDLESS), "--threads", 1, out=tmp_path / f"out{ranks}").only_run
        assert "on rank 0" in entry["metrics"]["endless"]["reason"]
        return children_cpu_seconds() - before

    assert cpu_seconds_for(128) < 16 * cpu_seconds_for(2)


def test_a_folder_keeps_its_metrics_and_gives_them_to_every_run(job, define, tmp_path):
    out = tmp_path / "out"
    option = define(kernels=KERNELS)
    first = process(job, *option, out=out).only_run
    shutil.rmtree(option[1])
    later = process(EXAMPLES / "healthy", out=out)
    assert later.runs["job"] == first
    assert later.runs["healthy"]["metrics"]["kernels"]["value"] == 0
    assert later.benchmark_data["metric_info"]["kernels"]["unit"] == "kernels"
    assert 'lockstep_kernels{run="job"} 18' in (out / "metrics.prom").read_text()
    assert [path.read_text() for path in (out / "current/metrics").iterdir()] == [KERNELS]
    assert lockstep("metric", "--trace", out, "--run", "job", "--metric", "kernels").stdout == "18\n"

    option[1].mkdir()
    assert lockstep("reprocess", out, *option).returncode == 0
    assert "kernels" not in later.runs["job"]["metrics"]
    assert "kernels" not in later.benchmark_data["metric_info"]
    assert not list((out / "current/metrics").iterdir())


def test_one_metric_from_traces_or_from_an_output_folder(job, define, tmp_path):
    out = process(job, out=tmp_path / "out").folder
    option = define(kernels=KERNELS, broken="SELECT nothing")
    for path in (job, out):
        assert lockstep("metric", "--trace", path, "--metric", "kernels", *option).stdout == "18\n"
        assert lockstep("metric", "--trace", path, "--metric", "broken", *option).returncode == 3
        assert lockstep("metric", "--trace", path, "--metric", "kernels").returncode == 2
    listed = lockstep("metrics", *option)
    assert "kernels (kernels, lower is better" in listed.stdout
    assert "broken.sql" in listed.stderr


def test_a_missing_folder_stops_the_job_before_it_starts(job, tmp_path):
    result = lockstep("process", job, "--metrics-dir", tmp_path / "nonesuch", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert "cannot read --metrics-dir" in result.stderr
    assert not (tmp_path / "out").exists()
