"""A name for this start of the job, on which the ranks agree through their store without waiting for each other.

The environment will not do: two runs of one command share it, and torchrun counts restarts node by node. The store
may outlive a restart, so each rank signs the name, and one that finds its signature there already draws another.
"""

import os

import torch.distributed as dist

_KEY = "lockstep/launch"


def propose(store: dist.Store, rank: int) -> None:
    name = ""
    for _ in range(2):
        name = store.compare_set(_KEY, name, os.urandom(8).hex()).decode()
        if store.add(f"{_KEY}/{name}/{rank}", 1) == 1:
            return


def agreed(store: dist.Store) -> str:
    """Ask as late as possible: a rank that the last start never reached cannot tell that the name is old."""
    name: str = store.compare_set(_KEY, "", os.urandom(8).hex()).decode()
    return name


def from_environment() -> str:
    """For MPI, which has no store."""
    names = (
        "PMIX_NAMESPACE",
        "SLURM_STEP_ID",
        "SLURM_RESTART_COUNT",
        "TORCHELASTIC_RUN_ID",
        "TORCHELASTIC_RESTART_COUNT",
    )
    return "/".join(os.environ.get(name, "") for name in names)
