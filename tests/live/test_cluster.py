"""`lockstep agent` and `lockstep collect`, over real gRPC on loopback."""

import importlib
import os
import signal
import struct
import subprocess
import time

import grpc
import pytest

from support.program import (
    MPI_ENVIRONMENT,
    MPI_JOB,
    PROGRAM,
    PROJECT,
    TIMEOUT_SECONDS,
    eventually,
    lockstep,
    process,
    run,
    unshare,
)
from support.servers import free_port


@pytest.fixture
def start(tmp_path):
    """Starts `lockstep` in tmp_path. Waits for its first line, which becomes `.greeting`."""
    started = []

    def start(*arguments, env=None):
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as stderr:
            child = subprocess.Popen(
                list(map(str, [PROGRAM, *arguments])),
                cwd=tmp_path,
                env=os.environ | MPI_ENVIRONMENT | (env or {}),
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
            )
        started.append(child)
        child.log, child.greeting = log, child.stdout.readline()
        assert child.greeting, log.read_text()
        return child

    yield start
    for child in reversed(started):
        child.send_signal(signal.SIGCONT)
        child.terminate()
        child.communicate(timeout=TIMEOUT_SECONDS)


def collect(start, *options, port=0):
    collector = start("collect", "--out", "out", "--listen", f"127.0.0.1:{port}", "--metrics", "", *options)
    collector.address = collector.greeting.split()[-1]
    return collector


def stop(child, number=signal.SIGTERM):
    child.send_signal(number)
    return child.wait(TIMEOUT_SECONDS)


def await_warning(child, text):
    eventually(lambda: text in child.log.read_text())


def await_no_rings(tmp_path):
    """A ring is removed only once a collector has stored all of it."""
    eventually(lambda: not list((tmp_path / "rings").iterdir()))


def stored_calls(tmp_path):
    process(tmp_path / "out/runs", out=tmp_path / "processed")
    sql = "SELECT rank, count(*), count(DISTINCT start_ns) FROM collectives GROUP BY rank"
    return lockstep("query", tmp_path / "processed", sql).stdout.splitlines()[1:]


def run_job(tmp_path, steps):
    lockstep("probe", "--rings", tmp_path / "rings", "--", "mpirun", "-n", 2, MPI_JOB, "--steps", steps, status=0)


@pytest.fixture
def keys(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / f"{name}.token").write_text(f"{name}-0123456789abcdef\n")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        assert run("openssl", *request.split(), "subjectAltName=IP:127.0.0.1", *files, cwd=tmp_path).returncode == 0
    return ["--tls-cert", "ours.pem", "--tls-key", "ours.key", "--token-file", "ours.token"]


@pytest.mark.parametrize("victim", ["agent", "collector"])
def test_a_kill_in_mid_job_loses_and_doubles_nothing(start, tmp_path, victim):
    port, steps = free_port(), 250
    starters = {
        "collector": lambda: collect(start, "--hang-after", 5, port=port),
        "agent": lambda: start("agent", "--collector", port, "--rings", "rings"),
    }
    parts = {name: starter() for name, starter in starters.items()}
    job = start("probe", "--rings", "rings", "--", "mpirun", "-n", 2, MPI_JOB, "--steps", steps, "--print-steps")
    for line in job.stdout:
        if line.startswith(("step 50 ", "step 180 ")):
            stop(parts[victim], signal.SIGKILL)
        if line.startswith(("step 80 ", "step 181 ")):
            parts[victim] = starters[victim]()
    assert (job.wait(), job.log.read_text()) == (0, "")

    await_no_rings(tmp_path)
    assert (stop(parts["agent"], signal.SIGINT), stop(parts["collector"])) == (0, 0)
    assert (tmp_path / "out/alerts.jsonl").read_text() == ""
    assert stored_calls(tmp_path) == [f"{rank},{steps},{steps}" for rank in range(2)]


def test_a_stopped_collector_wedges_neither_job_nor_agent(start, tmp_path):
    collector = collect(start)
    agent = start("agent", "--collector", collector.address, "--rings", "rings")
    collector.send_signal(signal.SIGSTOP)
    run_job(tmp_path, 20)
    await_warning(agent, "does not answer")
    collector.send_signal(signal.SIGCONT)
    await_no_rings(tmp_path)
    assert stop(collector) == 0
    assert stored_calls(tmp_path) == ["0,20,20", "1,20,20"]


def test_only_an_agent_with_the_certificate_and_the_token_is_heard(start, tmp_path, keys):
    collector = collect(start, *keys)
    agent = ["agent", "--collector", collector.address, "--rings", "rings"]
    (tmp_path / "rings").mkdir(mode=0o700)
    run_job(tmp_path, 5)
    for options, warning in [
        (["--tls-ca", "ours.pem"], "refuses the token"),
        (["--tls-ca", "ours.pem", "--token-file", "theirs.token"], "refuses the token"),
        (["--tls-ca", "theirs.pem", "--token-file", "ours.token"], "cannot be reached"),
        (["--token-file", "ours.token"], "cannot be reached"),
    ]:
        stranger = start(*agent, *options)
        await_warning(stranger, warning)
        assert stop(stranger) == 0
    assert not list((tmp_path / "out").glob("runs/*"))

    proxies = dict.fromkeys(["grpc_proxy", "https_proxy", "http_proxy"], f"http://127.0.0.1:{free_port()}")
    start(*agent, "--tls-ca", "ours.pem", "--token-file", "ours.token", env=proxies | {"no_proxy": ""})
    await_no_rings(tmp_path)
    assert stop(collector) == 0
    assert stored_calls(tmp_path) == ["0,5,5", "1,5,5"]


