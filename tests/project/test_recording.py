"""Runs the Python of docs/recording.md that needs no accelerator, in one job over Gloo."""

import re
import socket

import pytest

from support.program import PROJECT, TOOLS, culprits, process, run

PAGE = (PROJECT / "docs/recording.md").read_text()
JOB = """
import torch, torch.distributed as dist

dist.init_process_group("gloo")
loader = [torch.ones(8)] * 13
train_step = dist.all_reduce
{profile}
{dump_on_request}
def wait_for(pattern, count):
    while len(list(Path().glob(pattern))) < count:
        time.sleep(0.05)

# Rank 1 stays out of a call until all have dumped.
if dist.get_rank() == 1:
    wait_for("entered-*", 2)
    Path("traces/hung").mkdir()
    wait_for("traces/hung/*", 3)
call = dist.all_reduce(loader[0], async_op=True)
Path(f"entered-{{dist.get_rank()}}").touch()
call.wait()
for thread in set(threading.enumerate()) - {{threading.current_thread()}}:
    thread.join()
dist.destroy_process_group()
"""


def python_under(heading):
    return re.search(rf"^#+ {heading}\n.*?```python\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE)[1]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    torchrun = TOOLS / "pytorch/bin/torchrun"
    if not torchrun.exists():
        pytest.skip("PyTorch is not installed; scripts/test installs it where there is micromamba")
    folder = tmp_path_factory.mktemp("recording")
    (folder / "job.py").write_text(JOB.format(profile=python_under("PyTorch"), dump_on_request=python_under("Gloo")))
    environment = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_FR_BUFFER_SIZE": "2000"}
    result = run(torchrun, "--nproc-per-node", 3, "--master-addr", "127.0.0.1", "job.py", cwd=folder, env=environment)
    assert result.returncode == 0, result.stderr
    return process(folder / "traces", out=folder / "out")


def test_the_profiler_gives_ten_steps_of_every_rank_with_hosts_and_sizes(output):
    entry = output.runs["my-job"]
    assert (entry["ranks_read"], entry["coverage"]["steps"], entry["coverage"]["matched_calls"]) == (3, 10, 30)
    assert {row["host"] for row in output.table("ranks")} == {socket.gethostname()}
    assert {row["size"] for row in output.table("collectives")} == {8 * 4}


def test_the_dumps_name_the_rank_that_stayed_out(output):
    assert culprits(output.runs["hung"]) == [("hang", "not_entered", [1])]


def test_the_readme_shows_the_same_code():
    assert re.findall(r"```python\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL) == [
        python_under("PyTorch")
    ]
