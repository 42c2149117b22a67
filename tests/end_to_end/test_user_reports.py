"""Odd captures that users of other tools have reported, each reduced to a small job."""

from support.program import edit_traces, process
from support.synthetic import write_job


def events_named(trace, prefix):
    return [event for event in trace["traceEvents"] if event["name"].startswith(prefix)]


def test_a_coalesced_kernel_gets_its_group_from_the_record_that_issued_it(tmp_path):
    def coalesce(trace):
        for event in events_named(trace, "nccl:"):
            event |= {"name": "nccl:coalesced", "args": {}}
        for event in events_named(trace, "record_param_comms"):
            event["dur"] = 1  # over before the launch
        for event in events_named(trace, "ncclDevKernel"):
            event |= {"name": "ncclDevKernel_Generic", "args": {"correlation": event["args"]["correlation"]}}

    job = write_job(tmp_path / "job")
    edit_traces(job, coalesce)
    output = process(job, out=tmp_path / "out")
    assert output.only_run["coverage"]["matched_calls"] == 8 * 8 * 4
    assert not any(row["inferred"] for row in output.table("groups"))
    assert {(row["op"], row["size"]) for row in output.table("collectives")} == {
        ("all_reduce", 2 << 20),
        ("all_reduce", 2 << 24),
    }


def test_a_send_meets_its_receive_beside_an_unknown_operation(tmp_path):
    def recast(trace):
        rank = trace["distributedInfo"]["rank"]
        names = [["nccl:send 0->1", "nccl:recv 1<-0"][rank], "nccl:frobnicate"]
        for name, annotation in zip(names, events_named(trace, "nccl:"), strict=False):
            annotation["name"] = name
        for kernel in events_named(trace, "ncclDevKernel")[:2]:
            kernel["name"] = "ncclDevKernel_Generic"

    job = write_job(tmp_path / "job", tp=2, dp=1, args=False)
    edit_traces(job, recast)
    output = process(job, out=tmp_path / "out")
    assert output.only_run["coverage"]["matched_point_to_point_calls"] == 2
    assert [row["op"] for row in output.table("collectives")].count("other") == 1


def test_two_steps_are_both_used(tmp_path):
    output = process(write_job(tmp_path / "job", steps=2), out=tmp_path / "out")
    assert {row["step"] for row in output.table("steps")} == {2, 3}
    assert output.only_run["coverage"]["matched_calls"] == 8 * 2 * 4


def test_a_host_that_is_5_ms_off_is_no_straggler(tmp_path):
    output = process(write_job(tmp_path / "job", clock_offsets_us={1: 5000}), out=tmp_path / "out")
    assert output.only_run["verdict"] == "healthy"
    for row in output.table("ranks"):
        assert abs(row["clock_offset"] - 5_000_000 * (row["rank"] // 4)) <= row["clock_error"] < 30_000


def test_transfers_above_any_line_rate_are_no_fault(tmp_path):
    def inflate(trace):
        for event in trace["traceEvents"]:
            if "In msg nelems" in event["args"]:
                event["args"]["In msg nelems"] *= 1000  # 8 TB/s

    job = write_job(tmp_path / "job")
    edit_traces(job, inflate)
    assert process(job, out=tmp_path / "out").only_run["verdict"] == "healthy"
