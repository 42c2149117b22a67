"""The folders that frameworks write are each one run, with no problem."""

import gzip
import json
import lzma
import pickle
import shutil

import pytest

from support.files import write
from support.program import EXAMPLES, copy_example, culprits, load_trace, process, save_trace, trace_path
from support.synthetic import START_US, write_job

EXECUTION_TRACE = json.dumps({"schema": "1.1.1-chakra.0.0.4", "pid": 1, "nodes": [{"id": 2, "name": "aten::mm"}]})
PROTOBUF = b"\x18\x00\x00\x00\x00\x00\x00\x00\xa3\x7fK\x22\x09\x00\x00\x1a\x0dbrain.Event:2\x00\x01"
TABLE = "-----  ------------\n Name    Self CPU %\n-----  ------------\naten::mm     12.5%\n"
CARD = "metric_source:\n  traces: [json]\n"

# The name of a rank's trace, and the files that lie beside it.
FRAMEWORKS = {
    "Megatron-LM": (
        "torch_profile/rank-{rank}.json.gz",
        {
            "chakra/rank-{rank}.json.gz": gzip.compress(EXECUTION_TRACE.encode()),
            "tensorboard/events.out.tfevents.1750000000.gpu-1.77.0": PROTOBUF,
            "checkpoints/latest_checkpointed_iteration.txt": "20",
        },
    ),
    "torchtitan": (
        "profile_traces/iteration_10/rank{rank}_trace.json",
        {
            "memory_snapshot/iteration_10/rank{rank}_memory_snapshot.pickle": pickle.dumps({"segments": []}),
            "tb/20260102-0304/events.out.tfevents.1750000000.gpu-1.77.0": PROTOBUF,
            "llama3_8b.toml": "[job]\n",
        },
    ),
    "newer torchtitan": ("profiling/traces/iteration_10/rank{rank}_trace.json.gz", {}),
    "TensorBoard": (
        "gpu-1_410{rank}.175000000000000000{rank}.pt.trace.json",
        {"events.out.tfevents.1750000000.gpu-1.410{rank}.0": PROTOBUF, "chakra.{rank}.et": PROTOBUF},
    ),
    "vLLM": (
        "dp0_pp0_tp{rank}_dcp0_ep{rank}_rank{rank}.175000000000000000{rank}.pt.trace.json.gz",
        {"profiler_out_{rank}.txt": TABLE},
    ),
    "older vLLM": ("5f3a9-rank-{rank}.175000000000000000{rank}.pt.trace.json.gz", {}),
    "SGLang": ("1750000000.25-TP-{rank}-DP-{rank}-EP-{rank}.trace.json.gz", {"server_args.json": '{"tp_size": 4}'}),
    "NeMo": ("device/rank-{rank}.json", {"host/rank-{rank}.json": EXECUTION_TRACE, "nemo_log_globalrank-0.txt": "ok"}),
    "Lightning": (
        "lightning_logs/version_0/fit-{rank}-[pl][profile][Strategy]DDPStrategy.training_step.175{rank}.pt.trace.json",
        {"lightning_logs/version_0/hparams.yaml": "lr: 0.1\n", "lightning_logs/version_0/fit-{rank}.txt": TABLE},
    ),
    "Accelerate and DeepSpeed": (
        "profile_{rank}.json",
        {
            "ds_config.json": '{"train_batch_size": 8}',
            "checkpoint-500/trainer_state.json": '{"log_history": [{"loss": NaN}]}',
            "checkpoint-500/rng_state_{rank}.pth": b"PK\x03\x04\x00\x00\x08\x08\x00\x00\x01",
            "train.jsonl": '{"text": "a"}\n{"text": "b"}\n',
        },
    ),
    "CCL-Bench": (
        "kineto_trace_{rank}.json",
        {
            "torch_et_{rank}.json": EXECUTION_TRACE,
            "pytorch_et_{rank}.json": EXECUTION_TRACE,
            "trace_meta.yaml": CARD,
            "run.sh": "#!/bin/sh\nexport NCCL_DEBUG=INFO\n",
            "README.md": "# Llama\n",
        },
    ),
    "a download's leftovers": (
        "rank{rank}.pt.trace.json",
        {
            "rank{rank}.pt.trace.json:Zone.Identifier": "[ZoneTransfer]\r\nZoneId=3\r\n",
            "rank{rank}.pt.trace.json.md5": "d41d8cd98f00b204e9800998ecf8427e\n",
            "rank{rank}.pt.trace.json.xz": lzma.compress(b"{}"),
            "memory/rank{rank}.json": "[[1, 2], [[0, 1], [2, 3]]]",
        },
    ),
    "strays": (
        "wörker {rank} (final).json",
        {"._wörker {rank} (final).json": PROTOBUF, "Thumbs.db": PROTOBUF, "empty": "", "notes.json": "[1, 2]"},
    ),
}


def example_trace(rank):
    return load_trace(trace_path(EXAMPLES / "slow-rank-3", rank))