@pytest.mark.usefixtures("keys")
@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("collect --listen 0.0.0.0:0", 2, "other hosts can reach"),
        ("collect --listen [::]:0 --token-file ours.token", 2, "other hosts can reach"),
        ("collect --listen 0.0.0.0:0 --tls-cert ours.pem --tls-key ours.key", 2, "other hosts can reach"),
        ("collect --tls-cert ours.pem", 2, "needs both"),
        ("collect --listen unix:socket:0", 2, "cannot read the address"),
        ("collect --tls-cert ours.key --tls-key ours.key", 1, "ours.key holds no certificate"),
        ("collect --tls-cert ours.pem --tls-key theirs.key", 1, "the key fits the certificate"),
        ("collect --token-file /dev/null", 1, "has to be one word"),
        ("agent --collector 0.0.0.0:9760", 2, "may be another host"),
        ("agent --collector 0.0.0.0:9760 --token-file ours.token", 2, "may be another host"),
        ("agent --collector 0.0.0.0:9760 --token-file ours.token --insecure", 2, "excludes"),
    ],
)
def test_unsafe_or_useless_settings_are_refused(tmp_path, words, status, message):
    # In a network of its own, in case one is not.
    alone = [*unshare("--net"), "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    place = ["--out", "out", "--metrics", ""] if words.startswith("collect") else ["--rings", "rings"]
    result = lockstep(*words.split(), *place, cwd=tmp_path, prefix=alone)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_port_is_not_shared(start, tmp_path):
    second = lockstep("collect", "--out", tmp_path / "other", "--listen", collect(start).address, "--metrics", "")
    assert second.returncode == 1
    assert "cannot listen" in second.stderr


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    """The messages, as another program would get them from the .proto files."""
    folder = tmp_path_factory.mktemp("wire")
    protos = ["live/grpc/sample.proto", "live/grpc/collector.proto"]
    assert run("protoc", f"--python_out={folder}", *protos, cwd=PROJECT).returncode == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("live.grpc.collector_pb2")


def call(position=0, end=2, group=0, op=1):
    return struct.pack("<6q2iH3B3x", position, position + 1, 1, 1, end, 8, 0, -1, group, op, 0, 0)


def batch(wire, **changes):
    rank = {"ring": 1, "job": b"\xff/../job", "world_size": 2}
    report = {"rank": rank, "taken_ns": time.time_ns(), "groups": [{"size": 2}], "ended": call(), "closed": True}
    return wire.Batch(reports=[report | changes]).SerializeToString()


def test_bad_messages_are_refused_and_the_collector_goes_on(start, wire):
    collector = collect(start)
    invalid = grpc.StatusCode.INVALID_ARGUMENT
    with grpc.insecure_channel(collector.address, [("grpc.enable_http_proxy", 0)]) as channel:
        exchange = channel.stream_stream("/lockstep.live.wire.Collector/Exchange")
        for message, code, words in [
            (b"\xff\xff\xff", invalid, "not a Batch"),
            (bytes(5 << 20), grpc.StatusCode.RESOURCE_EXHAUSTED, "larger than max"),
            (b"\x0a\x00" * 2000, invalid, "too many reports"),
            (batch(wire, rank=None), invalid, "names no rank"),
            (batch(wire, rank={"rank": 2, "world_size": 2}), invalid, "the rank's number"),
            (batch(wire, first_row=2**64 - 1), invalid, "counts of calls"),
            (batch(wire, groups=[{"size": 2, "row": 1 << 16}]), invalid, "a group's row"),
            (batch(wire, groups=[{"size": 2, "place": 2}]), invalid, "a group's numbers"),
            (batch(wire, groups=[{"size": 2}] * 2), invalid, "order of row"),
            (batch(wire, ended=call()[:-1]), invalid, "within a call"),
            (batch(wire, ended=call(group=1)), invalid, "not listed"),
            (batch(wire, ended=call(op=99)), invalid, "a call's numbers"),
            (batch(wire, ended=call(end=0)), invalid, "has no end"),
            (batch(wire, open=call(1)), invalid, "has an end"),
            (batch(wire, open=call(2, end=0) + call(1, end=0)), invalid, "order of position"),
            (batch(wire, sample={"cpu_ns": -1}), invalid, "the sample's numbers"),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                list(exchange(iter([message]), timeout=TIMEOUT_SECONDS))
            assert (refusal.value.code(), words in refusal.value.details()) == (code, True), refusal.value.details()

        (answer,) = exchange(iter([batch(wire)]), timeout=TIMEOUT_SECONDS)
    assert wire.Receipts.FromString(answer) == wire.Receipts(receipts=[{"ring": 1, "stored_rows": 1}])
    assert stop(collector) == 0


def test_the_benchmarks_simulated_hang_is_named():
    result = run(PROJECT / "bench/collector.py", "--ranks", 16, "--seconds", 2, "--hang-after", 1)
    names, _, cells = ([cell.strip() for cell in line.split("|")] for line in result.stdout.splitlines())
    assert float(dict(zip(names, cells, strict=True))["Hang named after (s)"]) >= 1, result.stderr
