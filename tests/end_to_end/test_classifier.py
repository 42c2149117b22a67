"""`--classifier`: the user's own rules for names."""

import re

import pytest

from support.program import PROJECT, edit_traces, lockstep, process
from support.synthetic import write_job


def test_the_documented_classifier_turns_an_unknown_kernel_into_a_collective(tmp_path):
    def disguise(trace):
        trace["traceEvents"] = [event for event in trace["traceEvents"] if not event["name"].startswith("nccl:")]
        for event in trace["traceEvents"]:
            event["name"] = re.sub(r"ncclDevKernel.*", "void Ring_Sum_Kernel<8>()", event["name"])
            event["name"] = event["name"].replace("ProfilerStep#", "outer loop ")

    job = write_job(tmp_path / "job", tp=2, dp=1, args=False)
    edit_traces(job, disguise)
    rules = tmp_path / "rules.yaml"
    rules.write_text(re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/formats.md").read_text(), re.DOTALL)[1])
    assert process(job, out=tmp_path / "out").only_run["coverage"]["matched_calls"] == 0
    output = process(job, "--classifier", rules, out=tmp_path / "out")
    assert {row["op"] for row in output.table("collectives")} == {"all_reduce"}
    assert len({row["step"] for row in output.table("steps")}) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kernel: []", ":1:1: unknown key 'kernel'"),
        ("kernels:\n  - {match: a, is: step}", ":2:20: `is` cannot be 'step'"),
        ("kernels:\n  - {match: a, is: communication, op: sum}", ":2:39: there is no operation 'sum'"),
        ("spans:\n  - is: step", ":2:5: the rule lacks `match`"),
        ("spans:\n  - match: *loop", "Put quotes around"),
        pytest.param("#" * 2**21, "over the limit of 1 MiB. Shorten it.\n", id="too long"),
    ],
)
def test_a_bad_classifier_is_refused_with_its_place(tmp_path, text, message):
    (tmp_path / "rules.yaml").write_text(text)
    job = write_job(tmp_path / "job", tp=2, dp=1)
    result = lockstep("process", job, "--classifier", tmp_path / "rules.yaml", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert message in result.stderr
