"""Output folders as earlier releases left them, with their traces gone.

Each has a simulated job of two ranks, of which rank 1 is slow, and the dumps and the log of two hung jobs.
"""

import json
import tarfile

import pytest

from support.program import PROJECT, Output, culprits, lockstep

CULPRITS = {
    "dumps": [("hang", "not_entered", [5])],
    "log": [("hang", "silent", [2])],
    "slow": [("slow_rank", "compute", [1])],
}


def unpack(release, folder):
    with tarfile.open(PROJECT / f"tests/released/{release}.tar.gz") as archive:
        archive.extractall(folder)
    return Output(folder / "out")


def test_verify_says_how_to_bring_an_earlier_folder_up_to_date(tmp_path):
    folder = unpack("plans-v1", tmp_path).folder
    assert "`lockstep reprocess` writes it anew" in lockstep("verify", folder, status=1).stderr
    lockstep("reprocess", folder, status=0)
    lockstep("verify", folder, status=0)


@pytest.mark.parametrize(("release", "parts"), [("shards-v2", "built-in metrics"), ("plans-v1", "everything")])
def test_a_released_folder_is_brought_up_to_date(tmp_path, release, parts):
    output = unpack(release, tmp_path)
    step = output.runs["slow"]["metrics"]["avg_step_time"]["value"]
    events = sum(row["events"] for row in output.table("inputs") if row["run"] == 2)

    result = lockstep("reprocess", output.folder, "--force", "--stats", tmp_path / "stats")
    assert result.returncode == 0, result.stderr
    assert [entry["parts"][-1] for entry in json.loads((tmp_path / "stats").read_text())["redone"]] == [parts] * 3
    assert {name: culprits(entry) for name, entry in output.runs.items()} == CULPRITS
    assert output.runs["slow"]["metrics"]["avg_step_time"]["value"] == step
    assert output.runs["slow"]["metrics"]["step_compute_time"]["value"] < step

    assert "Removed 0 unused shards" in lockstep("prune", output.folder).stdout
    assert lockstep("query", output.folder, "SELECT count(*) FROM events").stdout.split()[1] == str(events)
    assert "Nothing to redo" in lockstep("reprocess", output.folder).stdout
    if release == "shards-v2":
        assert "an earlier reader made the shards of 1 run" in result.stderr
