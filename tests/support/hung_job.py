"""A real MPI job under `lockstep watch`, whose rank 1 stops."""

import contextlib
import json
import os
import signal

from support.program import MPI_ENVIRONMENT, MPI_JOB, PROGRAM, eventually
from support.servers import running


@contextlib.contextmanager
def hung_job(out, *options):
    """Yields its alert, and a function that lets the rank go on."""
    pid = out.with_name(f"{out.name}.pid")
    job = [MPI_JOB, "--steps", 10**6, "--fault", "stop", "--rank", 1, "--from-step", 30]
    noting_pid = ["sh", "-c", 'echo $$ > "$0$OMPI_COMM_WORLD_RANK$PMI_RANK"; exec "$@"', pid]
    watch = [PROGRAM, "watch", "--out", out, "--hang-after", 1, *options]

    def go_on():
        os.kill(int(pid.with_suffix(".pid1").read_text()), signal.SIGCONT)

    def hangs():
        lines = (out / "alerts.jsonl").read_text().split("\n")[:-1]
        return [alert for alert in map(json.loads, lines) if alert["kind"] == "hang"]

    with running(*watch, "--", "mpirun", "-n", 2, *noting_pid, *job, env=MPI_ENVIRONMENT):
        yield eventually(hangs)[0], go_on
