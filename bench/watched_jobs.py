"""Runs the example jobs under `lockstep watch`."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from places import BUILD, PROGRAM, PROJECT, TORCH_PYTHON

TIMEOUT_SECONDS = 300

# torchrun would take half a minute to give up a rank that is stopped.
START_RANKS = """
for rank in $(seq 0 $((WORLD_SIZE - 1))); do RANK=$rank "$@" & done
trap 'kill -KILL $(jobs -p)' TERM
wait || wait
"""


def mpi_job(*options: object, ranks: int = 4) -> list[object]:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
    # In the pause between mpirun's SIGCONT and its SIGTERM, a stopped rank would recover.
    without_pause = ["--mca", "odls_base_sigkill_timeout", 0]
    return [*launcher, *without_pause, "-n", ranks, BUILD / "examples/mpi_job", *options]


def gloo_job(*options: object, ranks: int = 4) -> list[object]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    settings = [f"WORLD_SIZE={ranks}", "MASTER_ADDR=127.0.0.1", f"MASTER_PORT={port}", "OMP_NUM_THREADS=1"]
    script = PROJECT / "examples/live_job.py"
    return ["env", *settings, "bash", "-c", START_RANKS, "bash", TORCH_PYTHON, script, *options]


@dataclass
class Watched:
    folder: Path
    process: subprocess.Popen[bytes]

    def lines(self, name: str) -> list[dict[str, Any]]:
        path = self.folder / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    @property
    def alerts(self) -> list[dict[str, Any]]:
        return self.lines("alerts.jsonl")

    @property
    def withdrawals(self) -> list[str]:
        return [line["reason"] for line in self.lines("withdrawn.jsonl")]

    @property
    def output(self) -> str:
        return (self.folder / "job.out").read_text()

    def await_alert(self, kind: str, seconds: float = TIMEOUT_SECONDS) -> None:
        """Or the job's end."""
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            if any(alert["kind"] == kind for alert in self.alerts):
                return
            time.sleep(0.1)

    def wait(self, seconds: float = TIMEOUT_SECONDS) -> int:
        return self.process.wait(seconds)


@contextmanager
def watch(folder: Path, command: Sequence[object], hang_after: float = 1) -> Iterator[Watched]:
    """Ends the job on the way out."""
    words = [PROGRAM, "watch", "--out", folder, "--hang-after", hang_after, "--", *command]
    with (folder / "job.out").open("w") as output:
        child = subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, stdout=output)
    try:
        yield Watched(folder, child)
    finally:
        child.terminate()
        child.wait(TIMEOUT_SECONDS)
