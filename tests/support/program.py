"""Runs the built program as a user would, and reads what it wrote."""

import contextlib
import gzip
import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest

from support.files import write

PROJECT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("LOCKSTEP", PROJECT / "build/lockstep"))
BUILD = PROGRAM.parent
LIBRARIES = BUILD / "lib/lockstep"
MPI_JOB = BUILD / "examples/mpi_job"
TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS", Path.home() / ".cache/lockstep"))
DATA = PROJECT.parent / "shared/data"
EXAMPLES = PROJECT / "examples/traces"
EXAMPLE_METRICS = ["--metrics-dir", PROJECT / "examples/metrics"]
# Only there to turn a hang into a failure.
TIMEOUT_SECONDS = 300
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",  # the same for Open MPI 5
    # Looking for a fabric would take longer than most jobs do.
    "OMPI_MCA_pml": "ob1",
}
# Root can read anything unless it gives that up.
AS_ORDINARY_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def run(*command, status=None, env=None, **options):
    """With a `status`, the command has to end with it."""
    environment = os.environ | MPI_ENVIRONMENT | (env or {})
    stdin = None if "input" in options else subprocess.DEVNULL
    options = {"capture_output": True, "text": True, "stdin": stdin, "timeout": TIMEOUT_SECONDS} | options
    result = subprocess.run(list(map(str, command)), env=environment, check=False, **options)
    assert status in (None, result.returncode), f"{result.stdout}\n{result.stderr}"
    return result


def lockstep(*arguments, processes=None, prefix=(), **options):
    # After a status other than 0, mpirun would give processes that have all finished two more seconds to end.
    launcher = ["mpirun", "--mca", "odls_base_sigkill_timeout", 0, "-n", processes] if processes else []
    return run(*prefix, *launcher, PROGRAM, *arguments, **options)


def eventually(attempt):
    """What `attempt` returns, once that is something."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.05)
    raise TimeoutError


def need_tool(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:{TOOLS / 'bin'}:/usr/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


def need_pytorch():
    """The interpreter that has it."""
    python = TOOLS / "pytorch/bin/python"
    if not python.exists():
        pytest.skip("PyTorch is not installed; scripts/test installs it where there is micromamba")
    return python


def zstd(content):
    return run(need_tool("zstd"), input=content, text=False, status=0).stdout


def unshare(*flags):
    """The words that run a command in new namespaces, as their root."""
    command = ["unshare", *flags, *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if run(*command, "true").returncode != 0:
        pytest.skip("this system does not let us make namespaces")
    return command


@dataclass
class Output:
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    @property
    def runs(self):
        return {entry["name"]: entry for entry in self.report["runs"]}

    @property
    def only_run(self):
        (entry,) = self.report["runs"]
        return entry

    @property
    def results_bytes(self):
        return (self.folder / "results.h5").read_bytes()

    @property
    def prometheus_text(self):
        return (self.folder / "metrics.prom").read_text()

    @property
    def benchmark_data(self):
        return json.loads((self.folder / "site/benchmark_data.json").read_text())

    def table(self, name):
        """A table of results.h5 as a list of rows."""
        with h5py.File(self.folder / "results.h5") as results:
            columns = {key: column[:].tolist() for key, column in results[name].items()}
        rows = zip(*columns.values(), strict=True)
        return [
            {k: v.decode() if isinstance(v, bytes) else v for k, v in zip(columns, row, strict=True)} for row in rows
        ]


def process(*arguments, out, status=0, **options):
    lockstep("process", *arguments, "--out", out, status=status, **options)
    return Output(out)


def culprits(entry):
    return [(finding["kind"], finding["cause"], finding["ranks"]) for finding in entry["findings"]]


def copy_example(folder, name="slow-rank-3"):
    return Path(shutil.copytree(EXAMPLES / name, folder))


def trace_path(folder, rank):
    return folder / f"rank{rank}.pt.trace.json.gz"


def load_trace(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def save_trace(path, trace):
    text = json.dumps(trace).encode()
    write(path, gzip.compress(text, compresslevel=1) if path.suffix == ".gz" else text)


def edit_traces(folder, edit):
    for path in folder.glob("*.json.gz"):
        trace = load_trace(path)
        edit(trace)
        save_trace(path, trace)


def drop_events(trace, part_of_name):
    trace["traceEvents"] = [event for event in trace["traceEvents"] if part_of_name not in event["name"]]
