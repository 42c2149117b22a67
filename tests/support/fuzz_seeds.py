"""Writes the inputs that the fuzzers start from: python3 -m support.fuzz_seeds TARGET FOLDER."""

import gzip
import json
import pickle
import re
import sys
import tempfile
from pathlib import Path

from support.cards import CARD
from support.dumps import Call, Job, as_unfinished_batches, told_line
from support.files import write
from support.hangs import as_gloo, hung_log
from support.nsight import SCHEMA, Export, global_id, payload
from support.program import EXAMPLES, PROJECT, load_trace, trace_path, zstd

# What no generator writes, and what once broke a reader.
KEPT_INPUTS = PROJECT / "fuzz/inputs"
TARGETS = sorted(path.stem.removesuffix("_target") for path in PROJECT.glob("fuzz/*_target.cpp"))


def encodings(text):
    yield gzip.compress(text[:100], mtime=0) + gzip.compress(text[100:], mtime=0)
    yield zstd(text)
    yield text.decode().encode("utf-16")


def chrome():
    trace = load_trace(trace_path(EXAMPLES / "healthy", 0))
    kinds = {(event.get("cat"), event["ph"], event["name"].split(":")[0][:4]): event for event in trace["traceEvents"]}
    events = list(kinds.values())
    for first in range(0, len(events), 6):
        yield json.dumps(trace | {"traceEvents": events[first : first + 6]})
    yield from encodings((KEPT_INPUTS / "chrome/kineto_repairs.json").read_bytes())


def dump():
    pipeline = Job.training(tp=2, pp=2, steps=1).stop(1, before=3)
    uneven = Job({}, [[Call("0", "all_to_all", (1, 2), (1, 3))], []])
    for record in [
        pipeline.dumps()[0],
        as_unfinished_batches(pipeline.dumps(ahead=3))[2],
        as_gloo(Job.training(dp=2, steps=1).dumps(), failed={0})[0],
        uneven.dumps()[0],
    ]:
        yield json.dumps(record)
        yield from (pickle.dumps(record, protocol) for protocol in (2, 5))


def log():
    yield hung_log(size=2, silent=1)
    yield told_line(3, 8)


def nsight_export(processes):
    export = Export()
    export.add("NVTX_PAYLOAD_SCHEMA_ENTRIES", domainId=1, schemaId=SCHEMA + 1, name="No. of ranks", offset=16)
    export.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=1_750_000_000 * 10**9)
    export.add("TARGET_INFO_SYSTEM_ENV", name="Hostname", value="gpu-1")
    export.add("TARGET_INFO_GPU", id=0, name="NVIDIA H100", smCount=132)
    export.add("TARGET_INFO_CUDA_DEVICE", gpuId=0, cudaId=0, pid=processes[0], numMultiprocessors=132)
    export.add("MPI_RANKS", globalTid=global_id(processes[0]), rank=1)
    for variable in ["RANK=1", "WORLD_SIZE=2", "USER=ada", "SLURM_JOB_ID=7"]:
        export.add("META_DATA_CAPTURE", name="PROCESS_0:ENVIRONMENT_VARIABLE", value=variable)
    for device, pid in enumerate(processes):
        copy = {"globalPid": global_id(pid), "deviceId": device, "bytes": 64, "copyKind": 1}
        export.add("CUPTI_ACTIVITY_KIND_MEMCPY", start=20, end=30, **copy)
        export.range(pid, "iteration 1, op_id = 4", (10, 900))
        export.range(pid, "ncclCommInitRank", (11, 12), payload(0xA, 0, 2, schema=SCHEMA + 1))
        export.kernel(pid, device, "gemm", 15, (40, 90), blocks=33)
        export.range(pid, "ncclReduceScatter", (100, 200), payload(0xA, 4096))
        export.range(pid, "ncclGroupStart", (300, 301))
        for i, name in enumerate(["ncclSend", "ncclRecv"] * 2):
            export.range(pid, name, (310 + i, 311 + i), payload(0xA, 100 + i, i // 2))
        export.range(pid, "ncclGroupEnd", (400, 500))
        export.kernel(pid, device, "ncclDevKernel_SendRecv", 410, (600, 800))
    return export


def listing(export):
    """As fuzz/nsight_target.cpp reads it."""

    def cell(value):
        return "" if value is None else f"%{value.hex()}" if isinstance(value, bytes) else str(value)

    lines = []
    for table, rows in export.all_tables().items():
        lines += [[f"#{table}", *rows[0]], *(map(cell, row.values()) for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


def nsight():
    yield from (listing(nsight_export(processes)) for processes in ([20], [20, 21], [1, 1]))
    with tempfile.TemporaryDirectory() as folder:
        database = nsight_export([20]).write(Path(folder) / "export.sqlite", page_bytes=512).read_bytes()
    yield from (database, gzip.compress(database, mtime=0))


def text():
    """Each opens with the letter by which fuzz/text_target.cpp knows its kind."""
    template = re.sub(r" *#.*", "", (PROJECT / "cards/template.yaml").read_text())
    cards = [CARD, CARD.replace("  ", "\t"), template, (EXAMPLES / "healthy/workload_card.yaml").read_text()]
    yield from ("c" + card for card in cards)
    yield "k" + re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/formats.md").read_text(), re.DOTALL)[1] + "step 3"
    yield from ("m" + path.read_text() for path in sorted(PROJECT.glob("examples/metrics/*.sql")))
    yield from ("fcompute:5,8-11:20%", "flink:host=1:0.2:4")
    yield from ("hgpu-[001-004,010],login1\n", "hrack[1-2]-n[08-11] slots=4 # spare\r\nb\n")
    yield 'l{"run": "a", "fault": "compute", "culprits": [3, "4", 5.0]}\n'
    yield 'l{"run": "b", "faults": [{"fault": "loader", "ranks": [1]}]}\n'
    yield from ("pjob/rank3/gpu-1_7.1750000000.pt.trace.json.gz", "plogs/slurm-12_3.out")
    yield "pplugins/profile/2025_01_02/w-0.trace.json.gz"
    yield from ("r0-3,8,16-64:8", "v8,030,261,248", "v1.5 billion", "v600 GB/s", "vNVIDIA A100-SXM4-80GB")


def write_seeds(target, folder):
    """With copies of its kept inputs. Returns their paths."""
    made = {"chrome": chrome, "dump": dump, "log": log, "nsight": nsight, "text": text}[target]()
    seeds = {f"seed-{number}": seed for number, seed in enumerate(made)}
    seeds |= {path.name: path.read_bytes() for path in KEPT_INPUTS.glob(f"{target}/*")}
    return [write(folder / name, seed) for name, seed in seeds.items()]


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
