"""Where a metric's value comes from, and the reason that it gives for having none."""

import pytest

from support.metrics import metrics_of
from support.nsight import Export
from support.program import copy_example, edit_traces, load_trace, process
from support.synthetic import write_job
from support.xla import TpuHost


@pytest.mark.parametrize(("model", "looked_up"), [("Llama-3.1-8B", 128_256 * 4096), ("our-own", 1_050_673_152)])
def test_mfu_keeps_a_standard_models_output_projection_and_names_its_artifacts(tmp_path, model, looked_up):
    folder = copy_example(tmp_path / "job", "healthy")
    (folder / "workload_card.yaml").write_text(
        f"workload:\n  model: {{phase: training, model_family: {model}, precision: bf16, num_params: 8B,\n"
        "    num_params_embedding: 1050673152, num_layers: 32, num_heads: 32, head_dim: 128}\n"
        "  data: {batch_size: 4, seq_len: 64}\n  hardware: {xpu_spec: {model: A100, total_count: 4}}\n"
    )
    metrics = process(folder, out=tmp_path / "out").only_run["metrics"]
    flops = 4 * 64 * (6 * (8e9 - looked_up) + 12 * 32 * 32 * 128 * 64)
    assert metrics["mfu"]["value"] == pytest.approx(100 * flops / (metrics["avg_step_time"]["value"] * 4 * 312e12))
    assert (metrics["mfu"]["artifacts"], metrics["avg_step_time"]["artifacts"]) == (["traces", "card"], ["traces"])


def test_the_copies_of_an_mtia_have_sizes_and_directions(data, tmp_path):
    job = data / "kineto/hta-small/mtia_inference_trace"
    (path,) = job.iterdir()
    events = load_trace(path)["traceEvents"]
    copies = [event for event in events if event.get("args", {}).get("direction") == "DEVICE_TO_HOST"]
    speed = sum(event["args"]["size"] for event in copies) / sum(event["dur"] for event in copies) / 1000
    assert metrics_of(job, tmp_path)["d2h_bandwidth"]["value"] == pytest.approx(speed)


def test_a_remedy_is_that_of_the_traces_own_profiler(tmp_path):
    export = Export()
    export.kernel(1, 0, "ncclDevKernel_AllReduce", 1, (10, 20))
    host = TpuHost()
    host.operation("fusion", "loop fusion", (0, 1))
    for job, remedy in [
        (export.write(tmp_path / "nsight/a.sqlite"), "NVTX range"),
        (host.write(tmp_path / "tpu"), "StepTraceAnnotation"),
    ]:
        metrics = metrics_of(job, tmp_path / remedy)
        assert remedy in metrics["avg_step_time"]["reason"]
        assert not [metric for metric in metrics.values() if "PyTorch" in metric.get("reason", "")]


def test_kernels_that_all_have_impossible_durations_are_damage(tmp_path):
    def spoil(trace):
        for event in trace["traceEvents"]:
            if event.get("cat") == "kernel":
                event["dur"] = -event["dur"]

    job = write_job(tmp_path / "job", tp=2, dp=1)
    edit_traces(job, spoil)
    entry = process(job, out=tmp_path / "out", status=3).only_run
    assert "had a duration below 0" in entry["problems"][0]["message"]
    assert "what is damaged" in entry["metrics"]["mean_sm_coverage"]["reason"]
