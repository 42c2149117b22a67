"""The export is read here with a decoder of the wire format that shares nothing with Lockstep's."""

import json
from collections import Counter, defaultdict

import pytest
import yaml

from support.program import EXAMPLES, lockstep, trace_path
from support.simulated import simulate

COMPUTE, SEND, RECV, COLLECTIVE = 4, 5, 6, 7


def varint(stream):
    number = 0
    for place, byte in enumerate(stream):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number
    return None


def chunks(stream):
    while (length := varint(stream)) is not None:
        yield bytes(next(stream) for _ in range(length))


def fields(message):
    found, stream = defaultdict(list), iter(message)
    while (tag := varint(stream)) is not None:
        found[tag >> 3].append(next(chunks(stream)) if tag & 7 == 2 else varint(stream))
    return found


def nodes_in(path):
    for node in map(fields, list(chunks(iter(path.read_bytes())))[1:]):
        packed = iter(b"".join(node[5]))
        attributes = {one.pop(1)[0].decode(): next(iter(one.values()))[0] for one in map(fields, node[10])}
        yield attributes | {
            "id": node[1][0],
            "type": node[3][0],
            "after": list(iter(lambda p=packed: varint(p), None)),
            "us": node[7][0],
        }


def export(run, out):
    return lockstep("export", "chakra", run, "--out", out, status=0).stderr


def test_the_ranks_of_an_export_fit_one_another_and_the_settings(tmp_path):
    job, out = simulate(tmp_path / "job", "--tp 2 --pp 2 --dp 2 --ranks-per-host 4 --steps 4"), tmp_path / "out"
    assert "Warning" not in export(job, out)
    groups = json.loads((out / "comm_group.json").read_text())
    calls, messages = defaultdict(lambda: defaultdict(list)), {SEND: Counter(), RECV: Counter()}
    for rank in range(8):
        nodes = list(nodes_in(out / f"chakra.{rank}.et"))
        assert all(0 < earlier < node["id"] for node in nodes for earlier in node["after"])
        assert sum(not node["after"] for node in nodes) == 1
        for node in nodes:
            if node["type"] == COLLECTIVE:
                calls[node["pg_name"].decode()][rank].append((node["comm_type"], node["comm_size"]))
            elif node["type"] in messages:
                assert node["comm_src" if node["type"] == SEND else "comm_dst"] == rank
                messages[node["type"]][
                    tuple(node[key] for key in ["comm_src", "comm_dst", "comm_tag", "comm_size"])
                ] += 1
    assert messages[SEND] == messages[RECV]
    assert (len(messages[SEND]), {key[3] for key in messages[SEND]}) == (2 * 4 * 4, {32 << 20})
    for group, by_rank in calls.items():
        assert list(by_rank) == groups[group]
        assert len({tuple(own) for own in by_rank.values()}) == 1

    network = yaml.safe_load((out / "network.yml").read_text())
    assert (network["npus_count"], network["bandwidth"]) == ([4, 2], pytest.approx([360, 45], rel=0.05))
    assert json.loads((out / "system.json").read_text())["all-reduce-implementation"] == ["ring", "ring"]

    census = json.loads(lockstep("chakra", out / "chakra.7.et").stdout)
    assert (census["nodes"], census["dangling_dependencies"]) == (len(nodes), 0)
    assert census["types"]["compute"]["microseconds"] == sum(node["us"] for node in nodes if node["type"] == COMPUTE)


def test_waiting_is_left_to_the_simulator(tmp_path):
    export(EXAMPLES / "slow-rank-3", tmp_path / "out")
    own = [sum(node["us"] for node in nodes_in(tmp_path / f"out/chakra.{rank}.et")) for rank in (2, 3)]
    assert own[0] < 0.8 * own[1]


def test_missing_ranks_and_a_folder_in_use_are_reported(tmp_path):
    assert "only 1 of 4 ranks" in export(trace_path(EXAMPLES / "healthy", 0), tmp_path / "out")
    assert lockstep("export", "chakra", EXAMPLES / "healthy", "--out", tmp_path / "out").returncode == 2

    path = tmp_path / "out/chakra.0.et"
    path.write_bytes(path.read_bytes()[:-3])
    assert "chakra.0.et: cut off" in lockstep("chakra", path, status=1).stderr


def test_a_folder_or_a_missing_file_gets_its_own_remedy(tmp_path):
    assert "a folder, not a file" in lockstep("chakra", tmp_path, status=1).stderr
    assert "Check the path." in lockstep("chakra", tmp_path / "nonesuch.et", status=1).stderr


def test_the_real_sample_is_decoded(data):
    census = json.loads(lockstep("chakra", data / "chakra/chakra.0.et.gz").stdout)
    # As Chakra's own jsonizer counts them.
    assert (census["nodes"], census["types"]["collective"]["nodes"]) == (3664, 21)
    assert census["metadata"]["schema"] == "1.0.1"
