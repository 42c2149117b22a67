"""Tells iterations from optimizers' steps, of which an iteration may have several."""

from . import ring


class Steps:
    def __init__(self) -> None:
        self._is_marked_by_job = False
        self._leader: int | None = None  # the optimizer whose steps count
        self._others: set[int] = set()  # that have stepped since it did

    def mark(self) -> None:
        self._is_marked_by_job = True
        ring.step()

    def note_optimizer(self, optimizer: int) -> None:
        """One that steps twice while the leader rests takes its place."""
        if self._is_marked_by_job:
            return
        if self._leader in (None, optimizer) or optimizer in self._others:
            self._leader = optimizer
            self._others.clear()
            ring.step()
        else:
            self._others.add(optimizer)
