"""Records a PyTorch job's collectives, sends and receives for Lockstep's agent.

    import lockstep_probe; lockstep_probe.enable()

`lockstep watch` does that by itself. Where no agent runs, nothing is recorded.
"""

import sys

__all__ = ["enable", "step"]

_OLDEST_TORCH = "2.7"

_is_enabled = False


def enable() -> None:
    """Call it on all ranks, best before `init_process_group`. It never raises, and later calls do nothing."""
    global _is_enabled
    if _is_enabled:
        return
    _is_enabled = True
    try:
        import torch

        if torch.__version__ < _OLDEST_TORCH:  # it compares as a version
            raise RuntimeError(f"it needs PyTorch {_OLDEST_TORCH} or later, and this is {torch.__version__}")
        from . import hooks

        hooks.install()
    except Exception as error:
        _warn(error)


def step() -> None:
    """Marks the end of an iteration. From the first call on, optimizers mark none."""
    if hooks := sys.modules.get(f"{__name__}.hooks"):
        hooks.mark_step()


def _warn(error: Exception) -> None:
    # Not through `warnings`, which a job may have turned into errors.
    try:  # noqa: SIM105 - contextlib would slow the start of every Python program
        sys.stderr.write(f"lockstep: warning: the PyTorch probe is off, and the job goes on: {error!r}\n")
    except (AttributeError, OSError, ValueError):
        pass
