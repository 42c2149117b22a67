"""`lockstep verify` on a search's folder, and on edited copies of it."""

import hashlib
import json
import shutil

import pytest

from support.files import json_lines
from support.program import lockstep
from support.searches import Search

RUN = "trials/002/trial-002"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    search = Search(tmp_path_factory.mktemp("search"), '[ "$MS" != 1 ]; trace $((MS % 100))', {"ms": [1, 30, 110, 120]})
    search.run()
    return search


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.out, tmp_path / "elsewhere", symlinks=True)


def faults(folder, *flags):
    return lockstep("verify", folder, *flags, status=1).stdout


def line_of(record):
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False)


def digest(record):
    return hashlib.sha256(line_of({k: v for k, v in record.items() if k != "hash"}).encode()).hexdigest()


def forge(folder, edit):
    """Edits the history or the terms, and makes every hash fit again."""
    state = json.loads((folder / "search.json").read_text())
    records = json_lines(folder / "history.jsonl")
    edit(records, state["terms"])
    head = digest(state["terms"])
    for record in records:
        record["previous"] = head
        record["hash"] = head = digest(record)
    (folder / "history.jsonl").write_text("".join(line_of(record) + "\n" for record in records))
    best = json.loads((folder / "best.json").read_text())
    for name, content in [("best.json", best), ("search.json", state)]:
        content.update(head=head, trials=len(records))
        if "hash" in content:
            content["hash"] = digest(content)
        (folder / name).write_text(json.dumps(content, indent=2) + "\n")


def test_a_copy_holds_and_ends_in_the_head(original, copy):
    head = original.history[-1]["hash"]
    result = lockstep("verify", copy, "--head", head, status=0)
    assert result.stdout.endswith(f"Head: {head}\n")
    assert "the head is" in faults(copy, "--head", original.history[-2]["hash"])


def test_the_hashes_are_as_documented(original):
    assert all(record["hash"] == digest(record) for record in original.history)


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 3], [0, 2, 3], [0, 2, 1, 3], [0, 1, 2, 3, 3], []])
def test_lines_dropped_added_or_reordered(copy, order):
    lines = (copy / "history.jsonl").read_text().splitlines(keepends=True)
    (copy / "history.jsonl").write_text("".join(lines[i] for i in order))
    assert "history.jsonl" in faults(copy)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("history.jsonl", '"score":0.03', '"score":0.003'),
        ("history.jsonl", '"score":', '"score": '),
        ("history.jsonl", "\n", "\n[]\n"),
        ("best.json", '"ms": 110', '"ms": 120'),
        ("search.json", "lower", "higher"),
        ("search.json", "grid", "model"),
        ("search.html", "0.03", "0.003"),
        ("report.json", "0.03", "0.003"),
        (f"{RUN}/rank0_trace.json", "]}", "] }"),
        (f"{RUN}/workload_card.yaml", "batch_size: 8", "batch_size: 9"),
        (f"{RUN}/launch.sh", "'30'", "'31'"),
        (f"{RUN}/run_script.sh", "-eu", "-e"),
        ("trials/001/job-1/ended.json", "crash", "timeout"),
    ],
)
def test_a_changed_file(copy, name, old, new):
    text = (copy / name).read_text()
    assert old in text
    (copy / name).write_text(text.replace(old, new, 1))
    assert name in faults(copy)


@pytest.mark.parametrize("name", ["history.jsonl", "best.json", "search.json", f"{RUN}/rank0_trace.json"])
def test_a_removed_file(copy, name):
    (copy / name).unlink()
    assert name in faults(copy)


@pytest.mark.parametrize("name", [f"{RUN}/rank1_trace.json", "trials/005"])
def test_an_added_file(copy, name):
    shutil.copy(copy / RUN / "rank0_trace.json", copy / name)
    assert name in faults(copy)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda records, _: records[1].update(score=0.025), "trial 2: score is 0.03, not 0.025"),
        (lambda records, _: records[1]["config"].update(ms=7), "trial 2: config ms is 30, not 7"),
        (lambda records, _: records[0].update(status="timeout"), "trial 1: status"),
        (lambda records, _: records.pop(), "trials/004 is not in the history"),
        (lambda _, terms: terms["objective"]["metrics"][0].update(weight=2.0), "trial 2: score is 0.06"),
        (lambda _, terms: terms.update(script="0" * 64), "is not the search's script"),
    ],
)
def test_an_edit_whose_hashes_fit(copy, edit, fault):
    forge(copy, edit)
    assert fault in faults(copy)


def test_a_success_that_is_taken_off_the_leaderboard_is_missed(copy):
    assert lockstep("forget", copy, "trial-003").returncode == 0
    assert "the leaderboard lacks trial-003" in faults(copy)


def test_a_search_without_its_records_is_still_one(copy):
    for name in ("history.jsonl", "search.json", "best.json", "search.html"):
        (copy / name).unlink()
    assert "search.json" in faults(copy)
