"""Predictions, held against jobs in which the change was really made."""

import json
import shutil

import pytest

from replay_trials import record_throttled
from support.metrics import metrics_of
from support.program import EXAMPLES, lockstep, need_pytorch, need_tool, process, save_trace, trace_path, unshare
from support.simulated import simulate
from support.synthetic import write_job

SLOW = EXAMPLES / "slow-rank-3"
JOBS = {
    "tensor": "--tp 4 --dp 2 --ranks-per-host 4 --format 2023 --clock-skew 20",
    "overlap": "--dp 8 --overlap --ranks-per-host 2 --tokens 2048",
    "pipeline": "--tp 2 --pp 3 --dp 2 --ranks-per-host 2 --coalesced --tokens 2048",
    "experts": "--dp 8 --ep 4 --ranks-per-host 2 --format 2026",
}


def whatif(run, *options, status=0):
    result = lockstep("whatif", run, "--json", *options, status=status)
    answer = json.loads(result.stdout)
    assert all(warning in result.stderr for warning in answer["warnings"])
    return answer


def predicted(run, *options):
    return whatif(run, *options)["predicted_step_s"]


def measured(folder, options):
    return whatif(simulate(folder, options))["measured_step_s"]


@pytest.fixture(scope="module", params=JOBS)
def job(request, tmp_path_factory):
    options = JOBS[request.param] + " --steps 6"
    return options, simulate(tmp_path_factory.mktemp("whatif") / request.param, options)


def test_the_unchanged_replay_gives_the_measured_step(job, tmp_path):
    answer = whatif(job[1])
    entry = process(job[1], out=tmp_path).only_run
    assert answer["measured_step_s"] == pytest.approx(entry["metrics"]["avg_step_time"]["value"])
    assert answer["predicted_step_s"] == answer["replayed_step_s"] == pytest.approx(answer["measured_step_s"], rel=0.02)
    assert answer["warnings"] == []
    path = answer["critical_path"]
    assert sum(path["by_kind_s"].values()) == pytest.approx(answer["predicted_step_s"], rel=1e-5)
    assert sum(rank["seconds"] for rank in path["by_rank"]) == pytest.approx(answer["predicted_step_s"], rel=1e-5)


@pytest.mark.parametrize("factor", [2, 0.5])
def test_another_bandwidth_gives_what_the_job_then_takes(job, factor, tmp_path):
    options, folder = job
    truth = measured(tmp_path / "job", f"{options} --scale-up-gbps {2880 * factor} --scale-out-gbps {360 * factor}")
    answer = whatif(folder, "--scale-up-bandwidth", f"{factor}x", "--scale-out-bandwidth", f"{factor}x")
    assert answer["predicted_step_s"] == pytest.approx(truth, rel=0.01)
    assert abs(truth / answer["measured_step_s"] - 1) > 0.02


@pytest.mark.parametrize("fault", ["compute", "data", "host", "pause"])
def test_without_its_straggler_a_job_takes_what_the_healthy_one_does(job, fault, tmp_path):
    options, folder = job
    faulty = simulate(tmp_path / "job", f"{options} --fault {fault}:1:30%")
    healthy = whatif(folder)["measured_step_s"]
    answer = whatif(faulty, "--mend", 1)
    assert answer["predicted_step_s"] == pytest.approx(healthy, rel=0.03)
    assert whatif(faulty, "--without-stragglers") == answer
    gain = process(faulty, out=tmp_path / "out").only_run["findings"][0]["step_gain_seconds"]
    assert gain == pytest.approx(answer["measured_step_s"] - healthy, abs=0.03 * healthy)


@pytest.mark.parametrize(
    "fault", [{"slow": {1: 2}}, {"slow_loader": {1: 9000}}, {"slow_host": {1: 6000}}, {"slow_link": {1: 3}}]
)
def test_a_host_that_waits_in_no_recorded_call_is_not_taken_to_work(fault, tmp_path):
    """These traces launch each kernel when the one before has ended, and have no synchronisation."""
    for name, settings in {"healthy": {}, "faulty": fault}.items():
        write_job(tmp_path / name, tp=2, dp=4, **settings)
    healthy = whatif(tmp_path / "healthy")["measured_step_s"]
    answer = whatif(tmp_path / "faulty", "--mend", 1)
    assert answer["measured_step_s"] > 1.2 * healthy
    assert answer["predicted_step_s"] == pytest.approx(healthy, rel=0.03)