def lay_out(folder, framework):
    name, others = FRAMEWORKS[framework]
    for rank in range(4):
        save_trace(folder / name.format(rank=rank), example_trace(rank))
        for other, content in others.items():
            write(folder / other.format(rank=rank), content)
    return folder


def assert_is_the_example(folder):
    output = process(folder, out=folder.parent / "out")
    entry = output.only_run
    assert (entry["status"], entry["ranks_read"], culprits(entry)) == ("ok", 4, [("slow_rank", "compute", [3])])
    assert len(output.table("inputs")) == 4
    return entry


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_frameworks_folder_is_one_run(tmp_path, framework):
    assert_is_the_example(lay_out(tmp_path / "job", framework))


@pytest.mark.parametrize("place", ["torch_profile", ".", "unzipped", "torch_profile/unzipped"])
def test_megatrons_traces_beside_an_unzipped_copy(tmp_path, place):
    job = lay_out(tmp_path / "job", "Megatron-LM")
    write(job / place / "rank-0.json", gzip.decompress((job / "torch_profile/rank-0.json.gz").read_bytes()))
    assert assert_is_the_example(job)["name"] == "job"


@pytest.mark.parametrize("ranks", [1, 4])
@pytest.mark.parametrize("way", ["unzip", "copy", "link"])
def test_copies_above_the_traces_count_once(tmp_path, way, ranks):
    job = lay_out(tmp_path / "job/tb_logs", "SGLang").parent
    for rank, trace in enumerate(sorted(job.glob("tb_logs/*.gz"))[:ranks]):
        copy = job / f"rank{rank}_trace.json"
        if way == "link":
            copy.symlink_to(trace)
        else:
            copy.write_bytes(gzip.decompress(trace.read_bytes()) if way == "unzip" else trace.read_bytes())
    assert assert_is_the_example(job)["name"] == "job"


def test_other_files_of_each_rank_beside_the_folder_of_traces(tmp_path):
    job = lay_out(tmp_path / "job/traces", "SGLang").parent
    write(job / "losses/rank0.json", '{"loss": 1}')
    assert_is_the_example(job)


def test_traces_of_an_engines_graph_capture_are_passed_over(tmp_path):
    job = lay_out(tmp_path / "job", "vLLM")
    warm_up = load_trace(trace_path(EXAMPLES / "healthy", 0))
    save_trace(job / "capture_traces/graph_capture_rank_0.1.pt.trace.json.gz", warm_up)
    assert assert_is_the_example(job)["name"] == "job"


@pytest.mark.parametrize("events", [0, 1])
def test_vllms_front_end_is_no_rank_even_if_it_was_idle(tmp_path, events):
    job = lay_out(tmp_path / "job", "vLLM")
    event = {"ph": "X", "cat": "cpu_op", "name": "aten::empty", "pid": 7, "tid": 7, "ts": 5, "dur": 1}
    save_trace(job / "gpu-1_7.async_llm.1750000000000000000.pt.trace.json.gz", {"traceEvents": [event] * events})
    assert_is_the_example(job)


def test_sglangs_merged_view_is_passed_over(tmp_path):
    job = lay_out(tmp_path / "job", "SGLang")
    events = [
        event | {"pid": f"[TP{rank:02}] {event['pid']}"}
        for rank in range(4)
        for event in example_trace(rank)["traceEvents"]
    ]
    save_trace(job / "merged-1750000000.25.trace.json.gz", example_trace(0) | {"traceEvents": events})
    assert_is_the_example(job)


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("1750000000.25-TP-{rank}-PP-0-{stage}.trace.json.gz", ["EXTEND", "DECODE"]),
        ("fit-{rank}-DDPStrategy.{stage}.1750000000.pt.trace.json", ["training_step", "validation_step"]),
        ("gpu-1_100{rank}.{stage}.pt.trace.json", [1750000000000, 1750000600000]),
    ],
)
def test_several_captures_of_each_rank_in_one_folder(tmp_path, name, stages):
    (tmp_path / "job").mkdir()
    for turn, stage in enumerate(stages):
        window = write_job(tmp_path / "window", steps=2, first_step=2 + 10 * turn, start_us=START_US + 600e6 * turn)
        for rank in range(8):
            (window / f"rank{rank}_trace.json.gz").rename(tmp_path / "job" / name.format(rank=rank, stage=stage))
    entry = process(tmp_path / "job", out=tmp_path / "out").only_run
    assert (entry["ranks_read"], entry["coverage"]["steps"]) == (8, 4)


def test_runs_nested_in_another_and_named_with_brackets(tmp_path):
    outer = copy_example(tmp_path / "in/llama-3.1-8b-[tp2]")
    inner = copy_example(outer / "qwen3.5-[dp4]", "healthy")
    (inner / "workload_card.yaml").rename(inner / "qwen3.5-[dp4].yaml")
    write(tmp_path / "in/no-traces/no-traces.yaml", CARD)
    runs = process(tmp_path / "in", out=tmp_path / "out").runs
    assert {name: entry["verdict"] for name, entry in runs.items()} == {outer.name: "degraded", inner.name: "healthy"}


