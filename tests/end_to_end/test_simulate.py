"""The simulator's traces, read without Lockstep, obey the physics of a real job."""

import gzip
import json
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, pairwise

import pytest

from support.files import json_lines
from support.program import lockstep

HYBRID = "--tp 2 --pp 3 --dp 2 --ranks-per-host 4 --layers 1 --steps 4"


@dataclass
class Trace:
    header: dict
    events: list

    def named(self, prefix):
        return [event for event in self.events if event["name"].startswith(prefix)]

    @property
    def kernels(self):
        return sorted((event for event in self.events if event["cat"] == "kernel"), key=lambda event: event["ts"])

    @property
    def compute(self):
        return [kernel for kernel in self.kernels if not re.search("nccl|cross_device", kernel["name"])]

    @property
    def steps(self):
        return self.named("ProfilerStep#")

    @property
    def step_numbers(self):
        return [int(step["name"].partition("#")[2]) for step in self.steps]

    @property
    def step_time(self):
        return float(statistics.mean(step["dur"] for step in self.steps))


def end(event):
    return event["ts"] + event["dur"]


def busy(kernels):
    return float(sum(kernel["dur"] for kernel in kernels))


def read(folder):
    traces = []
    for path in sorted(folder.glob("*.gz"), key=lambda path: [int(part) for part in re.findall(r"\d+", path.name)]):
        header = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)
        traces.append(Trace(header, header.pop("traceEvents")))
    return traces


class Simulator:
    def __init__(self, scratch):
        self.folders = (scratch / f"run{number}" for number in count())
        self.truth_file = scratch / "truth.jsonl"

    def __call__(self, options):
        self.folder = next(self.folders)
        lockstep("simulate", *options.split(), "--out", self.folder, "--truth", self.truth_file, status=0)
        return read(self.folder)

    @property
    def truth(self):
        return json_lines(self.truth_file)[-1]


@pytest.fixture
def simulate(tmp_path):
    return Simulator(tmp_path)


def transfers(traces):
    """The kernels of each collective and of each message, matched by their order."""
    matched = defaultdict(list)
    for rank, trace in enumerate(traces):
        seen = Counter()
        for kernel in trace.kernels:
            args = kernel["args"]
            if "Collective name" in args:
                key = (args["Process Group Name"],)
                if args["Collective name"] in ("send", "recv"):
                    key = (args.get("Src Rank", rank), args.get("Dst Rank", rank))
                seen[key] += 1
                matched[key, seen[key]].append(kernel)
    return matched


@pytest.mark.parametrize("options", ["", "--schedule gpipe", "--overlap --ep 2", "--fault network:5:0.3"])
def test_no_transfer_ends_before_its_last_member_starts(simulate, options):
    matched = transfers(simulate(f"{HYBRID} {options}"))
    assert {len(key) for key, _ in matched} == {1, 2}
    for (key, _), kernels in matched.items():
        assert len(kernels) == (2 if len(key) == 2 else kernels[0]["args"]["Group size"])
        assert min(map(end, kernels)) > max(kernel["ts"] for kernel in kernels)


@pytest.mark.parametrize("options", [f"{HYBRID} --overlap --coalesced", "--serving --tp 2 --steps 20"])
def test_kernels_follow_their_launches_and_take_turns_on_a_stream(simulate, options):
    for trace in simulate(options):
        launches = {event["args"]["correlation"]: event for event in trace.events if event["cat"].startswith("cuda")}
        streams = defaultdict(list)
        for kernel in trace.kernels:
            streams[kernel["args"]["stream"]].append(kernel)
            if launch := launches.get(kernel["args"]["correlation"]):
                assert launch["ts"] < kernel["ts"]
        assert len(streams) > 1
        assert all(end(first) <= second["ts"] for stream in streams.values() for first, second in pairwise(stream))


@pytest.mark.parametrize("schedule", ["1f1b", "gpipe"])
@pytest.mark.parametrize(("stages", "microbatches"), [(2, 4), (4, 2), (4, 8)])
def test_a_pipeline_idles_for_its_bubble(simulate, schedule, stages, microbatches):
    options = f"--pp {stages} --microbatches {microbatches} --schedule {schedule} --tokens 65536 --steps 2 --noise 0"
    last = simulate(options)[-1]
    idle = 1 - busy(last.compute) / busy(last.steps)
    assert idle == pytest.approx((stages - 1) / (microbatches + stages - 1), abs=0.025)


def test_overlap_hides_part_of_the_gradients_transfer(simulate):
    assert simulate("--dp 4 --ranks-per-host 1 --overlap")[0].step_time < (
        0.95 * simulate("--dp 4 --ranks-per-host 1")[0].step_time
    )


def test_only_the_end_stages_have_the_embedding_and_the_loss(simulate):
    stages = simulate("--pp 3 --steps 1")
    assert [bool(stage.named("aten::embedding")) for stage in stages] == [True, False, False]
    assert [bool(stage.named("aten::_log_softmax")) for stage in stages] == [False, False, True]


