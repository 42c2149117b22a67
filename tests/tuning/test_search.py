"""What `lockstep search` runs, how it scores, and what it leaves."""

import json

import pytest

from support.files import write_script
from support.program import Output, lockstep, run
from support.searches import CARD, Search, goal, simulation


def test_finds_the_best_and_puts_each_success_on_the_leaderboard(tmp_path):
    search = Search(tmp_path)
    inputs = {path: path.read_bytes() for path in search.home.iterdir()}
    result = search.run()
    assert [(line["trial"], line["score"]) for line in search.history] == [(1, 0.03), (2, 0.01), (3, 0.02)]
    assert (search.best["config"], search.best["score"]) == ({"ms": 10}, 0.01)
    assert f"Head: {search.history[-1]['hash']}" in result.stdout
    assert list(Output(search.out).runs) == ["trial-001", "trial-002", "trial-003"]
    assert "trial-002" in (search.out / "search.html").read_text()
    assert all(path.read_bytes() == before for path, before in inputs.items())


def test_the_script_and_the_launch_script_get_the_same_variables(tmp_path):
    text = 'it\'s $(touch pwned) "a" `b` /../c'
    script = 'printf "%s|" "$RATE" "$FUSED" "$MODE" "$WORKLOAD_NAME" > "$TRACE_DIR/seen.txt"; trace 5'
    search = Search(tmp_path, script, {"rate": [0.5], "fused": [True], "mode": [text]}, publish_dir="shared")
    search.run()
    expected = f"0.5|True|{text}|A job that isn't real|"
    assert (search.run_folder(1) / "seen.txt").read_text() == expected
    assert search.card(1)["search"]["config"]["mode"] == text
    assert len(list((search.home / "shared").glob("*/launch.sh"))) == 1

    (search.home / "run.sh").write_text("exit 1")
    assert run(search.run_folder(1) / "launch.sh", env={"TRACE_DIR": str(tmp_path / "again")}).returncode == 0
    assert (tmp_path / "again/seen.txt").read_text() == expected
    assert not list(tmp_path.rglob("pwned"))


FAILURES = """
case $HOW in
  fine) trace 900 ;;
  memory) trace 1; echo 'torch.OutOfMemoryError: CUDA out of memory.' >&2; exit 1 ;;
  crash) trace 1; seq 5000; exit 7 ;;
  nothing) rm -r "$TRACE_DIR" ;;
  cut) trace 1 0 2; trace 1 1 2; truncate -s -40 "$TRACE_DIR/rank1_trace.json" ;;
  partial) trace 1 0 4; trace 1 1 4 ;;
  stepless) trace 1 0 2; trace 1 1 2; sed -i s/ProfilerStep/other/g "$TRACE_DIR/rank1_trace.json" ;;
  empty) trace 0 ;;
esac"""


def test_failures_are_told_apart_and_none_is_best(tmp_path):
    expected = {"memory": "out_of_memory", "crash": "crash", "fine": "success"}
    expected |= dict.fromkeys(["nothing", "cut", "partial", "stepless", "empty"], "missing_metric")
    search = Search(tmp_path, FAILURES, {"how": list(expected)})
    search.run()
    lines = {line["config"]["how"]: line for line in search.history}
    assert {how: line["status"] for how, line in lines.items()} == expected
    assert all(line["score"] is None and line["reason"] for how, line in lines.items() if how != "fine")
    assert search.best["config"] == {"how": "fine"}
    assert len((search.out / lines["crash"]["repeats"][0]["logs"] / "stdout.log").read_text().split()) == 5000
    assert len(Output(search.out).runs) == 1
    search.verify()


def test_a_lack_of_memory_behind_a_pipe_is_known_by_the_missing_score(tmp_path):
    search = Search(tmp_path, 'echo "CUDA out of memory"; [ "$MS" = 10 ] || trace "$MS"', {"ms": [10, 20]})
    search.run()
    assert [record["status"] for record in search.history] == ["out_of_memory", "success"]
    search.verify()


