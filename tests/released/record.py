"""Stores a sample of everything that the program writes, for later releases to open. See docs/compatibility.md.

PYTHONPATH=tests python3 tests/released/record.py
"""

import json
import os
import shutil
import socket
import tarfile
import tempfile
from pathlib import Path

from support.leaks import everything_in
from support.program import MPI_ENVIRONMENT, PROGRAM, PROJECT, Output, culprits, run
from support.released import RELEASED, SAMPLES, answers_of

# Where the jobs see the sample's folder, the program's and the examples.
HERE, BUILD, EXAMPLES = Path("/mnt/sample"), Path("/mnt/build"), Path("/mnt/examples")
NEUTRAL_MACHINE = f"""
hostname example && ip link set lo up && mount -t tmpfs none /mnt && mkdir {HERE} {BUILD} {EXAMPLES} &&
mount --bind "$1" {HERE} && mount --bind "$2" {BUILD} && mount --bind "$3" {EXAMPLES} && shift 3 &&
cd {HERE} && exec env -i PATH={BUILD}:/usr/bin:/bin HOME=/mnt "$@"
"""
MPI_JOB = f"mpirun -n 2 {BUILD}/examples/mpi_job"
# It stands in for the script of examples/search, whose traces are too large to keep.
TRIAL = """\
lockstep simulate --out "$TRACE_DIR" --tp "$TP" --dp "$DP" --pp "$PP" --steps 4 --layers 1 --microbatches 1
"""


def record(folder):
    def shell(command, status=0):
        namespaces = ["unshare", "--map-root-user", "--uts", "--net", "--mount", "sh", "-c", NEUTRAL_MACHINE, "sh"]
        variables = [f"{name}={value}" for name, value in MPI_ENVIRONMENT.items()]
        run(*namespaces, folder, PROGRAM.parent, PROJECT / "examples", *variables, "sh", "-c", command, status=status)

    # A hang leaves dumps beside the logs of calls. The alert ends the job.
    shell(
        "lockstep watch --out watched --name hung --hang-after 2 --metrics '' --remedy 'kill $(cat /mnt/job)' -- "
        f"sh -c 'echo $$ > /mnt/job; exec {MPI_JOB} --work-ms 200 --fault sleep --from-step 12'",
        status=1,
    )
    shell(f"lockstep tune --out tuned -- {MPI_JOB} --steps 3000 --work-ms 0")
    shell(
        f"lockstep process {EXAMPLES}/traces/slow-rank-3 watched/runs --metrics-dir {EXAMPLES}/metrics --out internal"
    )
    found = [culprits(entry) for entry in Output(folder / "internal").runs.values()]
    assert found == [[("hang", "not_entered", [1])], [("slow_rank", "compute", [3])]], "try on a quieter machine"
    shell("lockstep keygen key")
    shell("lockstep process watched/runs --anonymize public --key-file key --out public")
    shell("lockstep anonymize watched/runs/* --key-file key --out shared")

    shutil.copytree(PROJECT / "examples/search", folder / "job")
    (folder / "job/run.sh").write_text(TRIAL)
    shell("lockstep search job/tuning.yaml --card job/workload_card.yaml --out search --max-trials 2")

    for seed in range(10):
        fault = f"--fault compute:{seed % 4}:30%" if seed % 2 else ""
        shell(f"lockstep simulate --dp 4 --layers 1 --seed {seed} {fault} --out jobs/{seed} --truth jobs/truth.jsonl")
    shell("lockstep train jobs --labels jobs/truth.jsonl --out model.json && rm -r jobs")

    (folder / "answers.json").write_text(json.dumps(answers_of(folder), indent=1) + "\n")


def refuse_traces_of_this_machine(folder):
    content = everything_in(folder)
    for path in (PROJECT, PROGRAM.parent, Path.home(), folder):
        assert os.fsencode(path).lower() + b"/" not in content, f"the sample names {path}"
    # In quotes, since compressed bytes spell any short name by chance.
    assert f'"{socket.gethostname().lower()}"'.encode() not in content, "the sample names this host"


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record(folder)
        refuse_traces_of_this_machine(folder)
        # A sample is never replaced: it is what users of that release still have.
        with tarfile.open(RELEASED / f"sample-{len(SAMPLES) + 1}.tar.xz", "x:xz") as archive:
            for entry in sorted(folder.iterdir()):
                archive.add(entry, entry.name, filter=without_owner)


if __name__ == "__main__":
    main()