def test_a_coalesced_batch_is_records_and_then_one_bare_kernel(simulate):
    first, _ = simulate("--pp 2 --microbatches 2 --steps 1 --coalesced")
    records = [event["args"]["Collective name"] for event in first.named("record_param_comms")]
    assert records == ["send", "send", "recv", "recv", "allreduce"]
    kernels = first.named("ncclDevKernel_SendRecv")
    assert len(kernels) == len(first.named("nccl:coalesced")) == 3
    assert not any("Collective name" in kernel["args"] for kernel in kernels)


def test_experts_receive_what_is_sent_and_the_busiest_changes(simulate):
    busiest = set()
    for kernels in transfers(simulate("--dp 4 --ep 4 --steps 4")).values():
        if kernels[0]["args"]["Collective name"] == "all_to_allv":
            sent, received = ([json.loads(k["args"][f"{way} split size"]) for k in kernels] for way in ("In", "Out"))
            assert received == [list(column) for column in zip(*sent, strict=True)]
            busiest.add(max(range(4), key=lambda rank: sum(received[rank])))
    assert len(busiest) > 2


def test_serving_replicas_each_have_a_rank_0_and_replay_graphs(simulate):
    traces = simulate("--serving --tp 2 --dp 2 --layers 2 --fault compute:3:0.5")
    assert [trace.header["distributedInfo"]["rank"] for trace in traces] == [0, 1, 0, 1]
    assert len(list(simulate.folder.glob("dp1_pp0_tp0_*_rank0.*"))) == 1
    assert simulate.truth["culprits"] == [3]
    assert busy(traces[3].compute) > 1.4 * busy(traces[2].compute)
    grids = [[kernel["args"]["grid"] for kernel in trace.compute] for trace in traces]
    assert grids[0] == grids[1] != grids[2]
    assert not traces[0].steps
    sharing = Counter(kernel["args"]["correlation"] for kernel in traces[0].kernels)
    assert {sharing[launch["args"]["correlation"]] for launch in traces[0].named("cudaGraphLaunch")} == {21}


@pytest.mark.parametrize(
    "fault",
    ["data:5", "host:5", "pause:5", "network:5", "network:host=1", "flap:5", "stage:stage=1", "imbalance:replica=1"],
)
@pytest.mark.parametrize("size", [0.1, 0.6])
def test_a_fault_adds_its_size_to_the_step(simulate, fault, size):
    healthy = simulate(HYBRID)[0].step_time
    assert simulate(f"{HYBRID} --fault {fault}:{size}")[0].step_time / healthy - 1 == pytest.approx(size, rel=0.06)


def test_a_compute_fault_slows_the_kernels_of_its_ranks_alone(simulate):
    healthy, faulty = simulate("--dp 4"), simulate("--dp 4 --fault compute:1:20% --fault compute:3:0.5")
    ratios = [busy(slow.compute) / busy(well.compute) for slow, well in zip(faulty, healthy, strict=True)]
    assert ratios == pytest.approx([1, 1.2, 1, 1.5], rel=0.001)
    assert (simulate.truth["fault"], simulate.truth["culprits"]) == ("slow_compute", [1, 3])


def test_a_fault_begins_at_its_first_step(simulate):
    simulate("--dp 2 --steps 4 --captures 2 --fault data:1:0.5:103")
    early, late = (read(simulate.folder / name)[1] for name in ("iteration_4", "iteration_104"))
    assert early.step_numbers + late.step_numbers == [1, 2, 3, 4, 101, 102, 103, 104]
    assert end(early.steps[-1]) < late.steps[0]["ts"]
    loads = early.named("enumerate(DataLoader)") + late.named("enumerate(DataLoader)")
    assert [load["dur"] > 0.4 * early.step_time for load in loads] == [False] * 6 + [True] * 2


def test_a_slow_link_spares_transfers_within_the_host(simulate):
    def durations(options):
        matched = transfers(simulate(f"--tp 2 --dp 2 --ranks-per-host 2 --noise 0 {options}"))
        return {key: min(kernel["dur"] for kernel in kernels) for key, kernels in matched.items()}

    healthy, faulty = durations(""), durations("--fault network:1:0.3")
    groups = {
        group["pg_name"]: group["ranks"] for group in read(simulate.folder)[1].header["distributedInfo"]["pg_config"]
    }
    slowed = {key for key, ordinal in healthy if faulty[key, ordinal] > 1.1 * float(healthy[key, ordinal])}
    assert [groups[name] for (name,) in slowed] == [[1, 3]]
    assert simulate.truth["faults"][0]["indistinguishable"] == [1, 3]


def test_a_flap_stretches_one_collective_of_the_group_in_the_truth(simulate):
    traces = simulate(f"{HYBRID} --fault flap:5:0.3")
    stretched = [
        key
        for (key, _), kernels in transfers(traces).items()
        if min(k["dur"] for k in kernels) > 0.5 * traces[0].step_time
    ]
    assert stretched == [(simulate.truth["faults"][0]["group"]["name"],)]
    assert simulate.truth["culprits"] == []


