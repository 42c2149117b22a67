"""A job small enough to work out by hand, and ways to ask about it."""

import csv
import io
import json

from support.program import lockstep, save_trace, trace_path

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
START_US = 7_000_000


def hand_made_trace(rank):
    """Three steps of 1000 us, numbered from 5 and beginning at 100 us, after one operator at 0.

    Within a step, in microseconds:
        10-70    a copy of 4096 bytes to the device
        50-250   gemm; on rank 1, 50-450
        300-600  an all-reduce of 1024 floats; on rank 1, 500-600
        1005-1010  a kernel `late`, launched at 990, which so runs during the next step
    """
    events = []

    def span(category, name, start, duration, track=1, **args):
        place = {"pid": 0 if track > 1 else 100 + rank, "tid": track, "ts": START_US + start, "dur": duration}
        events.append({"ph": "X", "cat": category, "name": name, "args": args} | place)

    def launch(category, name, issued, start, end, stream, **args):
        link = len(events) + 1
        span("cuda_runtime", "cudaLaunchKernel", issued, 2, correlation=link)
        span(category, name, start, end - start, stream, correlation=link, **args)

    span("cpu_op", "setup", 0, 50)
    call = {"Collective name": "allreduce", "In msg nelems": 1024, "dtype": "Float", "Group size": 2}
    call |= {"Process Group Name": "0", "Process Group Ranks": "[0, 1]"}
    for step in range(3):
        at = 100 + 1000 * step
        span("user_annotation", f"ProfilerStep#{5 + step}", at, 1000)
        launch("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", at + 1, at + 10, at + 70, 9, bytes=4096)
        launch("kernel", "gemm", at + 20, at + 50, at + 250 + 200 * rank, 7, grid=[4, 2, 1])
        launch("kernel", ALL_REDUCE, at + 30, at + 300 + 200 * rank, at + 600, 20, **call)
        launch("kernel", "late", at + 990, at + 1005, at + 1010, 7)
    return {"distributedInfo": {"backend": "nccl", "rank": rank, "world_size": 2}, "traceEvents": events}


def write_hand_made_job(folder):
    for rank in range(2):
        save_trace(trace_path(folder, rank), hand_made_trace(rank))
    return folder


def ask(output, sql, *options):
    """The rows of the answer, as tuples."""
    result = lockstep("query", output.folder, sql, "--json", *options, status=0)
    return [tuple(row.values()) for row in json.loads(result.stdout)]


def ask_for_csv(output, sql):
    return list(csv.reader(io.StringIO(lockstep("query", output.folder, sql, status=0).stdout)))
