"""Markdown tables. Each row is printed as soon as it is measured."""

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def row_text(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading_text(names: Sequence[str]) -> str:
    return f"{row_text(names)}\n|{'---|' * len(names)}"


def print_row(*cells: object) -> None:
    print(row_text(cells), flush=True)


def print_heading(*names: str) -> None:
    print(heading_text(names), flush=True)


def yes_or_no(holds: bool) -> str:
    return "Yes" if holds else "**No**"


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


@dataclass
class Outcome:
    """A measurement, held against its goal."""

    work: str
    goal: str
    measured: str
    holds: bool

    COLUMNS = ("Work", "Goal", "Measured", "Holds")

    def show(self) -> None:
        print_row(self.work, self.goal, self.measured, yes_or_no(self.holds))
