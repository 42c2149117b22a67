"""Nsight Systems exports: how they are read, and their metrics."""

import gzip
import sqlite3
from collections import Counter
from contextlib import closing

import h5py
import pytest

from support.metrics import metrics_of, values
from support.nsight import KERNELS, Export, global_id, payload
from support.program import lockstep, process

MS = 1_000_000


def shards(out):
    return sorted(out.glob("cache/**/*-r*.h5"))


def column(out, table, name):
    """From every trace's shard."""
    values = []
    for path in shards(out):
        with h5py.File(path) as shard:
            values += shard[table][name].tolist()
    return values


def two_ranks(steps=4):
    """Each step has an all-reduce, and an all-to-all made of sends and receives."""
    export = Export()
    export.add("TARGET_INFO_GPU", id=0, name="NVIDIA H100", smCount=132)
    for step in range(steps):
        for device, pid in enumerate([21, 20]):
            at = (step + 1) * 10 * MS
            export.range(pid, f"iteration {step}, op_id = {at}", (at, at + 10 * MS))
            export.kernel(pid, device, "gemm", at + 10, (at + MS, at + 4 * MS), blocks=33)
            export.range(pid, "ncclAllReduce", (at + 100, at + 200), payload(0xA, 4096))
            export.kernel(pid, device, "ncclDevKernel_Generic", at + 110, (at + 4 * MS, at + 6 * MS))
            export.range(pid, "ncclGroupStart", (at + 300, at + 301))
            for i, (name, peer) in enumerate([("ncclSend", 0), ("ncclRecv", 0), ("ncclSend", 1), ("ncclRecv", 1)]):
                export.range(pid, name, (at + 310 + 2 * i, at + 311 + 2 * i), payload(0xA, 100, peer))
            export.range(pid, "ncclGroupEnd", (at + 400, at + 500))
            export.kernel(pid, device, "ncclDevKernel_SendRecv", at + 410, (at + 6 * MS, at + 9 * MS))
    return export


@pytest.mark.parametrize(("name", "ranks"), [("2gpu-before", 2), ("2gpu-after", 2), ("cloverleaf", 1)])
def test_real_exports_give_all_their_work_and_none_of_their_environment(data, tmp_path, name, ranks):
    (path,) = (data / "nsys" / name).iterdir()
    assert process(path.parent, out=tmp_path / "out").only_run["ranks_read"] == ranks
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE name GLOB '*KIND_[KM]*'").fetchall()
        durations = [row[0] for (table,) in tables for row in database.execute(f"SELECT end - start FROM {table}")]
    assert sorted(column(tmp_path / "out", "device", "duration")) == sorted(durations)
    for file in (tmp_path / "out").rglob("*"):
        assert file.is_dir() or b"planted-secret" not in file.read_bytes()
    for file in shards(tmp_path / "out"):
        with h5py.File(file) as shard:
            assert b"planted-secret" not in shard["texts"][:].tobytes() + shard["header_texts"][:].tobytes()


def test_nvtx_gives_steps_and_collectives(tmp_path):
    output = process(two_ranks().write(tmp_path / "job/node.sqlite"), out=tmp_path / "out")
    assert output.only_run["metrics"]["avg_step_time"]["value"] == pytest.approx(0.01)
    assert Counter((row["op"], row["size"]) for row in output.table("collectives")) == {
        ("all_reduce", 4096): 4,
        ("all_to_all", 200): 4,
    }
    assert column(tmp_path / "out", "work_args", "sm_coverage") == [33 / 132] * 2


def test_a_process_with_two_devices_is_two_ranks(tmp_path):
    export = Export()
    for device in range(2):
        export.kernel(1, device, "gemm", 100 * (device + 1), (1000, 2000 + device))
    assert process(export.write(tmp_path / "job/a.db"), out=tmp_path / "out").only_run["ranks_read"] == 2
    assert column(tmp_path / "out", "launches", "start") == [100, 200]


def test_ranks_come_from_mpi_or_from_the_environment_of_a_lone_process(tmp_path):
    shared = two_ranks()
    lone = Export()
    lone.kernel(5, 0, "gemm", 1, (10, 20))
    for export in shared, lone:
        for variable in ['RANK="3"', "WORLD_SIZE=8"]:
            export.add("META_DATA_CAPTURE", name="PROCESS_0:ENVIRONMENT_VARIABLE", value=variable)
    shared.add("MPI_RANKS", globalTid=global_id(20, 1), rank=4)
    shared.add("MPI_RANKS", globalTid=global_id(21, 1), rank=5)
    for name, export, ranks in [("shared", shared, [5, 4]), ("lone", lone, [3])]:
        process(export.write(tmp_path / name / "a.sqlite"), out=tmp_path / f"out-{name}")
        assert column(tmp_path / f"out-{name}", "header", "rank") == ranks


