"""Includes follow the table of folders in docs/architecture.md."""

import re

from support.program import PROJECT

ONLY_USERS = {"mpi.h": "mpi probes bench", "hdf5.h": "storage", "simdjson.h": "stages", "CLI/CLI.hpp": "cli"}
ONLY_USERS |= {"curl/curl.h": "http", "microhttpd.h": "http", "grpcpp/grpcpp.h": "live"}


def allowed_folders():
    rows = re.findall(r"^\| `(\w+)/` \|.*\| ([^|]*) \|$", (PROJECT / "docs/architecture.md").read_text(), re.MULTILINE)
    return {folder: {folder, *re.findall(r"`(\w+)`", may_use)} for folder, may_use in rows}


def sources(folder):
    return [path for path in (PROJECT / folder).rglob("*") if path.suffix in (".h", ".cpp")]


def test_the_table_lists_every_library():
    built = {path.parent.name for path in PROJECT.glob("*/CMakeLists.txt")} - {"tests"}
    assert built == allowed_folders().keys()


def test_includes_follow_the_table():
    for folder, allowed in allowed_folders().items():
        for source in sources(folder):
            text = source.read_text()
            assert set(re.findall(r'#include "([^/"]+)', text)) <= allowed, source
            for header in re.findall(r"#include <(.*)>", text):
                assert folder in ONLY_USERS.get(header, folder).split(), source


def test_no_two_types_share_a_name():
    """The linker would keep one's destructor for both, and say nothing."""
    homes = {}
    for source in (source for folder in allowed_folders() for source in sources(folder)):
        text = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", source.read_text(), flags=re.MULTILINE | re.DOTALL)
        for space, body in re.findall(r"^namespace ([\w:]+) \{$(.*?)^\}  // namespace", text, re.MULTILINE | re.DOTALL):
            for name in re.findall(r"^(?:struct|class) (\w+) [^;\n]*\{", body, re.MULTILINE):
                assert homes.setdefault(f"{space}::{name}", source) == source, name
    assert "lockstep::live::Report" in homes