def test_a_replica_with_more_tokens_has_larger_grids_and_messages(simulate):
    light, _, heavy, _ = simulate("--tp 2 --dp 2 --steps 1 --fault imbalance:replica=1:0.3")
    for name, size in [
        ("void at::native::vectorized_layer_norm", "grid"),
        ("ncclDevKernel_AllReduce", "In msg nelems"),
    ]:
        assert heavy.named(name)[0]["args"][size] > light.named(name)[0]["args"][size]
    assert simulate.truth["culprits"] == [2, 3]


def test_clocks_differ_by_host_and_drift(simulate):
    options = "--dp 4 --ranks-per-host 2"
    errors = [
        [wrong.steps[step]["ts"] - right.steps[step]["ts"] for step in (0, -1)]
        for right, wrong in zip(
            simulate(options), simulate(f"{options} --clock-skew 2000 --clock-drift 100"), strict=True
        )
    ]
    assert abs(errors[0][0] - errors[1][0]) < 1
    assert 1000 < abs(errors[0][0] - errors[2][0]) < 4e6
    first, *_, last = read(simulate.folder)[0].steps
    assert 1 < 1_000_000 * abs(errors[0][1] - errors[0][0]) / (last["ts"] - first["ts"]) < 100.1


def test_late_ranks_number_their_steps_truly_or_from_their_own_start(simulate):
    true, own = simulate("--dp 8 --stagger 2"), simulate("--dp 8 --stagger 2 --own-step-numbers")
    assert {trace.step_numbers[0] for trace in true} == {1, 2, 3}
    assert {trace.step_numbers[0] for trace in own} == {1}
    assert [trace.kernels for trace in true] == [trace.kernels for trace in own]


def test_ranks_and_kernels_go_missing(simulate):
    whole, damaged = simulate("--dp 4"), simulate("--dp 4 --missing 1-2 --lost-kernels 0.1")
    assert [trace.header["distributedInfo"]["rank"] for trace in damaged] == [0, 3]
    assert len(damaged[0].kernels) / len(whole[0].kernels) == pytest.approx(0.9, abs=0.03)
    assert len(damaged[0].named("cudaLaunchKernel")) == len(whole[0].named("cudaLaunchKernel"))


def test_each_format_has_its_own_arguments(simulate):
    def reduction(year):
        return simulate(f"--dp 32 --steps 1 --layers 1 --microbatches 1 --format {year}")[0].named(
            "ncclKernel" if year == 2023 else "ncclDevKernel"
        )[0]

    old, middle, new = map(reduction, (2023, 2024, 2026))
    assert old["name"].startswith("ncclKernel_AllReduce")
    assert isinstance(old["ts"], int)
    assert "Collective name" not in old["args"]
    assert middle["args"]["Process Group Ranks"].endswith("27, 28, ..., 31]")
    assert new["args"].keys() - middle["args"].keys() == {"Seq"}


def test_the_seed_alone_decides_the_traces(simulate):
    options = f"{HYBRID} --fault pause:3:0.2 --lost-kernels 0.01 --clock-skew 5"
    first = simulate(f"{options} --threads 1")
    assert simulate(f"{options} --threads 3") == first
    assert simulate(f"{options} --seed 2") != first
    simulate(f"{options} --plain")
    assert json.loads((simulate.folder / "rank0.pt.trace.json").read_text(), parse_float=Decimal) == (
        first[0].header | {"traceEvents": first[0].events}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tp 0", "--tp must be"),
        ("--tp 64 --pp 128 --dp 16384", "--tp x --pp x --dp"),
        ("--dp 8192 --steps 1000", "too large"),
        ("--dp 6 --ep 4", "must divide"),
        ("--serving --pp 2", "--serving takes"),
        ("--noise nan", "--noise must be"),
        ("--stagger 8", "--stagger must be"),
        ("--dp 2 --missing 0-1", "leaves no rank"),
        ("--dp 2 --missing 1-0", "'1-0' is not"),
        ("--fault compute", "KIND:WHO:SIZE"),
        ("--fault melt:0:0.2", "no fault 'melt'"),
        ("--fault compute:0:-1", "not a size"),
        ("--fault compute:0:nan", "size must be"),
        ("--dp 4 --fault compute:4:0.2", "from 0 to 3"),
        ("--fault compute:0:0.2:9", "first step"),
        ("--pp 2 --fault stage:1:0.2", "stage=2"),
        ("--pp 2 --fault flap:1:0.2", "with collectives"),
        ("--pp 16 --fault network:2:0.2", "over the network"),
    ],
)
def test_nonsense_is_refused_before_anything_is_written(tmp_path, options, message):
    result = lockstep("simulate", *options.split(), "--out", "run", "--truth", "truth.jsonl", cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", ["--out .", "--out notes", "--out run --truth notes", "--out run/ --truth run/t"])
def test_files_in_use_are_left_alone_and_the_truth_stays_outside(tmp_path, options):
    (tmp_path / "notes").write_text("mine\n")
    assert lockstep("simulate", *options.split(), cwd=tmp_path).returncode == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes": "mine\n"}