def test_a_card_above_the_path_joins_nothing_in_it(tmp_path):
    write(tmp_path / "draft.yaml", CARD)
    lay_out(tmp_path / "in/train", "SGLang")
    write(tmp_path / "in/serve/x.latency.json", '{"avg_latency": 2}')
    assert list(process(tmp_path / "in", out=tmp_path / "out").runs) == ["serve", "train"]


def test_a_collection_of_links_to_runs(tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/résumé 1").symlink_to(lay_out(tmp_path / "elsewhere", "torchtitan"))
    (tmp_path / "links/gone").symlink_to(tmp_path / "nothing")
    assert assert_is_the_example(tmp_path / "links")["name"] == "résumé 1"


def test_jaxs_sessions_are_windows_of_one_run(data, tmp_path):
    for date, source in [("2026_01_02_03_04_05", "tpu-vllm-a"), ("2026_01_02_03_09_00", "tpu-vllm-b")]:
        session = shutil.copytree(data / "xla" / source, tmp_path / "job/plugins/profile" / date)
        (trace,) = session.iterdir()
        shutil.copy(trace, session / "perfetto_trace.json.gz")
        shutil.copy(data / "xla/xplane/tpu_inference_2.xplane.pb", session / "t1v-n-9eb622fc-w-0.xplane.pb")
    output = process(tmp_path / "job", out=tmp_path / "out")
    assert (output.only_run["name"], output.only_run["ranks_read"], len(output.table("inputs"))) == ("job", 2, 4)
    assert {row["host"] for row in output.table("ranks")} == {"t1v-n-9eb622fc-w-0"}


def test_ccl_benchs_two_captures_and_results_are_one_run(data, tmp_path):
    job = lay_out(tmp_path / "job", "CCL-Bench")
    shutil.copy(data / "nsys/2gpu-before/mfu_2gpu_before.sqlite", job / "nsys_0.sqlite")
    write(job / "nsys_0.nsys-rep", b"NVIDIA Tegra Profiler Report 2025\n" + PROTOBUF)
    write(job / "llama.latency.json", '{"avg_latency": 2, "latencies": [2], "percentiles": {"50": 2}}')
    write(job / "bench/bench_results.jsonl", '{"completed": 1, "duration": 3, "median_ttft_ms": 40}\n')
    output = process(job, out=tmp_path / "out")
    assert culprits(output.only_run) == [("slow_rank", "compute", [3])]
    assert [row["source"] for row in output.table("inputs")] == 4 * ["kineto"] + 2 * ["nsight"] + 2 * ["benchmark"]


@pytest.mark.parametrize("name", ["nsys_{}.sqlite", "llama-node{}.sqlite"])
def test_an_export_for_each_node_is_one_run(data, tmp_path, name):
    (tmp_path / "job").mkdir()
    for node, export in enumerate(sorted(data.glob("nsys/2gpu-*/*.sqlite"))):
        shutil.copy(export, tmp_path / "job" / name.format(node))
    shutil.copy(export, tmp_path / "job/spare.sqlite")
    inputs = process(tmp_path / "job", out=tmp_path / "out").table("inputs")
    assert [(row["rank"], row["file"], row["part"]) for row in inputs] == [
        (rank, name.format(rank // 2), rank % 2) for rank in range(4)
    ]


@pytest.mark.parametrize(("reports", "exports"), [(".", "converted"), ("raw", "."), ("reports", "sqlite")])
def test_an_export_in_another_folder_than_its_report(data, tmp_path, reports, exports):
    write(tmp_path / "job" / reports / "a.nsys-rep", b"NVIDIA Tegra Profiler Report 2025\n" + PROTOBUF)
    write(tmp_path / "job" / exports / "a.sqlite", (data / "nsys/2gpu-before/mfu_2gpu_before.sqlite").read_bytes())
    entry = process(tmp_path / "job", out=tmp_path / "out").only_run
    assert (entry["name"], entry["ranks_read"]) == ("job", 2)


def test_unrelated_exports_in_one_folder_are_a_run_each(data, tmp_path):
    (tmp_path / "mixed").mkdir()
    for export in data.glob("nsys/*/*.sqlite"):
        shutil.copy(export, tmp_path / "mixed")
    runs = process(tmp_path / "mixed", out=tmp_path / "out").runs
    assert {name: entry["ranks_read"] for name, entry in runs.items()} == {
        "mixed/mfu_2gpu_after": 2,
        "mixed/mfu_2gpu_before": 2,
        "mixed/perlmutter-cloverleaf-cuda": 1,
    }


def test_only_formats_that_are_not_read_are_problems_in_all_the_real_data(data, tmp_path):
    runs = process(data, out=tmp_path / "out", status=3).runs
    assert [(name, entry["status"]) for name, entry in runs.items() if entry["problems"]] == [
        (name, "failed") for name in ("chakra", "xplane")
    ]
