"""Builds meddler.c, and starts the program with it."""

import functools
import tempfile
from pathlib import Path

from support.program import PROGRAM, run


@functools.cache
def _folder():
    folder = tempfile.TemporaryDirectory()
    run("cc", "-shared", "-fPIC", "-o", f"{folder.name}/meddler.so", Path(__file__).with_suffix(".c"), status=0)
    return folder


def meddled(**settings):
    """The words that start the program, and only it, with the settings that meddler.c describes."""
    variables = [f"MEDDLE_{name.upper()}={value}" for name, value in settings.items()]
    # A sanitizer's runtime wants to be the first library.
    return [
        "env",
        f"LD_PRELOAD={_folder().name}/meddler.so",
        "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0",
        *variables,
        PROGRAM,
    ]
