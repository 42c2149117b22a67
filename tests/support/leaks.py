"""Looks at an output as somebody would who is after its secrets."""

import gzip
import json

import h5py
import pytest

from support.program import lockstep


def everything_in(folder):
    """The names and bytes of all files, in lower case, and also with gzip and HDF5's compression undone."""
    parts = []

    def take(_, item):
        if isinstance(item, h5py.Dataset):
            parts.append(b"\n".join(item[:]) if item.dtype == object else item[:].tobytes())

    for path in folder.rglob("*"):
        parts.append(path.name.encode())
        if path.is_file():
            parts.append(path.read_bytes())
        if path.suffix == ".gz":
            parts.append(gzip.decompress(path.read_bytes()))
        if path.suffix == ".h5":
            with h5py.File(path) as stored:
                stored.visititems(take)
    return b"\n".join(parts).lower()


def make_key(path):
    lockstep("keygen", path, status=0)
    return path


def public(key):
    return ["--anonymize", "public", "--key-file", key]


def share(command, source, *options, out, key, status=0):
    """Runs `anonymize` or `publish`, and returns all that it printed."""
    result = lockstep(command, source, "--out", out, "--key-file", key, *options, status=status)
    return result.stdout + result.stderr


def revealed(folder, key):
    result = lockstep("reveal", folder, "--key-file", key, status=0)
    return dict(line.split("\t") for line in result.stdout.splitlines())


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def assert_same_results(entry, original):
    values = {name: metric["value"] for name, metric in original["metrics"].items()}
    assert {name: metric["value"] for name, metric in entry["metrics"].items()} == pytest.approx(values, rel=1e-12)
    for key in ["status", "verdict", "ranks_read", "world_size", "coverage"]:
        assert entry[key] == original[key], (original["name"], key)
    facts = ["kind", "cause", "layer", "ranks", "confidence", "lost_seconds"]
    found, due = ([[finding[key] for key in facts] for finding in run["findings"]] for run in (entry, original))
    assert found == due, original["name"]
