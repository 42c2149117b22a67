"""Under policy `public`, no string of any input comes through, wherever it stands.

Each case is a small run with a marker at one place: after a value, inside it, in place of it, in a key, or under a new
key. All cases of a format make one collection, and a marker's number tells which case let it through.
"""

import copy
import gzip
import json
import pickle
import random
import re

import pytest
import yaml

from support.cards import CARD
from support.dumps import Job
from support.files import write
from support.fuzz_seeds import KEPT_INPUTS, nsight_export
from support.hangs import hung_log
from support.leaks import everything_in, public
from support.program import lockstep

MARKER = re.compile(rb"zqx[a-j]+")
TRACE = json.loads((KEPT_INPUTS / "chrome/kineto_calls.json").read_text())
SCRIPT = """#!/bin/bash
#SBATCH --job-name=train --account=lab --nodes=2
export NCCL_ALGO=Ring HF_TOKEN=abc NCCL_SOCKET_IFNAME=hsn
cd /work/run  # as before
torchrun --nproc_per_node 4 --master_addr head train.py --tp=2
"""


def without_numbers(value):
    return json.loads(json.dumps(value), parse_int=lambda _: 0, parse_float=lambda _: 0)


class Planter:
    def __init__(self, root):
        self.root = root
        self.random = random.Random(7)
        self.cases = {}

    def marker(self):
        return "zqx" + "".join(chr(ord("a") + int(digit)) for digit in str(len(self.cases)))

    def spoilings(self, text):
        """Each is made when the one before has been used, so each has a marker of its own."""
        cut = self.random.randrange(len(text) + 1)
        yield text + self.random.choice(["", " ", "_", ".", "::", "/"]) + self.marker()
        yield text[:cut] + self.marker() + text[cut:]
        yield self.marker()

    def variants(self, value):
        if isinstance(value, str):
            yield from self.spoilings(value)
        elif isinstance(value, list):
            for i, item in enumerate(value):
                if isinstance(item, dict) and without_numbers(item) in map(without_numbers, value[:i]):
                    continue  # the same event of another worker, or at another time
                yield from ([*value[:i], variant, *value[i + 1 :]] for variant in self.variants(item))
        elif isinstance(value, dict):
            yield value | {self.marker(): self.marker()}
            for key, item in value.items():
                yield {f"{name}{self.marker()}" if name == key else name: other for name, other in value.items()}
                yield from (value | {key: variant} for variant in self.variants(item))
        else:
            yield self.marker()

    def text_variants(self, text):
        for word in re.finditer(r"\w+", text):
            yield text[: word.start()] + self.random.choice(list(self.spoilings(word[0]))) + text[word.end() :]

    def add(self, files, folder=None):
        """Returns the run's folder."""
        folder = self.root / f"case{len(self.cases)}" / (folder or "")
        self.cases[self.marker().encode()] = folder
        for name, content in files.items():
            write(folder / name, content)
        return folder

    def add_beside_trace(self, name, contents):
        for content in contents:
            self.add({"rank1.json": json.dumps(TRACE), name: content})


def chrome_traces(plant):
    left_out = ["kineto_repairs", "shared_trace"]  # invalid JSON, and the policy's own output
    seeds = [seed for seed in sorted(KEPT_INPUTS.glob("chrome/*.json")) if seed.stem not in left_out]
    for trace in [{}, *(json.loads(seed.read_text()) for seed in seeds)]:
        for variant in plant.variants(trace):
            plant.add({"w-0.trace.json": json.dumps(variant)})


def nsight_exports(plant):
    export = nsight_export([20])
    tables = export.all_tables()
    for table, rows in tables.items():
        for i, row in enumerate(rows):
            for column in (column for column, cell in row.items() if isinstance(cell, str)):
                for text in plant.spoilings(row[column]):
                    export.tables = copy.deepcopy(tables)
                    export.tables[table][i][column] = text
                    export.write(plant.add({}) / "report.sqlite")