def test_two_stragglers_mask_each_other(tmp_path):
    faulty = simulate(tmp_path / "job", "--dp 8 --fault compute:2:30% --fault compute:5:30%")
    assert whatif(faulty, "--mend", 2)["speedup"] < 1.03
    assert whatif(faulty, "--without-stragglers")["speedup"] > 1.2
    path = whatif(faulty, "--mend", 2)["critical_path"]
    assert (path["by_rank"][0]["rank"], next(iter(path["by_kind_s"]))) == (5, "compute")


@pytest.mark.parametrize("fault", ["network:1:30%", "flap:1:20%", "stage:stage=1:30%"])
def test_mending_links_and_stages_wins_time(fault, tmp_path):
    options = "--tp 2 --pp 3 --dp 4 --ranks-per-host 2"
    entry = process(simulate(tmp_path / "job", f"{options} --fault {fault}"), out=tmp_path / "out").only_run
    lost = entry["metrics"]["avg_step_time"]["value"] - measured(tmp_path / "healthy", options)
    # The work of a heavy stage stays, and is only spread.
    least, most = (0.2, 0.8) if "stage" in fault else (0.9, 1.1)
    assert least * lost < entry["findings"][0]["step_gain_seconds"] < most * lost


def test_the_utilities_are_what_doubling_a_bandwidth_wins(job, tmp_path):
    options, folder = job
    metrics = process(folder, out=tmp_path / "results").only_run["metrics"]
    for level, doubled in [("up", 5760), ("out", 720)]:
        truth = (
            1
            - measured(tmp_path / level, f"{options} --scale-{level}-gbps {doubled}")
            / metrics["avg_step_time"]["value"]
        )
        assert metrics[f"scale_{level}_bw_utility"]["value"] == pytest.approx(100 * truth, abs=1)


def test_another_node_size_gives_what_the_job_then_takes(tmp_path):
    small = simulate(tmp_path / "small", "--tp 2 --dp 4 --ranks-per-host 2")
    for size in [1, 8]:
        truth = measured(tmp_path / f"size{size}", f"--tp 2 --dp 4 --ranks-per-host {size}")
        assert predicted(small, "--node-size", size) == pytest.approx(truth, rel=0.03)


def test_latency_algorithm_and_speeds_act_as_the_model_says(tmp_path):
    job = simulate(tmp_path / "job", "--dp 16 --ranks-per-host 1 --steps 4")
    now = whatif(job)
    slow_hops = ["--scale-out-latency", "1ms"]
    assert predicted(job, *slow_hops, "--algorithm", "tree") < predicted(job, *slow_hops) > 1.1 * now["replayed_step_s"]
    assert predicted(job, "--algorithm", "ring") == now["replayed_step_s"] < predicted(job, "--algorithm", "tree")
    assert predicted(job, "--algorithm", "halving_doubling") <= now["replayed_step_s"]

    assert now["network"]["scale_out"]["bytes_per_s"] == pytest.approx(45e9, rel=0.05)
    assert predicted(job, "--scale-out-bandwidth", "90GB/s") == pytest.approx(
        predicted(job, "--scale-out-bandwidth", "2x"), rel=0.02
    )
    halved = now["replayed_step_s"] - now["critical_path"]["by_kind_s"]["compute"] / 2
    assert predicted(job, "--compute-speed", "2x") == pytest.approx(halved, rel=0.02)
    assert predicted(job, "--kernel-speed", "*=2x") == pytest.approx(halved, rel=0.02)
    assert 1.02 * halved < predicted(job, "--kernel-speed", "NVJET=2") < 0.9 * now["replayed_step_s"]


