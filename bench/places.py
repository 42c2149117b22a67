"""Where the benchmarks find the program and their input."""

import os
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("LOCKSTEP", PROJECT / "build/lockstep"))
BUILD = PROGRAM.parent
REAL_DATA = PROJECT.parent / "shared/data"
TORCH_PYTHON = Path(os.environ.get("LOCKSTEP_TOOLS", Path.home() / ".cache/lockstep"), "pytorch/bin/python")