def dumps(plant):
    job = Job.training(tp=2, dp=1, steps=1).stop(1, before=1).dumps()
    first = json.loads(json.dumps(job[0])) | {"entries": json.loads(json.dumps(job[0]["entries"][-1:]))}
    for i, variant in enumerate(plant.variants(first)):
        plant.add({"fr_0": pickle.dumps(variant) if i % 2 else json.dumps(variant), "fr_1": json.dumps(job[1])})


def logs(plant):
    for text in [(KEPT_INPUTS / "log/nccl_calls.log").read_text(), hung_log(size=2, silent=1)]:
        for variant in plant.text_variants(text):
            plant.add({"job.log": variant})


def benchmarks(plant):
    first, second = map(json.loads, (KEPT_INPUTS / "log/serving.jsonl").read_text().splitlines()[:2])
    for variant in plant.variants(first | {"model_id": "org/model", "generated_texts": ["so"]}):
        plant.add({"results.jsonl": f"{json.dumps(variant)}\n{json.dumps(second)}\n"})


def cards(plant):
    card = yaml.safe_load(CARD) | {"description": "a run", "contributor": "A B", "trace_url": "https://a.example/b"}
    card["Model-executor"]["communication_library"] = {"name": "nccl", "version": "2.2", "env": {"NCCL_ALGO": "Ring"}}
    card["Model-executor"]["protocol_selection"] = ["rocev2", "nvlink"]
    plant.add_beside_trace("workload_card.yaml", map(yaml.safe_dump, plant.variants(card)))
    plant.add_beside_trace("workload_card.yaml", [f"workload:\n  model: [{plant.marker()}\n  {plant.marker()}: }}"])


def scripts(plant):
    plant.add_beside_trace("run.sh", plant.text_variants(SCRIPT))


def names(plant):
    text = json.dumps({key: value for key, value in TRACE.items() if key not in ("host_name", "job_id")})
    log = hung_log(size=2, silent=1)
    plant.add({"rank1.json": text}, folder=f"{plant.marker()}/{plant.marker()}")
    for name in ["{}.json", "{}_7.1750000000.pt.trace.json", "rank1/{}.json"]:
        plant.add({name.format(plant.marker()): text})
    plant.add({"rank1.json": text, "hosts.txt": f"{plant.marker()}[1-2]"})
    plant.add({"rank1.json": text, "hosts.txt": f"{plant.marker()}[1-"})
    plant.add({"job.log": log, "hosts.txt": f"{plant.marker()}[1-7]"})
    plant.add({f"{plant.marker()}.log": log, f"{plant.marker()}.sh": "", f"{plant.marker()}.yaml": CARD})
    plant.add({"rank1.json": text, f"{plant.marker()}.pt.trace.json": text[:200]})
    with gzip.GzipFile(plant.marker(), "wb", fileobj=(plant.add({"x": ""}) / "rank1.json.gz").open("wb")) as zipped:
        zipped.write(text.encode())


@pytest.mark.parametrize("sow", [chrome_traces, nsight_exports, dumps, logs, benchmarks, cards, scripts, names])
def test_no_marker_survives(sow, key, tmp_path):
    plant = Planter(tmp_path / "in")
    sow(plant)

    def markers_from(*arguments, out):
        result = lockstep(*arguments, "--out", tmp_path / out)
        assert result.returncode in (0, 3), result.stderr
        text = everything_in(tmp_path / out) + (result.stdout + result.stderr).encode()
        return {plant.cases.get(marker, marker) for marker in MARKER.findall(text)}

    in_internal = markers_from("process", plant.root, out="internal")
    assert in_internal or sow in (scripts, benchmarks), "policy internal keeps some text of every other format"
    assert not markers_from("process", plant.root, *public(key), out="public")
    assert not markers_from("anonymize", plant.root, "--key-file", key, out="shared")
    assert not markers_from("publish", tmp_path / "internal", "--key-file", key, out="published")
