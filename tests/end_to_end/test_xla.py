"""XLA's traces of TPUs: how they are read, and their metrics."""

import json
from collections import Counter

import pytest

from support.metrics import metrics_of, values
from support.program import load_trace, process
from support.xla import TpuHost

US = 1e-6


@pytest.mark.parametrize(("name", "all_to_all"), [("tpu-vllm-a", 0), ("tpu-vllm-b", 128)])
def test_the_collectives_of_real_tpus_are_matched(data, tmp_path, name, all_to_all):
    output = process(data / "xla" / name, out=tmp_path / "out")
    assert output.only_run["ranks_read"] == 2
    assert output.only_run["coverage"]["matched_calls"] == 258 + 4 + 2 * all_to_all
    calls = output.table("collectives")
    assert Counter(row["op"] for row in calls) == Counter(all_reduce=129, all_gather=2, all_to_all=all_to_all)
    assert max(row["size"] for row in calls if row["op"] == "all_reduce") == 1024 * 5120 * 2


@pytest.mark.parametrize("name", ["tpu-vllm-a", "tpu-vllm-b"])
def test_real_tpus_against_their_events(data, tmp_path, name):
    (path,) = (data / "xla" / name).iterdir()
    events = load_trace(path)["traceEvents"]
    operations = [event for event in events if "hlo_category" in event.get("args", {})]
    calls = [event for event in operations if event["args"]["hlo_category"].startswith("all-")]
    communication = sum(event["dur"] for event in calls) / 2 * US
    busy = sum(event["dur"] for event in operations) / 2 * US

    entry = process(data / "xla" / name, out=tmp_path / "out").only_run
    metrics = entry["metrics"]
    assert metrics["avg_step_time"]["value"] == pytest.approx(busy, rel=0.005)
    assert metrics["total_communication_time"]["value"] == pytest.approx(communication, rel=0.001)
    assert sum(values(metrics, "step_transfer_time", "step_wait_time")) == pytest.approx(communication, rel=0.001)
    assert metrics["memory_transfer_overhead"]["value"] < 0.1
    assert metrics["collective_vol_allreduce_gb"]["value"] == pytest.approx(129 * 1024 * 5120 * 2 / 1e9)
    (traffic,) = entry["traffic"]["dimensions"]
    assert traffic["within_node_bytes"] > 129 * 1024 * 5120 * 2
    assert traffic["unplaced_bytes"] == 0


def test_a_tpus_pending_copy_does_not_hide_a_collective(tmp_path):
    host = TpuHost()
    host.operation("copy-start", "copy-start", (0, 1), "(f32[8], f32[8], u32[]) copy-start(f32[8] %p)")
    host.operation("fusion", "loop fusion", (1, 50))
    host.operation("sum", "all-reduce", (50, 90), "f32[8] all-reduce(f32[8] %x), replica_groups={{0,1}}")
    host.operation("copy-done", "copy-done", (90, 100), "f32[8] copy-done(%copy-start)")
    metrics = metrics_of(host.write(tmp_path / "job"), tmp_path)
    assert values(metrics, "step_compute_time", "step_transfer_time", "step_copy_time") == pytest.approx(
        [49 * US, 40 * US, 11 * US]
    )
    assert metrics["memory_transfer_overhead"]["value"] == pytest.approx(11)


@pytest.mark.parametrize("category", ["async", "all-gather"])
def test_a_collective_on_a_sparse_core_is_one_call(tmp_path, category):
    host = TpuHost()
    operand, state = "f32[1000] %x", "((f32[1000]), f32[2000], u32[])"
    for part, span in [("start", (0, 1)), ("update", (5, 6)), ("done", (30, 40))]:
        name = f"all-gather.2.cloned.1.call-{part}"
        host.operation(name, f"{category}-{part}", span, f"{state} {category}-{part}({operand}), calls=%wrapped")
        operand = f"{state} %{name}"
    host.operation("fusion", "loop fusion", (10, 30))
    metrics = metrics_of(host.write(tmp_path / "job"), tmp_path)
    assert values(
        metrics, "collective_vol_allgather_gb", "bandwidth_utilization_allgather_group_6", "compute_comm_overlap"
    ) == pytest.approx([8000 / 1e9, 4000 / 40_000, 50])


def test_an_engine_that_queues_its_batches_has_a_step_for_each_run_of_its_model(tmp_path):
    host = TpuHost()
    for shapes, start in enumerate([0, 100, 200, 5000]):
        host.program(f"jit_model({shapes})", (start, start + 70))
        host.program("jit_sample(1)", (start + 70, start + 80))
        host.operation("fusion", "loop fusion", (start, start + 80))
    for turn in [(0, 90), (90, 190), (190, 290), (4900, 5100)]:
        host.frame("step_with_batch_queue", turn)
    # The second lasts until the third begins, and after that the engine stands still.
    assert metrics_of(host.write(tmp_path / "job"), tmp_path)["avg_step_time"]["value"] == pytest.approx(90 * US)


@pytest.mark.parametrize(
    ("custom_us", "card_has_model", "mfu", "says"),
    [
        (0, False, 50, "from the compiler's count"),
        (100, False, 50, "a lower bound: 20% of kernel time"),
        (600, False, None, "60% of kernel time is in custom calls"),
        (600, True, 100 * 8 * (6 * 1e6 + 12 * 2 * 8 * 8) / (1e-3 * 2 * 1e12), ""),
    ],
)
def test_mfu_follows_the_compilers_count_where_that_sees_the_work(tmp_path, custom_us, card_has_model, mfu, says):
    host = TpuHost()
    host.frame("step", (0, 1000))
    host.operation("fusion", "convolution fusion", (0, 400), flops=500_000_000)
    host.operation("pallas", "custom-call", (400, 400 + custom_us))
    job = host.write(tmp_path / "job")
    card = {"hardware": {"xpu_spec": {"peak_tflops": 1, "total_count": 2}}}
    if card_has_model:
        sizes = {"num_params": 1e6, "num_layers": 2, "num_heads": 2, "head_dim": 4}
        card |= {"model": {"phase": "training", "model_arch": sizes}, "data": {"batch_size": 1, "seq_len": 8}}
    (job / "card.yaml").write_text(json.dumps({"workload": card}))
    metric = metrics_of(job, tmp_path)["mfu"]
    assert metric["value"] == pytest.approx(mfu)
    assert says in metric.get("detail", "") + metric.get("reason", "")
