"""Runs the README's commands as they stand, in their order."""

import os
import re

import pytest

from support.program import PROGRAM, PROJECT, TOOLS, Output, culprits, run
from support.slurm import slurm_cluster

README = (PROJECT / "README.md").read_text()
FINDING = r"my-job: rank 2 on .* than its peers"
# By the pattern that each command begins with, what it has to print.
PRINTS = {
    "build/lockstep process": FINDING,
    "mpirun .* process": FINDING,
    "build/lockstep metric": r"^\d\.\d+$",
    "build/lockstep query": r"^run,rank,wait_ms\n(my-job,\d,[\d.]+\n){4}",
    "build/lockstep diff": r"A step takes 10\.3 ms longer in B",
    "build/lockstep whatif .* --without-stragglers": r"predicted .* -\d+\.\d% with .* mended",
    "build/lockstep whatif .* --scale-up-bandwidth": r"predicted .*% with .*bandwidth",
    "build/lockstep keygen": r"Wrote key",
    "build/lockstep anonymize": r"run-\w{12} +degraded",
    "build/lockstep verify": r"Verified: .* the findings of 1 run recomputed",
    "build/lockstep watch": r"hang \(not_entered\): rank 2 on",
    "build/lockstep tune": r"mpi all_reduce +4 KiB +4 ",
}
RECORDERS = ["torchrun", "build/lockstep simulate"]
SBATCH = "sbatch"
# The file that runs each of the other commands, and its words that do.
RUN_ELSEWHERE = {
    "scripts/demo": ("tests/project/test_docs.py", "def test_the_demo_prints_what_the_readme_shows"),
    "scripts/test": (".ci/run", "scripts/test"),
}
SECTIONS = OWN_JOB, RUNNING_JOB = "Your own job in five minutes", "While a job runs"


def commands_in(text):
    blocks = re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL)
    return [line for language, block in blocks if language not in ("python", "text") for line in block.splitlines()]


def section(title):
    return README.split(f"\n## {title}\n")[1].split("\n## ")[0]


def the_command(start):
    (command,) = (command for command in commands_in(README) if re.match(start, command))
    return command


def paste(command, folder, prefix=()):
    """Returns all that it printed."""
    environment = {"PATH": f"{os.environ['PATH']}:{TOOLS / 'pytorch/bin'}", "SBATCH_WAIT": "1"}
    result = run(*prefix, "bash", "-c", command, cwd=folder, env=environment)
    assert result.returncode == 0, f"{command}\n{result.stderr}"
    return result.stdout + result.stderr


def follow(title, folder):
    for command in commands_in(section(title)):
        for start, expected in PRINTS.items():
            if re.match(start, command):
                printed = paste(command, folder)
                assert re.search(expected, printed, re.MULTILINE), f"{command}\n{printed}"


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "build").symlink_to(PROGRAM.parent)
    for name in ["examples", "slurm"]:
        (tmp_path / name).symlink_to(PROJECT / name)
    return tmp_path


def test_every_command_has_a_test():
    assert sorted(commands_in(README)) == sorted(map(the_command, [*PRINTS, *RECORDERS, SBATCH, *RUN_ELSEWHERE]))
    followed = [command for title in SECTIONS for command in commands_in(section(title))]
    assert set(map(the_command, PRINTS)) <= set(followed)
    for file, words in RUN_ELSEWHERE.values():
        assert words in (PROJECT / file).read_text()


@pytest.mark.parametrize("recorder", RECORDERS)
def test_from_recording_to_verifying(checkout, recorder):
    if recorder == "torchrun" and not (TOOLS / "pytorch/bin/torchrun").exists():
        pytest.skip("PyTorch is not installed; scripts/test installs it where there is micromamba")
    paste(the_command(recorder), checkout)
    follow(OWN_JOB, checkout)
    assert culprits(Output(checkout / "out").only_run)[0] == ("slow_rank", "compute", [2])
    assert (checkout / "out/site/index.html").exists()


def test_while_a_job_runs(checkout):
    follow(RUNNING_JOB, checkout)


def test_on_slurm(checkout):
    paste(the_command("build/lockstep simulate"), checkout)
    with slurm_cluster() as cluster:
        paste(the_command(SBATCH), checkout, prefix=cluster)
    assert culprits(Output(checkout / "out").only_run) == [("slow_rank", "compute", [2])]
