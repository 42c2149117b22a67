"""Runs that are made from the COLL lines of NCCL's logs."""

import gzip
import re
from collections import Counter

import pytest

from support.program import process


@pytest.fixture
def lines(data):
    (log,) = (data / "nccl-logs/alltoall-coll-lines").iterdir()
    return gzip.decompress(log.read_bytes()).decode().splitlines(keepends=True)


@pytest.mark.parametrize("start_up", [True, False])
@pytest.mark.parametrize("split", [True, False])
def test_every_call_of_a_real_log_is_counted(lines, tmp_path, start_up, split):
    (tmp_path / "job").mkdir()
    for line in lines:
        device = re.search(r"\[(\d)\] NCCL INFO", line)
        if device and (start_up or "opCount" in line):
            with (tmp_path / f"job/nccl.{device[1] if split else 'all'}.log").open("a") as log:
                log.write(line)
    output = process(tmp_path / "job", out=tmp_path / "out")
    assert (output.only_run["ranks_read"], output.only_run["world_size"]) == (3, 3)
    assert sum(row["events"] for row in output.table("inputs")) == sum("opCount" in line for line in lines) == 20772

    sent = Counter()  # every element is a float, and each rank has the device of its number
    for rank, count, peer in re.findall(r"(\d)\] NCCL INFO Send: .* count (\d+) .* root (\d)", "".join(lines)):
        if rank != peer:
            sent[int(rank), int(peer)] += 4 * int(count)
    assert {(row["source"], row["target"]): row["bytes"] for row in output.table("rank_flows")} == sent


def test_two_jobs_logs_with_only_coll_lines_are_two_runs(lines, tmp_path):
    text = "".join(line for line in lines[:2000] if "opCount" in line)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/try1.log").write_text(text)
    (tmp_path / "logs/try2.log").write_text(text.replace(":109495:", ":200000:"))
    assert list(process(tmp_path / "logs", out=tmp_path / "out").runs) == ["logs/try1", "logs/try2"]