@pytest.mark.parametrize(
    ("script", "settings", "status"),
    [
        ("trace 1; sleep 600", {"time_limit": "0.3s"}, "timeout"),
        ("trace 1", {"optimization_goal": goal("ttft")}, "missing_metric"),
        ('trace 1; [ "$LOCKSTEP_REPEAT" = 1 ]', {"repeats": 3}, "crash"),
    ],
)
def test_without_a_success_there_is_no_best(tmp_path, script, settings, status):
    search = Search(tmp_path, script, **settings)
    search.run("--max-trials", 1, status=1)
    assert [(line["status"], line["score"]) for line in search.history] == [(status, None)]
    assert not (search.out / "best.json").exists()
    search.verify()


@pytest.mark.parametrize(("script", "settings"), [("trace 1 0 4", {}), ("trace 1 0 4; trace 1 2 4", {"min_ranks": 2})])
def test_a_job_may_profile_only_some_ranks_by_design(tmp_path, script, settings):
    search = Search(tmp_path, script, **settings)
    search.run("--max-trials", 1)
    assert search.best["score"] == 0.001


@pytest.mark.parametrize(
    ("script", "term", "score"),
    [
        ("trace 200", {"name": "tokens_per_second"}, 8 * 100 / 0.2),
        ("trace 220 0 2; trace 220 1 2", {"name": "gpu_step_score"}, 0.5 * 16 / 2 + 0.5 * 2),
        ("trace 100 0 4", {"name": "gpu_step_score", "weight": 2, "w": 0.25, "G0": 8, "T0": 1}, 2 * (0.5 + 7.5)),
        (
            'trace 500; cd "$TRACE_DIR"; echo 8 > gpu_count.txt; '
            'echo "{w: 0.2, G0: 4, T0: 1}" > gpu_step_score_config.yaml',
            {"name": "gpu_step_score"},
            0.2 * 4 / 8 + 0.8 * 2,
        ),
    ],
)
def test_objectives_of_the_whole_job(tmp_path, script, term, score):
    search = Search(tmp_path, script, optimization_goal=goal(term, direction="maximize"))
    search.run("--max-trials", 1)
    assert search.best["score"] == pytest.approx(score)


def test_a_trial_on_one_device_counts_one(tmp_path):
    script = 'for rank in $(seq 0 $((N - 1))); do trace 10 "$rank" "$N"; done'
    search = Search(tmp_path, script, {"n": [1, 2]}, optimization_goal=goal("gpu_step_score", direction="maximize"))
    search.run()
    assert [record["repeats"][0]["devices"] for record in search.history] == [1, 2]
    assert search.best["config"] == {"n": 1}


def test_weights_add_up_with_a_warning_about_units_and_direction(tmp_path):
    terms = goal({"name": "avg_step_time", "weight": 3}, {"name": "tokens_per_second", "weight": 0.5})
    search = Search(tmp_path, optimization_goal=terms)
    warnings = search.run("--max-trials", 1).stderr
    assert search.best["score"] == pytest.approx(3 * 0.03 + 0.5 * 800 / 0.03)
    assert "different units" in warnings
    assert "tokens_per_second is better when it is higher" in warnings


@pytest.mark.parametrize(("other", "runner_up"), [(11, 2), (50, None)])
def test_repeats_give_a_mean_and_its_error(tmp_path, other, runner_up):
    search = Search(tmp_path, "trace $((MS + 2 * LOCKSTEP_REPEAT))", {"ms": [10, other]}, repeats=3)
    result = search.run()
    assert (search.best["score"], search.best["noise"]) == pytest.approx((0.014, 0.002 / 3**0.5))
    assert search.best["within_noise_of"] == runner_up
    assert ("within the noise" in result.stderr) == bool(runner_up)
    assert len(Output(search.out).runs) == 6


