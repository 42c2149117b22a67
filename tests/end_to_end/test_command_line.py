"""Help, wrong usage, and what a terminal and a log are shown."""

import os
import pty
import re

import pytest

from support.program import EXAMPLES, copy_example, lockstep, process


def help_pages(*command):
    """Of the command, and of all below it."""
    page = lockstep(*command, "--help", status=0).stdout
    pages = {" ".join(command): page}
    for name in lockstep("--complete", *command, status=0).stdout.split():
        if not name.startswith("-"):
            assert re.search(rf"^  {name}\b", page, re.MULTILINE)
            pages |= help_pages(*command, name)
    return pages


def test_every_commands_help_has_an_example_of_it():
    pages = help_pages()
    assert pages.keys() >= {"", "process", "train", "card schema", "export perfetto"}
    for command, page in pages.items():
        assert f"lockstep {command}" in page.partition("Example:")[2], command


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["nonesuch"],
        ["process", EXAMPLES],
        ["process", EXAMPLES, "--out", "out", "--threads", "0"],
        ["metric", "--trace", EXAMPLES / "healthy", "--metric", "nonesuch"],
        ["metric", "--trace", EXAMPLES, "--metric", "avg_step_time"],
    ],
)
def test_wrong_usage_exits_with_2(tmp_path, arguments):
    result = lockstep(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


def test_metric_reads_traces_or_results(tmp_path):
    metrics = process(EXAMPLES, out=tmp_path).runs["healthy"]["metrics"]
    listed = lockstep("metrics").stdout
    assert re.findall(r"^\w+", listed, re.MULTILINE) == list(metrics)
    for name in ["avg_step_time", "straggler", "collective_vol_total_gb"]:
        for source in [[EXAMPLES / "healthy"], [EXAMPLES, "--run", "healthy"], [tmp_path, "--run", "healthy"]]:
            assert float(lockstep("metric", "--metric", name, "--trace", *source).stdout) == metrics[name]["value"]


def test_the_summary_leads_with_what_is_wrong_and_its_cost(tmp_path):
    heading, finding, *_ = lockstep("process", EXAMPLES, "--out", tmp_path).stdout.splitlines()
    assert heading == "1 finding:"
    assert "rank 3" in finding
    assert "rank-seconds" in finding


def test_a_log_gets_plain_lines_whatever_runs_are_called(tmp_path):
    result = lockstep("process", copy_example(tmp_path / "\x1b[2Jrun"), "--out", tmp_path / "out", text=False)
    assert b"reading: 4/4 files" in result.stderr
    assert not {0x1B, 0x0D} & set(result.stdout + result.stderr)


def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    lockstep("process", EXAMPLES, "--out", tmp_path, capture_output=False, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    assert b"[" + b"#" * 30 + b"] 8/8 files" in shown
    assert b"\n" not in shown
