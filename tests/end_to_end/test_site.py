"""Makes sites, and runs the browser tests in tests/site/ on them."""

import json
import shutil

import pytest

from support.nights import card, write_night
from support.program import EXAMPLES, PROJECT, edit_traces, lockstep, need_tool, process, run
from support.servers import serving
from support.simulated import simulate

HOSTILE = "=1+1;@x <img src=x onerror=alert(1)> $(id) '\"#%&"


def write_board(root):
    write_night(root / "fast", -40, card(env={"NCCL_ALGO": "Tree"}), layers=2)
    write_night(root / "slow", -40, card("Llama_3.1_8B", env={"NCCL_ALGO": "Ring"}), layers=4)
    write_night(root / "other-batch", -40, card(batch=64), layers=3)
    write_night(root / "sweep", -40, card(batch=[1, 2], dataset="mix"), layers=1)
    write_night(root / "trial", -40, card(search={"trial": 3}), layers=1)
    write_night(root / "no-steps", -40, card("qwen3-4b"), step_marks=False)
    write_night(root / "damaged", -40, card(dataset="pile"), layers=1)
    (root / "damaged/rank3_trace.json.gz").write_bytes(b"\x1f\x8b broken")
    write_night(root / "straggler", -20, card(dataset="web"), slow={1: 3.0})
    write_night(root / "again", -2, slow={2: 1.5})
    write_night(root / "and-again", 0, slow={3: 1.5})


def write_hostile(root):
    markup = f"</script><!--{HOSTILE}"

    def rename(trace):
        trace["host_name"] = HOSTILE
        for event in trace["traceEvents"]:
            if event["cat"] == "kernel" and "nccl" not in event["name"]:
                event["name"] = markup

    for name, slow in [(HOSTILE, {1: 1.5}), ("__proto__", {})]:
        hostile_card = card(markup, dataset=f"{name}", env={"NCCL_ALGO": markup}) | {markup: name}
        edit_traces(write_night(root / name, 0, hostile_card, slow=slow), rename)
    (root / HOSTILE / "<img src=x onerror=alert(2)>_trace.json").write_text("{")


def write_large(root):
    simulate(root / "wide", "--tp 8 --dp 130 --steps 4 --layers 1 --microbatches 1 --fault compute:777:40%")
    for number in range(250):
        write_night(root / f"run-{number}", 0, card(), tp=1, dp=1, steps=3, layers=1, seed=number)


def browse(name, site, page="index.html"):
    run(
        need_tool("node"),
        PROJECT / f"tests/site/{name}.test.mjs",
        env={"SITE": site, "PAGE": page, "CHROMIUM": need_tool("chromium"), "HOSTILE": HOSTILE},
        status=0,
    )


def site_of(folder):
    return (folder / "site").as_uri()


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    root = tmp_path_factory.mktemp("board")
    write_board(root / "in")
    (root / "repairs.csv").write_text("host,date\ngpu-001,2025-12-30\n")
    return process(root / "in", "--repairs", root / "repairs.csv", out=root / "out", status=3).folder


@pytest.mark.parametrize("name", ["leaderboard", "run", "fleet"])
def test_in_a_browser_from_files(board, name):
    browse(name, site_of(board))


def test_in_a_browser_from_the_server(board):
    with serving(board) as url:
        browse("everywhere", url)


def test_hostile_names_in_a_browser(tmp_path):
    write_hostile(tmp_path / "in")
    browse("hostile", site_of(process(tmp_path / "in", out=tmp_path / "out", status=3).folder))


def test_many_runs_and_ranks_in_a_browser(tmp_path):
    write_large(tmp_path / "in")
    browse("large", site_of(process(tmp_path / "in", out=tmp_path / "out").folder))


def test_a_searchs_page_in_a_browser(tmp_path):
    goal = {"direction": "minimize", "metrics": [{"name": "avg_step_time"}]}
    space = [{"key": "fails", "type": "bool", "choices": [False, True]}]
    (tmp_path / "tuning.yaml").write_text(json.dumps({"config_space": space, "optimization_goal": goal}))
    example = (EXAMPLES / "healthy/workload_card.yaml").read_text()
    (tmp_path / "card.yaml").write_text(example.replace("{name: pytorch}", "{name: pytorch, run_script: run.sh}"))
    (tmp_path / "run.sh").write_text(f"""
        [[ $FAILS == False ]] || {{ echo "ValueError: </script><!--$HOSTILE" >&2; exit 1; }}
        cp "{EXAMPLES}"/healthy/*.gz "$TRACE_DIR"
    """)
    words = ["search", "tuning.yaml", "--card", "card.yaml", "--out", "my search"]
    result = lockstep(*words, cwd=tmp_path, env={"HOSTILE": HOSTILE})
    assert result.returncode == 0, result.stderr
    browse("search", (tmp_path / "my search").as_uri(), "search.html")


def test_every_kind_of_real_run_in_a_browser(data, tmp_path):
    runs = ["fault-lab", "flight-recorder", "nccl-logs", "serving", "nsys/2gpu-before", "xla/tpu-vllm-a"]
    browse("everywhere", site_of(process(*(data / name for name in runs), out=tmp_path).folder))


def test_a_forgotten_runs_page_goes_and_the_others_stay_as_they_are(board, tmp_path):
    out = shutil.copytree(board, tmp_path / "out", symlinks=True)
    rows = json.loads((out / "site/benchmark_data.json").read_text())["rows"]
    pages = {row["trace"]: out / "site" / row["lockstep"]["page"] for row in rows}
    before = pages["fast"].stat().st_ino
    assert lockstep("forget", out, "trial").returncode == 0
    assert (pages["trial"].exists(), pages["fast"].stat().st_ino) == (False, before)
