"""How `lockstep search` reads its tuning file and its card, and what it refuses."""

import shutil

import pytest

from support.program import run
from support.searches import CARD, Search

SPACE = "config_space:\n  - {key: ms, type: int, choices: [10, 20]}\n"
GOAL = "optimization_goal:\n  metrics:\n    - name: avg_step_time\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no keys"),
        (GOAL, "nothing to search"),
        (SPACE, "nothing to optimize"),
        (SPACE + GOAL.replace("time", "tiem"), ":5: there is no metric `avg_step_tiem`. Did you mean `avg_step_time`?"),
        (SPACE + GOAL + "  direction: up\n", ":6: `up` is no direction"),
        (SPACE + GOAL + "      weight: nan\n", ":6: `optimization_goal.metrics[0].weight` is `nan`"),
        (SPACE.replace("[10, 20]", "[]") + GOAL, ":2: `ms` has no choices"),
        (SPACE.replace("20", "2.5") + GOAL, ":2: the choice `2.5` of `ms` is not of type int"),
        (SPACE.replace("ms", "a-b") + GOAL, "cannot be a variable's name"),
        (SPACE.replace("ms", "path") + GOAL, "would overwrite $PATH"),
        (SPACE.replace("ms", "trace_dir") + GOAL, "would overwrite $TRACE_DIR"),
        (SPACE + "  - {key: Ms, choices: [1]}\n" + GOAL, ":3: the keys `ms` and `Ms` are both $MS"),
        (SPACE + GOAL + "constraints: [ms > 10, ms < 20]\n", ":6: no configuration meets"),
        (SPACE + GOAL + "constraints:\n  - ms > 1\n  - tp == 2\n", ":8: "),
        (SPACE + GOAL + "first: {ms: 15}\n", ":6: `15` is not a choice"),
        (SPACE + GOAL + "first: {ms: 10}\nconstraints: ms > 10\n", "breaks the constraint"),
        (SPACE + GOAL + "repeats: 0\n", ":6: `repeats` is `0`"),
        (SPACE + GOAL + "time_limit: 1:30\n", "Write a time such as"),
        (SPACE + GOAL + "budget: 5\n", "has to be a mapping"),
        (SPACE + GOAL + "seed: 1\nseed: 2\n", ":7: `seed` is a duplicate"),
        (SPACE + GOAL + "publish_dir: run.sh/below\n", "cannot write to publish_dir"),
    ],
)
def test_refuses_before_spending_a_job(tmp_path, text, message):
    search = Search(tmp_path)
    (search.home / "tuning.yaml").write_text(text)
    assert message in search.run(status=2).stderr
    assert not search.out.exists()


def test_refuses_a_card_without_its_script(tmp_path):
    search = Search(tmp_path)
    shutil.move(search.home / "run.sh", search.home / "other.sh")
    assert "card.yaml:8: the run_script" in search.run(status=2).stderr


def test_a_script_is_found_as_ccl_search_names_it(tmp_path):
    search = Search(tmp_path, card=CARD.replace("run.sh", "job/run.sh"))
    search.run("--max-trials", 1)
    assert (tmp_path / "started").exists()


def test_reads_a_file_from_windows_and_warns_of_a_typo(tmp_path):
    search = Search(tmp_path)
    text = SPACE + GOAL + "publish_dir: ''\npatiense: 1\n"
    (search.home / "tuning.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert ":7: `patiense` is not known, and has no effect. Did you mean `patience`?" in search.run().stderr
    assert search.best["config"] == {"ms": 10}


def test_choices_without_a_type_reach_the_script_as_written(tmp_path):
    search = Search(tmp_path, 'echo "$A $B" > seen; trace 10', {"a": ["on"], "b": ["007"]})
    search.run()
    assert (search.home / "seen").read_text() == "on 007\n"


def test_a_script_from_windows_gets_a_remedy_that_works(tmp_path):
    search = Search(tmp_path / "it's here")
    script = search.home / "run.sh"
    script.write_text(script.read_text(), newline="\r\n")
    _, remedy = search.run("--max-trials", 1, status=1).stderr.split("has Windows line ends")
    assert run("sh", "-c", remedy.split("`")[1]).returncode == 0
    shutil.rmtree(search.out)
    assert "Windows" not in search.run("--max-trials", 1).stderr
