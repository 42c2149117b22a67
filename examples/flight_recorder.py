"""Writes the dumps of PyTorch's Flight Recorder, which remembers each rank's latest collectives."""

import os
import threading
import time
import traceback
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

# A rank that has called no collective for this long is taken to be stuck.
QUIET_SECONDS = 2.0
PEER_TIMEOUT = timedelta(seconds=30)


def enable() -> None:
    """Has to come before the first process group."""
    os.environ.setdefault("TORCH_FR_BUFFER_SIZE", "2000")


def snapshot(form: str) -> bytes:
    c10d = torch._C._distributed_c10d
    return bytes(c10d._dump_fr_trace_json() if form == "json" else c10d._dump_fr_trace())


def dump(folder: Path, form: str) -> None:
    suffix = ".json" if form == "json" else ""
    (folder / f"fr_trace_{dist.get_rank()}{suffix}").write_bytes(snapshot(form))


class Watchdog(threading.Thread):
    """Once started, waits until all `survivors` are stuck, calls `write`, and ends the process."""

    def __init__(self, write: Callable[[], None], survivors: list[int], step_seconds: float) -> None:
        super().__init__(daemon=True)
        self.write = write
        self.survivors = survivors
        self.quiet_seconds = QUIET_SECONDS + step_seconds
        # torchrun's store still answers when the process groups do not.
        self.store = dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), timeout=PEER_TIMEOUT)

    def run(self) -> None:
        try:
            self._meet("watching")
            before = None
            while (now := snapshot("json")) != before:
                before = now
                time.sleep(self.quiet_seconds)
            self._meet("stuck")
            self.write()
            # A rank that left now would fail its peers' pending calls, and change what they dump.
            self._meet("dumped")
        except Exception:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)  # an orderly exit would wait for the stuck calls

    def _meet(self, point: str) -> None:
        self.store.set(f"watchdog/{point}/{dist.get_rank()}", "")
        self.store.wait([f"watchdog/{point}/{rank}" for rank in self.survivors])
