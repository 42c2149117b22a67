"""Runs clang-tidy on each source file that has changed since it was last found clean.

A file counts as changed when anything that decides the outcome has: its text, any header that it includes,
its compiler flags, the checks or clang-tidy's version. Clean results are empty files named by a hash of those.

    scripts/tidy.py STAMPS [PATH...]    with PATHs, only the files at or below them
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
PROJECT = Path(__file__).resolve().parent.parent
BUILD = PROJECT / "build"


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_by_source() -> dict[Path, list[Path]]:
    """From Ninja's log of the last build, in which each object file's first input is its source."""
    log = subprocess.check_output(["ninja", "-C", BUILD, "-t", "deps"], text=True)
    inputs = {}
    for block in log.strip().split("\n\n"):
        paths = [Path(os.path.normpath(BUILD / line.strip())) for line in block.splitlines()[1:]]
        if paths:
            inputs[paths[0]] = paths
    return inputs


def check(source: Path, stamp: Path) -> bool:
    result = subprocess.run([TIDY, "-p", BUILD, "--quiet", source], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    stamps = Path(sys.argv[1])
    stamps.mkdir(parents=True, exist_ok=True)
    chosen = [Path(path).resolve() for path in sys.argv[2:]] or [PROJECT]
    settings = subprocess.check_output([TIDY, "--version"], text=True) + digest(PROJECT / ".clang-tidy")
    inputs = inputs_by_source()

    sources = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if not source.is_relative_to(BUILD) and any(source.is_relative_to(path) for path in chosen):
            # Without the checkout's own path, so that clones share their results.
            flags = entry["command"].replace(str(PROJECT), "").replace(" -Werror", "")
            parts = [settings, flags, *map(digest, inputs[source.resolve()])]
            sources[source] = stamps / hashlib.sha256("\n".join(parts).encode()).hexdigest()

    stale = {source: stamp for source, stamp in sources.items() if not stamp.exists()}
    print(f"lint: {TIDY} on {len(stale)} of {len(sources)} files", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, stale.keys(), stale.values()))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
