"""What `lockstep watch` says of real MPI and Gloo jobs whose links the kernel throttles."""

import os

import pytest

from support.program import PROJECT, eventually, need_pytorch, need_tool, run, unshare
from watched_jobs import gloo_job, mpi_job, watch

CULPRIT = 2
SLOW_LINK = [("slow_rank", "network", "network", [CULPRIT])]
SHAPER = "root tbf rate 50mbit burst 32k latency 50ms"
OVER_TCP = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--bind-to", "none"]
# mpirun's ranks reach it over the bridge.
PMIX = ["PMIX_MCA_ptl_tcp_remote_connections=1", "PMIX_MCA_ptl_base_if_include=switch"]
ENDLESS = ["--steps", 100_000]


def egress(rank):
    return f"tc -n rank{rank} qdisc add dev eth0 {SHAPER}"


def ingress(rank):
    return f"tc qdisc add dev port{rank} {SHAPER}"


def network(ranks, *commands):
    """The words that run a command in a network of its own, once `commands` have shaped it."""
    need_tool("tc")
    if os.geteuid() != 0:
        pytest.skip("only root's agent may enter the ranks' namespaces; scripts/test arranges that")
    words = [*unshare("--net", "--mount"), PROJECT / "tests/support/cluster_network.sh"]
    if run(*words, 1, "sh", "-c", f"{egress(0)} && tc qdisc add dev lo root htb").returncode != 0:
        pytest.skip("this system has no bridges, veth pairs or traffic shaping")
    return [*words, ranks, "sh", "-ec", "\n".join([*commands, 'exec "$@"']), "sh"]


def shape(pid_file, command):
    run("nsenter", "--target", pid_file.read_text().strip(), "--net", "--mount", *command.split(), status=0)


def at_home(rank_variable):
    return ["sh", "-c", f'exec nsenter --net=/run/netns/rank${rank_variable} "$@"', "sh"]


def mpi_on_bridge(ranks, *options):
    *launcher, program = mpi_job(ranks=ranks)
    launcher += [*OVER_TCP, "--mca", "btl_tcp_if_include", "10.9.0.0/24", *at_home("OMPI_COMM_WORLD_RANK")]
    return ["env", *PMIX, *launcher, program, "--bytes", 500_000, *options]


def gloo_on_bridge(ranks, *options):
    need_pytorch()
    *launcher, python, script = gloo_job(ranks=ranks)
    settings = ["env", "MASTER_ADDR=10.9.0.1", "GLOO_SOCKET_IFNAME=eth0"]
    return [*launcher, *at_home("RANK"), *settings, python, script, "--elements", 125_000, *options]


def named(job):
    """On a busy machine a rank may really be slow as well, but not its link."""
    alerts = [alert for alert in job.alerts if alert["cause"] == "network"]
    return [(alert["kind"], alert["cause"], alert["layer"], alert["ranks"]) for alert in alerts]


def await_link(job):
    eventually(lambda: job.process.poll() is not None or named(job))


@pytest.mark.parametrize(
    ("make_job", "ranks", "throttles"),
    [
        (mpi_on_bridge, 3, [egress]),
        (mpi_on_bridge, 4, [ingress]),
        (mpi_on_bridge, 8, [egress, ingress]),
        (gloo_on_bridge, 3, [ingress]),
    ],
    ids=["mpi-egress", "mpi-ingress", "mpi-both", "gloo-ingress"],
)
def test_a_link_that_is_slow_from_the_start_is_named_alone(tmp_path, make_job, ranks, throttles):
    prefix = network(ranks, *(throttle(CULPRIT) for throttle in throttles))
    with watch(tmp_path, prefix + make_job(ranks, *ENDLESS), hang_after=30) as job:
        await_link(job)
    assert named(job) == SLOW_LINK


def test_a_link_that_slows_in_mid_run_is_named_until_it_recovers(tmp_path):
    pid_file = tmp_path / "pid"
    with watch(tmp_path, network(4, f"echo $$ > '{pid_file}'") + mpi_on_bridge(4, *ENDLESS), hang_after=30) as job:
        eventually(lambda: any((tmp_path / "runs").glob("*/*")))
        assert named(job) == []
        shape(pid_file, egress(CULPRIT))
        await_link(job)
        assert named(job) == SLOW_LINK
        shape(pid_file, f"tc -n rank{CULPRIT} qdisc delete dev eth0 root")
        eventually(lambda: "recovered" in job.withdrawals)


def test_a_throttled_address_in_a_shared_namespace_is_named_alone(tmp_path):
    interfaces = [
        f"ip link add own{rank} up type bridge; ip address add 10.8.0.{rank + 1}/32 dev own{rank}" for rank in range(4)
    ]
    shaping = [
        "tc qdisc add dev lo root handle 1: htb",
        "tc class add dev lo parent 1: classid 1:1 htb rate 50mbit quantum 65536",
        f"tc filter add dev lo parent 1: protocol ip u32 match ip src 10.8.0.{CULPRIT + 1} flowid 1:1",
    ]
    *launcher, program = mpi_job(ranks=4)
    on_own_address = ["sh", "-c", 'OMPI_MCA_btl_tcp_if_include=own$OMPI_COMM_WORLD_RANK exec "$@"', "sh"]
    command = [*launcher, *OVER_TCP, *on_own_address, program, "--bytes", 500_000, *ENDLESS]
    with watch(tmp_path, network(0, *interfaces, *shaping) + command, hang_after=30) as job:
        await_link(job)
    assert named(job) == SLOW_LINK


@pytest.mark.parametrize(
    ("options", "throttled"),
    [
        (["--steps", 20], range(4)),
        (["--steps", 40, "--bytes", 4_000_000, "--fault", "slow", "--slowdown", 4, "--from-step", 0], []),
    ],
    ids=["all-links-slow", "slow-rank"],
)
def test_no_link_is_named_unless_it_stands_out(tmp_path, options, throttled):
    prefix = network(4, *map(egress, throttled))
    with watch(tmp_path, prefix + mpi_on_bridge(4, *options), hang_after=30) as job:
        assert job.wait() == 0
    assert any((tmp_path / "runs").glob("*/*")), "no rank was seen"
    assert [alert for alert in named(job) if alert[-1]] == []