def test_a_sweep_is_a_table_of_predictions():
    rows = whatif(SLOW, "--mend", 3, "--sweep=compute-speed=0.5x,3x", "--sweep=scale-up-latency")["sweep"]
    assert [row["factor"] for row in rows] == [0.5, 3, 0.25, 0.5, 2, 4, 8]
    assert rows[1]["predicted_step_s"] == predicted(SLOW, "--mend", 3, "--compute-speed", "3x")
    text = lockstep("whatif", "--sweep", SLOW).stdout
    assert text.count("scale-out-bandwidth") == text.count("compute-speed") == 5


def test_a_stored_run_gives_the_same_answer_without_its_traces(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "traces")
    process(tmp_path / "traces", out=tmp_path / "out")
    shutil.rmtree(tmp_path / "traces")
    stored = whatif(tmp_path / "out", "--run", "slow-rank-3", "--without-stragglers", "--threads", 1)
    assert stored == whatif(SLOW, "--without-stragglers")
    assert stored["predicted_step_s"] == pytest.approx(whatif(EXAMPLES / "healthy")["measured_step_s"], rel=0.1)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--scale-up-bandwidth 2", "2x"),
        ("--scale-up-bandwidth 0x", "out of range"),
        ("--compute-speed nanx", "out of range"),
        ("--scale-out-bandwidth 400Gb/s", "not known"),
        ("--scale-up-latency 5GB/s", "5us"),
        ("--algorithm star", "halving-doubling"),
        ("--kernel-speed gemm", "PATTERN=FACTOR"),
        ("--kernel-speed gemm=2x", "no kernel"),
        ("--kernel-speed gemm=fast", "cannot read --kernel-speed 'fast'"),
        ("--sweep=compute-speed=0x", "--sweep 0x is out of range"),
        ("--mend 1-", "cannot read --mend"),
        ("--mend 9", "no trace"),
        ("--sweep=speed", "compute-speed"),
    ],
)
def test_a_wrong_knob_is_explained(options, remedy):
    assert remedy in lockstep("whatif", SLOW, *options.split(), status=2).stderr


def test_what_is_assumed_or_has_no_effect_is_said():
    alone = whatif(trace_path(SLOW, 0), "--scale-out-bandwidth", "2x", "--without-stragglers")
    assert "only one rank has a trace" in alone["assumptions"][0]
    assert "leaves its node" in alone["warnings"][0]
    assert "no slow rank" in alone["warnings"][1]
    assert alone["speedup"] == 1


def test_known_hosts_are_kept_and_missing_ranks_are_a_doubt(tmp_path):
    options = "--dp 8 --ranks-per-host 2 --steps 4"
    answer = whatif(simulate(tmp_path / "job", f"{options} --missing 4-7"), "--scale-out-bandwidth", "0.5x")
    assert answer["predicted_step_s"] == pytest.approx(
        measured(tmp_path / "slow", f"{options} --scale-out-gbps 180"), rel=0.03
    )
    assert ["lack a member" in warning for warning in answer["warnings"]] == [True]


def test_a_prediction_that_rests_on_a_guess_warns(tmp_path):
    job = simulate(tmp_path / "job", "--dp 4 --steps 3")
    assert "a guess" in whatif(job, "--node-size", 2)["warnings"][0]
    assert "none to compare its link with" in whatif(job, "--mend", 1)["warnings"][0]
    assert lockstep("whatif", job, *["--kernel-speed", "nvjet=0.001x"] * 2).returncode == 2


def test_balancing_leaves_equal_ranks_as_they_are(tmp_path):
    job = simulate(tmp_path / "job", "--tp 2 --dp 2 --format 2023 --overlap --noise 0")
    assert whatif(job, "--balanced")["speedup"] == pytest.approx(1, abs=0.002)


