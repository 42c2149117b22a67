"""Captures with a quirk, each reduced to a small job."""

import gzip
import json

from support.program import drop_events, edit_traces, load_trace, process, save_trace
from support.synthetic import write_job


def events_named(trace, prefix):
    return [event for event in trace["traceEvents"] if event["name"].startswith(prefix)]


def test_a_lone_trace_without_a_rank_is_rank_0(tmp_path):
    trace = load_trace(write_job(tmp_path / "job") / "rank3_trace.json.gz")
    del trace["distributedInfo"]
    save_trace(tmp_path / "lone/trace.json", trace)
    assert [row["rank"] for row in process(tmp_path / "lone", out=tmp_path / "out").table("ranks")] == [0]


def test_a_broken_name_between_two_collectives_costs_neither(tmp_path):
    job = write_job(tmp_path / "job")
    path = job / "rank0_trace.json.gz"
    text = gzip.decompress(path.read_bytes()).replace(b"enumerate(DataLoader)", b'a "b"\n\xff\x01 torch\\cuda', 3)
    path.write_bytes(gzip.compress(text))
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert entry["coverage"]["matched_calls"] == 8 * 8 * 4
    assert "3 events with invalid JSON repaired, the first at byte" in entry["problems"][0]["message"]
    process(job, "--strict", out=tmp_path / "strict", status=1)


def test_a_kernel_that_overruns_its_stream_is_flagged_and_blames_nobody(tmp_path):
    def overrun(trace):
        if trace["distributedInfo"]["rank"] == 5:
            kernels = [event for event in trace["traceEvents"] if event["cat"] == "kernel"]
            [event for event in kernels if "nccl" not in event["name"]][7]["dur"] = 1_600_000

    job = write_job(tmp_path / "job")
    edit_traces(job, overrun)
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert (entry["verdict"], entry["findings"]) == ("healthy", [])
    assert "1 kernel overran" in entry["problems"][0]["message"]


def test_a_straggler_is_found_under_old_new_and_lower_case_kernel_names(tmp_path):
    names = ["ncclDevKernel_Generic", "ncclKernel_AllReduce_RING_LL_Sum_float", "nccldevkernel_allreduce"]

    def rename(trace):
        for kernel in events_named(trace, "ncclDevKernel"):
            kernel["name"] = names[trace["distributedInfo"]["rank"] % 3]

    job = write_job(tmp_path / "job", slow={5: 1.5})
    edit_traces(job, rename)
    assert process(job, out=tmp_path / "out").only_run["findings"][0]["ranks"] == [5]


def test_calls_without_kernels_give_a_reason_and_no_verdict(tmp_path):
    job = write_job(tmp_path / "job")
    edit_traces(job, lambda trace: drop_events(trace, "ncclDevKernel"))
    entry = process(job, out=tmp_path / "out").only_run
    assert entry["verdict"] == "unknown"
    assert entry["metrics"]["total_communication_time"]["value"] is None
    json.dumps(entry, allow_nan=False)


def test_a_kernels_name_is_not_taken_for_its_protocol(tmp_path):
    output = process(write_job(tmp_path / "job"), out=tmp_path / "out")
    words = {str(value).lower() for row in output.table("collectives") for value in row.values()}
    assert "all_reduce" in words
    assert not words & {"ring", "ll", "ring_ll"}


def test_an_engines_own_reduce_kernel_is_matched_by_order(tmp_path):
    def recast(trace):
        drop_events(trace, "nccl:")
        drop_events(trace, "record_param_comms")
        for kernel in events_named(trace, "ncclDevKernel"):
            kernel["name"] = "void vllm::cross_device_reduce_1stage<half, 2>()"

    job = write_job(tmp_path / "job", tp=2, dp=1, args=False, pg_config=False)
    edit_traces(job, recast)
    output = process(job, out=tmp_path / "out")
    assert output.only_run["coverage"]["matched_calls"] == 2 * 8 * 3
    assert all(row["inferred"] for row in output.table("groups"))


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
