"""A small draw of the benchmark of search policies."""

import pytest

from search import search
from search_jobs import DEVELOPMENT, HELD_OUT, ModelledJob, TracedJob
from search_tables import Row, Table, recorded_tables
from support.program import BUILD, DATA

RECORDED = DATA / "ccl-bench/search_trials.csv"


@pytest.mark.parametrize(
    "job", [job for job in DEVELOPMENT + HELD_OUT if isinstance(job, ModelledJob)], ids=lambda job: job.name
)
def test_a_job_is_large_and_partly_out_of_memory(job):
    rows = job.table().rows
    assert len(rows) >= 200
    assert {row.status for row in rows} == {"success", "out_of_memory"}


def by_chance(table):
    """The mean place of the first good row in a shuffled table."""
    return (len(table.rows) + 1) / (len(table.good_rows()) + 1)


@pytest.mark.parametrize("at_once", [1, 4])
def test_the_default_policy_needs_a_third_of_the_trials_of_random_search(at_once):
    table = DEVELOPMENT[1].table()
    result = search(table, "model", range(4), at_once=at_once)
    assert result.trials <= by_chance(table) / 3
    assert result.failed < (0.2 if at_once == 1 else 0.3)


def test_random_search_needs_as_many_trials_as_chance_says():
    rows = [Row({"a": a}, score=1 + a / 50) for a in range(40)]
    table = Table("a slope", {"a": list(range(40))}, [], rows)
    assert search(table, "random", range(400)).trials == pytest.approx(by_chance(table), rel=0.15)


def test_a_traced_pipeline_shows_its_bubble():
    job = next(job for job in DEVELOPMENT if isinstance(job, TracedJob))
    config = {"tp": 2, "dp": 4, "pp": 2, "micro_batch_size": 2, "schedule": "1f1b"}
    breakdown = job.run(config | {"overlap": False, "pp_before_dp": False}, BUILD).breakdown
    assert sum(breakdown.values()) == pytest.approx(1)
    assert min(breakdown["tensor"], breakdown["data"]) > 0
    # One more slot for the second stage, after eight micro-batches.
    assert breakdown["bubble"] / (breakdown["compute"] + breakdown["tensor"]) == pytest.approx(1 / 8, rel=0.5)


def test_recorded_trials_serve_as_a_table():
    if not RECORDED.exists():
        pytest.skip(f"{RECORDED} is not here")
    tables = {table.name: table for table in recorded_tables(RECORDED)}
    table = tables["llama-3.1-8b, torchtitan, avg_step_time_s"]
    (best,) = table.good_rows()
    assert table.rows[best].score == pytest.approx(1.5, abs=0.01)
    assert 1 <= search(table, "model", range(3), least_trials=1).trials <= len(table.rows)