def test_each_trial_has_a_card_that_its_traces_bear_out(tmp_path):
    space = {"tp": [2, 4], "dp": [1, 2], "micro_batch_size": [2], "nccl_algo": ["Ring"]}
    card = CARD.replace("type: CPU", "type: GPU")
    search = Search(tmp_path, simulation('--tp "$TP" --dp "$DP"'), space, card, constraints=["tp * dp != 4"])
    search.run()
    assert [(line["config"]["tp"], line["config"]["dp"]) for line in search.history] == [(2, 1), (4, 2)]
    card = search.card(2)
    assert "runs" not in card
    assert card["workload"]["hardware"]["xpu_spec"]["total_count"] == 8
    assert card["Model-executor"]["communication_library"]["env"] == {"NCCL_ALGO": "Ring"}
    layout = card["Model-executor"]["model_plan_parallelization"]
    assert (layout["tp"], layout["dp_replicate"]) == (4, 2)
    assert lockstep("check", search.run_folder(2)).returncode == 0


PLAN = "  model_plan_parallelization: {dp_replicate: 1, dp_shard: 2, tp: 1, pp: 2}\nruns:"
OWN_CARD = "echo 'Model-executor: {model_plan_parallelization: {tp: 4}}' > \"$TRACE_DIR/card.yaml\""


@pytest.mark.parametrize(
    ("space", "script", "layout", "devices"),
    [
        ({"dp": [4], "mbs": [2]}, "", {"dp_replicate": 1, "dp_shard": 4, "tp": 1, "pp": 2, "pp_mb": 2}, 8),
        ({"pp": [1]}, "trace 1 0 4", {"dp_replicate": 1, "dp_shard": 4, "tp": 1, "pp": 1}, 4),
        (
            {"tp": [2]},
            'ln -s "$PWD/card.yaml" "$TRACE_DIR/workload_card.yaml"',
            {"tp": 2, "pp": 2, "dp_replicate": 1, "dp_shard": 2},
            8,
        ),
        ({"layout": ["wide"]}, f"trace 1 0 4; {OWN_CARD}", {"tp": 4}, 4),
    ],
)
def test_the_degrees_and_devices_of_a_card_agree(tmp_path, space, script, layout, devices):
    card = CARD.replace("runs:", PLAN)
    search = Search(tmp_path, f"trace 1; {script}", space, card)
    search.run()
    assert search.card(1)["Model-executor"]["model_plan_parallelization"] == layout
    assert search.card(1)["workload"]["hardware"]["xpu_spec"]["total_count"] == devices
    assert (search.home / "card.yaml").read_text() == card


@pytest.mark.parametrize(
    "link",
    [
        'ln -s "$PWD/own/rank0_trace.json" "$TRACE_DIR"',
        'rmdir "$TRACE_DIR"; ln -s "$PWD/own" "$TRACE_DIR"',
        'ln -s "$PWD/own" "$TRACE_DIR/profile"',
        'ln own/* "$TRACE_DIR"',
    ],
    ids=["file", "whole folder", "folder within", "hard link"],
)
def test_linked_traces_outlive_the_next_trial(tmp_path, link):
    search = Search(tmp_path, f'mkdir -p own; TRACE_DIR=own trace "$MS"; {link}')
    search.run()
    search.verify()
    assert [line["score"] for line in search.history] == [0.03, 0.01, 0.02]
    assert [path.name for path in (search.home / "own").iterdir()] == ["rank0_trace.json"]


def test_the_batch_in_a_scripts_own_card_counts_even_if_it_is_the_searchs(tmp_path):
    card = "workload: {model: {phase: training}, data: {batch_size: $((BATCH_SIZE * 4))}}"
    search = Search(tmp_path, f'trace 10; echo "{card}" > "$TRACE_DIR/workload_card.yaml"', {"batch_size": [1, 2]})
    search.run()
    assert [search.card(trial)["workload"]["data"]["batch_size"] for trial in (1, 2)] == [4, 8]


