"""Runs the built program as a user would, and reads what it wrote."""

import gzip
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest

PROJECT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("LOCKSTEP", PROJECT / "build/lockstep"))
TOOLS = Path(os.environ.get("LOCKSTEP_TOOLS", Path.home() / ".cache/lockstep"))
DATA = PROJECT.parent / "shared/data"
EXAMPLES = PROJECT / "examples/traces"
# Only there to turn a hang into a failure.
TIMEOUT_SECONDS = 300
MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def run(*command, env=None, **options):
    environment = os.environ | MPI_ENVIRONMENT | (env or {})
    options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL} | options
    return subprocess.run(list(map(str, command)), env=environment, timeout=TIMEOUT_SECONDS, check=False, **options)


def lockstep(*arguments, processes=None, prefix=(), **options):
    launcher = ["mpirun", "-n", processes] if processes else []
    return run(*prefix, *launcher, PROGRAM, *arguments, **options)


def need_tool(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:{TOOLS / 'bin'}:/usr/sbin")
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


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

    def table(self, name):
        """A table of results.h5 as a list of rows."""
        with h5py.File(self.folder / "results.h5") as results:
            columns = {key: column[:].tolist() for key, column in results[name].items()}
        rows = zip(*columns.values(), strict=True)
        return [
            {k: v.decode() if isinstance(v, bytes) else v for k, v in zip(columns, row, strict=True)} for row in rows
        ]


def process(*arguments, out, status=0, **options):
    result = lockstep("process", *arguments, "--out", out, **options)
    assert result.returncode == status, result.stderr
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
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(trace).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def edit_traces(folder, edit):
    for path in folder.glob("*.json.gz"):
        trace = load_trace(path)
        edit(trace)
        save_trace(path, trace)


def drop_events(trace, part_of_name):
    trace["traceEvents"] = [event for event in trace["traceEvents"] if part_of_name not in event["name"]]