def test_an_export_is_read_whatever_its_path_and_nothing_appears_beside_it(tmp_path):
    plain = two_ranks().write(tmp_path / "a ?#%é/report?mode=rwc")
    with closing(sqlite3.connect(plain)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    packed = tmp_path / "packed/report.gz"
    packed.parent.mkdir()
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    runs = process(plain.parent, packed.parent, out=tmp_path / "out").report["runs"]
    assert [entry["coverage"]["matched_calls"] for entry in runs] == [16, 16]
    assert list(plain.parent.iterdir()) == [plain]


def test_a_cut_off_export_keeps_its_rows_and_says_so(tmp_path):
    path = two_ranks(steps=200).write(tmp_path / "job/node.sqlite")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 19 // 20])
    entry = process(path, out=tmp_path / "out", status=3).only_run
    assert entry["ranks_read"] == 2
    assert "damaged or cut off" in entry["problems"][0]["message"]


def test_other_databases_are_not_traces(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute(f"CREATE VIEW {KERNELS} AS SELECT 1 AS start")
    result = lockstep("process", tmp_path / "other.db", "--out", tmp_path / "out")
    assert result.returncode != 0
    assert "that Nsight Systems did not export" in result.stdout + result.stderr


def test_a_file_is_cached_only_with_all_its_ranks(tmp_path):
    path = two_ranks().write(tmp_path / "job/node.sqlite")
    out = tmp_path / "out"
    first = process(path, out=out).report
    assert process(path, out=out).report["work"] == {"files_parsed": 0, "files_cached": 1}
    shards(out)[1].unlink()
    assert process(path, out=out).report == first
    assert lockstep("forget", out, first["runs"][0]["name"]).returncode == 0
    assert shards(out) == []


@pytest.mark.parametrize("name", ["2gpu-before", "2gpu-after", "cloverleaf"])
def test_real_exports_against_their_tables(data, tmp_path, name):
    (path,) = (data / "nsys" / name).iterdir()
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        query = f"SELECT value, sum(end - start) FROM {KERNELS} JOIN StringIds ON id = demangledName GROUP BY 1"
        times = Counter(dict(database.execute(query)))
        (speed,) = database.execute("SELECT total(bytes) / sum(end - start) FROM CUPTI_ACTIVITY_KIND_MEMCPY").fetchone()
    communication = sum(time for kernel, time in times.items() if kernel.startswith("nccl"))
    metrics = metrics_of(data / "nsys" / name, tmp_path)
    assert values(
        metrics, "dominant_kernel_concentration", "communication_fraction", "average_memory_bandwidth"
    ) == pytest.approx([100 * max(times.values()) / times.total(), 100 * communication / times.total(), speed])
    assert metrics["total_communication_time"]["value"] == pytest.approx(communication / 2e9)


def test_a_communicator_that_was_made_before_the_capture_holds_the_ranks_that_use_it(tmp_path):
    """Ranks 0 and 2 share one, as do 1 and 3. A peer is a place in it."""
    export = Export()
    for rank in range(4):
        pid, communicator, place = 10 + rank, 0xA + rank % 2, rank // 2
        export.range(pid, "ncclAllReduce", (100, 200), payload(communicator, 8000))
        export.kernel(pid, rank, "ncclDevKernel_AllReduce", 110, (1000 + 2000 * place, 5000))
        export.range(pid, ["ncclSend", "ncclRecv"][place], (300, 400), payload(communicator, 500, 1 - place))
        export.kernel(pid, rank, "ncclDevKernel_SendRecv", 310, (6000, 7000))
    output = process(export.write(tmp_path / "job/node.sqlite"), out=tmp_path / "out")
    metrics = output.only_run["metrics"]
    assert values(metrics, "bandwidth_utilization_allreduce_group_6", "step_wait_time") == pytest.approx([4, 1e-6])
    flows = output.only_run["traffic"]["rank_to_rank"]
    assert {(flow["source"], flow["target"]) for flow in flows if flow["basis"] == "measured"} == {(0, 2), (1, 3)}
