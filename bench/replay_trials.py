"""The jobs that predictions are held against: simulated ones, and the example on a link that is really slow."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from places import PROJECT
from timing import measure

EXAMPLE = PROJECT / "examples/train.py"

JOBS = [
    "--tp 4 --dp 4 --ranks-per-host 4",
    "--dp 16 --overlap --ranks-per-host 2",
    "--dp 16 --overlap --tokens 1024 --microbatches 1",
    "--tp 2 --pp 4 --dp 2 --ranks-per-host 4",
    "--tp 2 --pp 4 --dp 2 --ranks-per-host 2 --coalesced --tokens 2048",
    "--pp 4 --dp 4 --schedule gpipe --ranks-per-host 1 --overlap",
    "--dp 8 --ep 4 --ranks-per-host 2 --format 2026",
    "--tp 4 --dp 4 --format 2023 --clock-skew 20 --ranks-per-host 4",
    "--tp 8 --pp 2 --dp 2 --tokens 512 --stagger 2",
    "--tp 4 --serving",
]
# Each knob, and what makes the same change to the simulated job.
CHANGES = {
    "--scale-up-bandwidth 2x": "--scale-up-gbps 5760",
    "--scale-up-bandwidth 0.5x": "--scale-up-gbps 1440",
    "--scale-out-bandwidth 2x": "--scale-out-gbps 720",
    "--scale-out-bandwidth 0.5x": "--scale-out-gbps 180",
}
FAULTS = ["compute", "data", "host", "pause"]

# Two hosts of two ranks, each with its own network and name, and a cable between them that is slow both ways.
TWO_HOSTS = """
rate=$1 && shift
mount -t tmpfs none /run
ip link add cable0 type veth peer name cable1
for host in 0 1; do
  ip netns add host$host
  ip link set cable$host netns host$host
  ip -n host$host address add 10.0.0.$((host + 1))/24 dev cable$host
  ip -n host$host link set cable$host up
  ip -n host$host link set lo up
  tc -n host$host qdisc add dev cable$host root tbf rate "$rate" burst 4kb latency 2s
done
for rank in 0 1 2 3; do
  host=$((rank / 2))
  RANK=$rank WORLD_SIZE=4 MASTER_ADDR=10.0.0.1 MASTER_PORT=29500 GLOO_SOCKET_IFNAME=cable$host \\
    ip netns exec host$host unshare --uts sh -c 'hostname "$0" && exec "$@"' host$host "$@" &
  ranks="$ranks $!"
done
for rank in $ranks; do wait "$rank"; done
"""


@dataclass
class Lockstep:
    program: Path
    folder: Path

    def simulate(self, options: str) -> Path:
        job = self.folder / f"job{len(list(self.folder.iterdir()))}"
        measure([self.program, "simulate", *options.split(), "--out", job])
        return job

    def whatif(self, run: Path, *options: str) -> dict[str, Any]:
        command = [self.program, "whatif", run, "--json", *options]
        return dict(json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout))

    def cpu_seconds(self, run: Path, *options: str) -> float:
        return measure([self.program, "whatif", run, "--threads", 1, *options]).cpu_seconds


def record_throttled(python: Path, out: Path, megabits: int) -> Path:
    """Tensor groups stay within the hosts, and the gradients cross the cable. All of it is in namespaces of its own."""
    namespaces = ["unshare", "--net", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    job: list[str | Path] = [python, EXAMPLE, "--tp", "2", "--out", out]
    path = f"{os.environ['PATH']}:/usr/sbin"
    measure(
        ["env", f"PATH={path}", "timeout", "240", *namespaces, "sh", "-ec", TWO_HOSTS, "sh", f"{megabits}mbit", *job]
    )
    return out
