"""`lockstep network` fits what-if's model to logs of nccl-tests."""

import json

import pytest

from support.program import lockstep
from support.simulated import simulate


def write_log(path, nodes, per_node, prefix="", heading="# Collective test starting: all_reduce_perf"):
    """A ring of 10 us a hop between nodes, 1 us within them, and 20 GB/s for each adapter."""
    ranks = nodes * per_node
    lines = [heading, "# nThread 1 nGpus 1 minBytes 8"]
    lines += [f"#  Rank {rank} Group 0 Pid 7 on n{rank // per_node} device 0 [0x01] H100" for rank in range(ranks)]
    for size in (4**power for power in range(5, 18)):
        bus = 2 * (ranks - 1) / ranks
        time = 2 * (10 * (nodes - 1) + ranks - nodes) + size * bus / per_node / 20e3
        figures = f"{time:.{0 if time > 1e4 else 2}f} {size / time / 1e3:.2f} {bus * size / time / 1e3:.2f} N/A"
        lines.append(f"{size} {size // 4} float sum -1 {figures} {figures}")
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{prefix}{line}\r\n" for line in lines))


def network(*paths):
    return json.loads(lockstep("network", *paths, "--json", status=0).stdout)


def test_known_links_are_found_again(tmp_path):
    write_log(tmp_path / "logs/a.out", 2, 4)
    write_log(tmp_path / "logs/b.out", 8, 4, prefix=" 0: ", heading="+ srun ./build/all_reduce_perf -b 8")
    write_log(tmp_path / "logs/all_reduce.txt", 32, 2, prefix="[1,0]<stdout>:", heading="")
    model = network(tmp_path / "logs")
    (fit,) = model["fits"]
    assert (fit["latency_s"], fit["bytes_per_s"]) == pytest.approx((10e-6, 20e9), rel=0.01)
    assert [errors["points"] for errors in model["errors"].values()] == [39, 39, 39]
    assert model["errors"]["scales_left_out"]["p90"] < 0.01


def test_what_is_left_out_of_the_fit_can_be_far_off(tmp_path):
    write_log(tmp_path / "logs/a", 4, 1)
    write_log(tmp_path / "logs/b", 4, 2)
    (tmp_path / "logs/b").write_text((tmp_path / "logs/b").read_text().replace(" on n", " on m").replace("Rank 7", "x"))
    errors = network(tmp_path / "logs")["errors"]
    assert errors["scales_left_out"]["median"] > errors["fitted"]["median"] + 0.02


def test_real_clusters(data):
    h100, gh200 = (network(data / "nccl-tests" / name) for name in ["h100-10node", "gh200"])
    assert {fit["op"] for fit in h100["fits"]} == {
        "all_reduce",
        "all_gather",
        "reduce_scatter",
        "all_to_all",
        "send_recv",
    }
    # Their adapters have 400 and 200 Gbit/s.
    assert h100["scale_out"]["bytes_per_s"] == pytest.approx(50e9, rel=0.1)
    ring = next(fit for fit in gh200["fits"] if fit["level"] == "scale_out")
    assert ring["bytes_per_s"] == pytest.approx(25e9, rel=0.1)
    for left_out in ["sizes_left_out", "scales_left_out"]:
        assert h100["errors"][left_out]["median"] < 0.05
        assert gh200["errors"][left_out]["median"] < 0.4


def test_a_level_takes_the_best_source_that_it_has(tmp_path):
    job = simulate(tmp_path / "job", "--dp 4 --steps 3")
    write_log(tmp_path / "logs/a", 2, 4)

    def sources(*options):
        answer = json.loads(lockstep("whatif", job, "--json", "--node-size", 1, *options).stdout)
        return [answer["network"][level]["source"] for level in ["scale_up", "scale_out"]], answer["predicted_step_s"]

    assumed = sources()
    (job / "card.yaml").write_text("workload: {hardware: {network_topo: {bandwidth_gbps: [400, 4800]}}}")
    on_card, benchmarked = sources(), sources("--nccl-tests", tmp_path / "logs")
    assert [one[0] for one in (assumed, on_card, benchmarked)] == [
        ["transfers", out] for out in ("assumed", "card", "nccl_tests")
    ]
    assert on_card[1] < assumed[1] < benchmarked[1]


def test_other_text_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("1 2 3 4 5 6 7 8 9 10 11 12 13\n")
    assert "all_reduce_perf" in lockstep("network", tmp_path, status=1).stderr