def write_gloo_job(folder, spans, spans_of_rank_1=None):
    """Of two ranks. A span is (name, thread, start, end), in milliseconds."""
    for rank, own in enumerate([spans, spans_of_rank_1 or spans]):
        events = [
            {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": tid, "ts": 1e3 * at, "dur": 1e3 * (end - at)}
            for name, tid, at, end in own
        ]
        trace = {"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}
        save_trace(folder / f"rank{rank}.json", trace)
    return folder


def test_a_queued_call_can_start_as_soon_as_it_was_issued(tmp_path):
    """Buckets are issued at 1 and 2 ms and take 10 ms each, beside 12 ms of computation."""
    work = [("aten::add", 1, 0, 0.9), ("aten::add", 1, 1, 1.9), ("aten::add", 1, 2, 12), ("aten::add", 1, 21, 22)]
    calls = [
        ("c10d::allreduce_", 1, 0.9, 1),
        ("c10d::allreduce_", 1, 1.9, 2),
        ("gloo:all_reduce", 2, 1, 11),
        ("gloo:all_reduce", 2, 11, 21),
    ]
    job = write_gloo_job(tmp_path, [("ProfilerStep#1", 1, 0, 22), *work, *calls])
    assert predicted(job, "--scale-up-bandwidth", "4x") == pytest.approx(0.013, rel=0.01)


def test_a_worker_may_close_its_span_after_the_host_has_gone_on(tmp_path):
    spans = [
        ("ProfilerStep#1", 1, 0, 22),
        ("aten::add", 1, 0, 1),
        ("gloo:all_reduce", 2, 1, 21.5),
        ("aten::add", 1, 21, 22),
    ]
    assert predicted(write_gloo_job(tmp_path, spans), "--scale-up-bandwidth", "2x") == pytest.approx(0.012, rel=0.03)


def test_steps_that_only_accumulate_gradients_are_not_taken_for_all(tmp_path):
    spans = [(f"ProfilerStep#{step}", 1, 10 * step, 10 * step + 10) for step in range(1, 4)]
    spans += [("ProfilerStep#4", 1, 40, 70), ("gloo:all_reduce", 2, 50, 70), ("ProfilerStep#5", 1, 70, 80)]
    metrics = process(write_gloo_job(tmp_path / "job", spans), out=tmp_path / "out").only_run["metrics"]
    assert metrics["scale_up_bw_utility"]["value"] == pytest.approx(20, abs=0.1)


def test_a_replay_that_is_far_off_warns(tmp_path):
    """Rank 1 comes to its only measured step 50 ms late, so rank 0 waits for what lies before that step."""

    def spans(begin):
        steps = [("ProfilerStep#1", 1, 0, begin), ("ProfilerStep#2", 1, begin, 160), ("ProfilerStep#3", 1, 160, 170)]
        return [*steps, ("gloo:all_reduce", 2, begin + 1, 152)]

    job = write_gloo_job(tmp_path / "job", spans(100), spans(150))
    answer = whatif(job)
    assert (answer["measured_step_s"], answer["replayed_step_s"]) == pytest.approx((0.035, 0.010))
    assert "off by -71.4%" in answer["warnings"][0]
    assert "doubtful" in metrics_of(job, tmp_path)["scale_up_bw_utility"]["detail"]


def test_real_jobs_replay_as_they_ran(data):
    for run in [*data.glob("fault-lab/gloo-0[1-6]"), data / "kineto/param-dlrm-8rank", *data.glob("xla/tpu-*")]:
        assert abs(whatif(run)["replay_error"]) < 0.05, run
    healthy = whatif(data / "fault-lab/gloo-01")["measured_step_s"]
    for number in range(2, 6):
        assert predicted(data / f"fault-lab/gloo-0{number}", "--without-stragglers") == pytest.approx(healthy, rel=0.1)
    assert "no profiler trace" in lockstep("whatif", data / "fault-lab/gloo-07").stderr


@pytest.mark.parametrize("name", ["AR", "ST"])
def test_balancing_gives_the_published_slowdown(name, data):
    published = json.loads((data / f"straggler/published/result-{name}.json").read_text())["blocking_slowdown"]
    assert whatif(data / "straggler" / name, "--balanced")["speedup"] == pytest.approx(published, rel=0.03)


def test_a_recording_over_a_slow_link_is_put_down_to_that_link(tmp_path):
    """How well one rate predicts another depends on the machine's load, so bench/replay.py measures that."""
    need_tool("tc")
    unshare("--net", "--mount")
    answer = whatif(record_throttled(need_pytorch(), tmp_path / "job", 10))
    assert answer["network"]["scale_out"]["source"] == "transfers"
    assert answer["network"]["scale_out"]["bytes_per_s"] < 10e6 / 8
    assert next(iter(answer["critical_path"]["by_kind_s"])) == "transfer"
