"""The samples in tests/released, and where each format states its version."""

import gzip
import re
import tarfile
from dataclasses import dataclass

import h5py

from support.leaks import revealed
from support.program import PROJECT, Output, lockstep
from support.sql import ask

RELEASED = PROJECT / "tests/released"
SAMPLES = sorted(RELEASED.glob("sample-*.tar.xz"), key=lambda path: int(re.search(r"\d+", path.name)[0]))
# What the shards and the files of calls hold, as opposed to what results.h5 does.
QUESTIONS = {
    "events": "SELECT run, rank, kind, count(*), count(DISTINCT name), sum(duration_ns) FROM events GROUP BY 1, 2, 3",
    "collectives": "SELECT run, rank, op, count(*), sum(duration_ns), sum(bytes) FROM collectives GROUP BY 1, 2, 3",
}


@dataclass
class Marker:
    """Where a sample states a format's version: in the first file that matches `glob`, and there after `place`."""

    glob: str
    place: str

    def file(self, sample):
        return min(sample.glob(self.glob))


class InText(Marker):
    def read(self, path):
        return int(self.find(path)[1])

    def write(self, path, version):
        found = self.find(path)
        text = found.string[: found.start(1)] + str(version).encode() + found.string[found.end(1) :]
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)

    def find(self, path):
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return re.search(self.place.encode() + rb"(\d+)", text)


class InAttribute(Marker):
    def read(self, path):
        with h5py.File(path) as stored:
            return int(stored.attrs[self.place])

    def write(self, path, version):
        with h5py.File(path, "r+") as stored:
            stored.attrs[self.place] = version


class InAttributeAndName(InAttribute):
    def write(self, path, version):
        super().write(path, version)
        path.rename(path.with_name(re.sub(r"-s\d+-", f"-s{version}-", path.name)))


class InLastRow(Marker):
    def read(self, path):
        with h5py.File(path) as stored:
            return int(stored[self.place][-1])

    def write(self, path, version):
        with h5py.File(path, "r+") as stored:
            stored[self.place][-1] = version


# By the names that `lockstep --version` gives.
MARKERS = {
    "results.h5": InAttribute("internal/current/results.h5", "format"),
    "report.json": InText("internal/current/report.json", '"format": ?'),
    "catalog.h5": InAttribute("internal/current/catalog.h5", "version"),
    "plan": InLastRow("internal/current/catalog.h5", "plans"),
    "shard": InAttributeAndName("internal/cache/shards/*.h5", "shard_version"),
    "public-policy": InText("public/.policy", "public-"),
    "manifest.json": InText("shared/manifest.json", "lockstep-manifest-"),
    "shared-plan": InText("shared/lockstep-plan.json", "lockstep-plan-"),
    "shared-trace": InText("shared/*.trace.json.gz", "lockstep-trace-"),
    "shared-dump": InText("shared/*.dump.json.gz", "lockstep-dump-"),
    "key": InText("key", "lockstep-key-"),
    "sealed": InText("public/pseudonyms.sealed", "lockstep-sealed-"),
    "call-log": InText("watched/runs/*/capture_1/*.calls", "LOCKSTEP CALLS"),
    "cause-model": InText("model.json", '"lockstep_schema":"'),
    "search.json": InText("search/search.json", '"format": '),
    "tuning.json": InText("tuned/tuning.json", '"format": '),
}


def versions_of_the_program():
    _, *formats = lockstep("--version").stdout.splitlines()
    return {name: int(version) for name, version in map(str.split, formats)}


def unpack(sample, folder):
    with tarfile.open(sample) as archive:
        archive.extractall(folder)
    return folder


def contents_of_cache(folder):
    return {table: [list(row) for row in ask(Output(folder), sql)] for table, sql in QUESTIONS.items()}


def answers_of(sample):
    """What a release says of its own sample, where no file shows it plainly."""
    answers = {name: contents_of_cache(sample / name) for name in ("internal", "public", "search")}
    return answers | {"revealed": {name: revealed(sample / name, sample / "key") for name in ("public", "shared")}}
