"""The same command goes on with a search, however that ended."""

import os
import signal

import pytest

from support.program import TIMEOUT_SECONDS, Output
from support.searches import Search, goal

# The second repeat of the second trial waits to be let go.
HELD = '[ "$LOCKSTEP_TRIAL.$LOCKSTEP_REPEAT" != 2.2 ] || await go; trace "$MS"'
# Once the search has seen the job start, the script kills its own supervisor.
LOST = """trace "$MS"; [ ! -e mended ] || exit 0
until [ "$(grep -c '^Trial 1:' progress)" = "$(wc -l < started)" ]; do sleep 0.02; done
kill -KILL $PPID"""
ALL = ["1.1", "1.2", "2.1", "2.2", "3.1", "3.2"]


@pytest.fixture
def held(tmp_path):
    search = Search(tmp_path, HELD, repeats=2, time_limit=TIMEOUT_SECONDS)
    with search.start() as process:
        try:
            search.wait_for("2.2")
            yield search, process
        finally:
            (search.home / "go").touch()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_repeats_no_finished_job(held, stop):
    search, process = held
    process.send_signal(stop)
    assert process.wait(TIMEOUT_SECONDS) == (-stop if stop == signal.SIGKILL else 128 + stop)
    search.verify()
    (search.home / "go").touch()
    search.run()
    # A killed search leaves its job running, and the next takes it over.
    assert search.started == (ALL if stop == signal.SIGKILL else sorted([*ALL, "2.2"]))
    assert [line["score"] for line in search.history] == [0.03, 0.01, 0.02]
    search.verify()


def test_one_search_to_a_folder(held):
    search, _ = held
    assert "another search is running" in search.run(status=1).stderr


def test_a_script_that_is_edited_meanwhile_ends_the_search(held):
    search, process = held
    with (search.home / "run.sh").open("a") as script:
        script.write("# edited\n")
    (search.home / "go").touch()
    assert process.wait(TIMEOUT_SECONDS) == 1
    assert search.started == ALL[:4]


def test_a_lost_job_is_run_again_but_not_for_ever(tmp_path):
    search = Search(tmp_path, LOST)
    assert search.start().wait(TIMEOUT_SECONDS) == 1
    assert "has lost 3 jobs" in (search.home / "progress").read_text()
    assert (search.started, search.history) == (["1.1"] * 3, [])
    (search.home / "mended").touch()
    search.run("--max-trials", 1)
    assert search.best["score"] == 0.03
    search.verify()


def test_a_torn_line_is_written_again_from_the_trial(tmp_path):
    search = Search(tmp_path)
    search.run()
    whole = search.history
    os.truncate(search.out / "history.jsonl", (search.out / "history.jsonl").stat().st_size - 50)
    search.run()
    assert (search.history, len(search.started)) == (whole, 3)
    search.verify()


def test_extends_with_more_trials_and_choices_after_a_move(tmp_path):
    search = Search(tmp_path)
    search.run("--max-trials", 2)
    search.out = search.out.rename(tmp_path / "moved")
    search.tune({"ms": [5, 30, 10, 20]})
    search.run("--max-trials", 3)
    assert [line["config"]["ms"] for line in search.history] == [30, 10, 5]
    assert search.best["trial"] == len(search.started) == 3
    assert list(Output(search.out).runs) == ["trial-001", "trial-002", "trial-003"]
    search.verify()


def test_refuses_whatever_would_not_compare(tmp_path):
    search = Search(tmp_path)
    search.run("--max-trials", 1)
    for name, what in [("run.sh", "the run script"), ("card.yaml", "the card")]:
        before = (search.home / name).read_text()
        (search.home / name).write_text(before + "# edited\n")
        assert f"{what} has changed" in search.run(status=2).stderr
        (search.home / name).write_text(before)
    for settings, what in [
        ({"optimization_goal": goal("step_time_p50")}, "the objective"),
        ({"space": {"ms": [30, 10]}}, "no longer has the choice 20"),
        ({"space": {"ms": [30, 10, 20], "more": [1]}}, "the set of keys"),
        ({"constraints": ["ms < 30"], "first": None}, "rules out trial 1"),
    ]:
        search.tune(**settings)
        assert what in search.run(status=2).stderr
    assert search.started == ["1.1"]
    search.verify()


def test_does_not_build_on_an_edited_history(tmp_path):
    search = Search(tmp_path)
    search.run("--max-trials", 1)
    history = search.out / "history.jsonl"
    history.write_text(history.read_text().replace("0.03", "0.003"))
    assert "line 1 has been changed" in search.run(status=1).stderr


def test_leaves_anothers_files_alone(tmp_path):
    search = Search(tmp_path)
    search.out.mkdir()
    (search.out / "best.json").write_text("mine")
    assert "is in the way" in search.run(status=2).stderr
    assert [path.read_text() for path in search.out.iterdir()] == ["mine"]