def test_warns_when_cards_differ_in_work(tmp_path):
    script = 'trace "$MS"; echo "workload: {data: {batch_size: $MS}}" > "$TRACE_DIR/card.yaml"'
    assert "1000 tokens in trial 2, and 3000 in trial 1" in Search(tmp_path, script).run().stderr


@pytest.mark.parametrize(("tokens", "warns"), [("1024", True), ("$((4096 / N))", False)])
def test_warns_when_only_the_traces_differ_in_work(tmp_path, tokens, warns):
    script = simulation(f'--tp 2 --dp 2 --microbatches "$N" --tokens {tokens}') + '; rm -f "$TRACE_DIR"/*.yaml'
    result = Search(tmp_path, script, {"n": [2, 4]}).run()
    assert ("work per step" in result.stderr) == warns


def test_publishes_beside_another_search_and_only_once(tmp_path):
    space = {"ms": [10, "no"], "Fused": [False]}
    searches = [Search(tmp_path / name, space=space, publish_dir="../../shared") for name in "ab"]
    for search in searches * 2:
        search.run()
    name = "tiny-model-ccl-search-iter01-FusedFalse_ms10"
    assert sorted(path.name for path in (tmp_path / "shared").iterdir()) == [name, f"{name}-2"]
    assert lockstep("metric", "--trace", tmp_path / "shared" / name, "--metric", "avg_step_time").stdout == "0.01\n"


MANY = {"ms": list(range(10, 40))}


@pytest.mark.parametrize(
    ("settings", "script", "trials"),
    [
        ({}, "exit 1", 15),
        ({"budget": {"trials": 2}}, "exit 1", 2),
        ({"budget": {"time": 0.2}}, "sleep 0.3; exit 1", 1),
        ({"budget": {"gpu_hours": 1}}, 'echo 100000 > "$TRACE_DIR/gpu_count.txt"; sleep 0.05; exit 1', 1),
        ({"patience": 2}, "exit 1", 2),
    ],
)
def test_budgets_count_failures_and_carry_over(tmp_path, settings, script, trials):
    search = Search(tmp_path, script, MANY, **settings)
    for _ in range(2):
        search.run(status=1)
        assert len(search.started) == len(search.history) == trials


def test_patience_counts_from_the_best_and_the_first_configuration_comes_first(tmp_path):
    search = Search(tmp_path, space=MANY, first={"ms": 25}, patience=2)
    search.run()
    assert [line["config"]["ms"] for line in search.history] == [25, 10, 11, 12]


def test_trials_run_at_once(tmp_path):
    search = Search(tmp_path, 'touch "$MS"; await 10; await 20; await 30; trace "$MS"', parallel=3, policy="random")
    search.run()
    assert sorted(line["score"] for line in search.history) == [0.01, 0.02, 0.03]
    search.verify()


def test_a_policy_that_fails_keeps_the_results(tmp_path):
    search = Search(tmp_path, agent="[ ! -e asked ] && touch asked && cat answer", parallel=2, first=None)
    (search.home / "answer").write_text(json.dumps({"config": {"ms": 20}}))
    search.run(status=1)
    assert search.best["config"] == {"ms": 20}
    search.verify()


def test_sbatch_gets_the_trials_values_and_its_refusal_ends_the_search(tmp_path, monkeypatch):
    mocks = tmp_path / "mocks"
    write_script(mocks / "sbatch", f'echo "$@" > {tmp_path}/asked; echo no account >&2; exit 1')
    write_script(mocks / "squeue", "")
    monkeypatch.setenv("PATH", str(mocks), prepend=":")
    card = CARD.replace("total_count: 4", "total_count: 4, count_per_node: 4")
    options = ["--nodes={nodes}", "--gpus={devices}", "--comment=tp{tp}"]
    search = Search(tmp_path, space={"tp": [2], "dp": [4]}, card=card, launcher="slurm", sbatch_options=options)
    assert "no account" in search.run(status=1).stderr
    assert "--nodes=2 --gpus=8 --comment=tp2" in (tmp_path / "asked").read_text()
