"""Who is named, and why, from dumps and logs."""

import gzip

import pytest

from support.dumps import Call, Job, as_unfinished_batches, library_line, start_line, timeout_lines, told_line
from support.files import json_lines, write
from support.hangs import as_gloo, hung_log, stopped_job
from support.program import culprits, process

WATCHDOG_LOGS = "nccl-logs/alcf-watchdog-timeout"


def test_the_recorded_hangs_give_exactly_their_culprits(data, tmp_path):
    causes = {"not_entered": "not_entered", "mismatch": "mismatch", "crash": "silent"}
    truths = json_lines(data / "fault-lab/truth.jsonl")
    hangs = [truth for truth in truths if truth["fault"] in causes]
    assert len(hangs) == len(causes)
    runs = process(*(data / "fault-lab" / truth["run"] for truth in hangs), out=tmp_path).runs
    for truth in hangs:
        entry = runs[truth["run"]]
        assert (entry["verdict"], entry["world_size"]) == ("hung", 8)
        assert culprits(entry) == [("hang", causes[truth["fault"]], truth["culprits"])]


def test_real_nccl_dumps_give_exactly_the_injected_ranks(data, tmp_path):
    runs = process(data / "flight-recorder", out=tmp_path).runs
    assert culprits(runs["gpu_error_1st"]) == [("hang", "stalled", [12, 14])]
    assert culprits(runs["lock_gil_1st"]) == [("hang", "not_entered", [9, 14])]


def test_real_watchdog_logs_are_hung_and_their_twins_are_not(data, tmp_path):
    runs = process(data / WATCHDOG_LOGS, out=tmp_path).runs
    assert {name: entry["verdict"] for name, entry in runs.items()} == {
        f"{folder.name}/{stem}": verdict
        for folder in (data / WATCHDOG_LOGS).iterdir()
        for stem, verdict in [("with_aws", "hung"), ("without_aws", "unknown")]
    }
    (finding,) = runs["2025-01-15-10-27-37/with_aws"]["findings"]
    assert (finding["ranks"], finding["hosts"]) == ([1], ["x3006c0s13b1n0"])
    # Three ranks wrote nothing, and may have gone past the broadcast: none is named.
    assert runs["2024-11-08-21-21-27/with_aws"]["findings"][0]["ranks"] == []


@pytest.mark.parametrize("ahead", [1, 8])
@pytest.mark.parametrize("ring", [12, 2000])
def test_waits_are_followed_through_a_pipeline(diagnose, ahead, ring):
    job = Job.training(tp=2, dp=2, pp=3, steps=6)
    entry = diagnose(job.stop(6, before=len(job.programs[6]) // 2 + 1).dumps(ahead, ring))
    assert culprits(entry) == [("hang", "not_entered", [6])]
    assert entry["findings"][0]["evidence"]["waiting_ranks"] == "0-5,7-11"


@pytest.mark.parametrize("change", [{"op": "broadcast"}, {"sizes": (7,)}])
def test_of_two_ranks_that_disagree_the_one_that_broke_its_habit_is_named(diagnose, change):
    job = Job.training(tp=2, dp=2)
    entry = diagnose(job.change(2, job.last_step_call(2, "tp"), **change).dumps())
    assert culprits(entry) == [("hang", "mismatch", [2])]
    assert entry["findings"][0]["evidence"]["origins"][0]["decided_by"] == "history"


def test_groups_called_in_opposite_order_are_a_deadlock(diagnose):
    groups = {"1": ("loss", [0, 3]), "2": ("norm", [0, 3])}
    programs = [[Call("1"), Call("2")], [Call("0")], [Call("0")], [Call("2"), Call("1")]]
    assert culprits(diagnose(Job(groups, programs).dumps())) == [("hang", "deadlock", [0, 3])]


def test_a_call_that_all_entered_is_stalled_only_once_it_is_overdue(diagnose, tmp_path):
    dumps = Job.training(dp=4).dumps()
    for dump in dumps.values():
        dump["entries"][-1] |= {"state": "started", "retired": False, "time_discovered_completed_ns": None}
        dump["pg_status"] = {}
    assert diagnose(dumps)["verdict"] == "unknown"
    write(tmp_path / "job/train.log", timeout_lines(1, sequence=4))
    entry = diagnose(dumps)
    assert culprits(entry) == [("hang", "stalled", [])]
    assert entry["findings"][0]["lost_seconds"] >= 600


def test_a_call_that_all_started_long_ago_by_the_dumps_own_times_is_stalled(diagnose):
    dumps = Job.training(dp=4).dumps()
    for dump in dumps.values():
        last = dump["entries"][-1]
        last |= {"state": "started", "retired": False, "time_discovered_completed_ns": None}
        last["time_discovered_started_ns"] = last["time_created_ns"] + 120 * 10**9
        dump["pg_status"] = {}
    (finding,) = diagnose(dumps)["findings"]
    assert (finding["cause"], finding["ranks"], finding["evidence"]["shown_by"]) == ("stalled", [], "overdue")


def left_behind(size, ahead):
    """Rank 1 is still in the fifth call, which the others have finished; they wait for it in the sixth."""
    programs = [[Call("0")] * 20] * size
    dumps = {rank: Job({}, programs).stop(1, before=5).dumps(ahead)[rank] for rank in range(size)}
    return dumps | {1: Job({}, programs).stop(0, before=4).dumps(ahead)[1]}


def test_a_rank_with_a_queue_behind_a_call_that_its_many_peers_finished_is_stalled(diagnose):
    assert diagnose(left_behind(8, ahead=1))["verdict"] == "unknown"
    assert culprits(diagnose(left_behind(8, ahead=6))) == [("hang", "stalled", [1])]


@pytest.mark.parametrize("size", [2, 3])
def test_in_a_small_job_its_dump_has_to_be_later_than_their_end_of_the_call(diagnose, size):
    dumps = left_behind(size, ahead=6)
    assert diagnose(dumps)["verdict"] == "unknown"
    dumps[1]["entries"][-1]["time_created_ns"] += 20_000_000
    assert culprits(diagnose(dumps)) == [("hang", "stalled", [1])]


@pytest.mark.parametrize("stages", [2, 4])
def test_finished_batches_of_one_call_are_not_pending_in_dumps_of_unfinished_work(diagnose, stages):
    job = Job.training(pp=stages, steps=6)
    assert "no call is pending" in diagnose(as_unfinished_batches(job.dumps()))["verdict_reason"]
    entry = diagnose(as_unfinished_batches(job.stop(0, before=12).dumps()))
    assert culprits(entry) == [("hang", "not_entered", [0])]


def test_a_batch_that_timed_out_costs_what_the_log_says(diagnose, tmp_path):
    write(tmp_path / "job/train.log", timeout_lines(1, sequence=9, op="COALESCED", group="1(pp)"))
    (finding,) = diagnose(as_unfinished_batches(Job.training(pp=2, steps=6).stop(0, before=12).dumps()))["findings"]
    assert (finding["ranks"], finding["lost_seconds"]) == ([0], pytest.approx(600, abs=1))


@pytest.mark.parametrize(
    ("op", "outputs", "strays"),
    [
        ("all_gather", [48, 48, 96, 48], [2]),
        ("reduce_scatter", [3, 3, 6, 3], [2]),
        ("reduce_scatter", [1, 2, 4, 5], []),
    ],
)
def test_outputs_have_to_agree_unless_they_are_uneven_shares(diagnose, op, outputs, strays):
    # Each is dumped with the call pending, as if the next rank had yet to come.
    programs = [[Call("0"), Call("0", op, (12,), (size,))] for size in outputs]
    dumps = {rank: Job({}, programs).stop((rank + 1) % 4, before=1).dumps()[rank] for rank in range(4)}
    assert culprits(diagnose(dumps)) == ([("hang", "mismatch", strays)] if strays else [])


def test_a_finding_without_a_time_to_prove_it_says_so(diagnose):
    (spread,) = diagnose(stopped_job().dumps())["findings"]
    (fresh,) = diagnose(Job({}, [[Call("0")] * (5 if rank < 3 else 4) for rank in range(8)]).dumps())["findings"]
    for finding in (spread, fresh):
        assert "cannot show how long this has lasted, so dump again" in finding["next_step"]
    assert ["may only be between two calls" in finding["summary"] for finding in (spread, fresh)] == [False, True]
    assert fresh["confidence"] < spread["confidence"]


def test_scattered_ranks_that_are_between_two_calls_are_not_a_hang(diagnose):
    job = Job.training(tp=4, dp=3)
    for rank in (1, 6, 11):
        job.stop(rank, before=8)
    assert "for no longer than usual" in diagnose(job.dumps())["verdict_reason"]
    assert culprits(diagnose(job.dumps(ahead=3))) == [("hang", "not_entered", [1, 6, 11])]


@pytest.mark.parametrize("missing", [8, 11, 12, 15])
def test_a_rank_without_a_dump_that_may_be_waiting_for_the_culprits_is_not_named(diagnose, data, tmp_path, missing):
    for dump in (data / "flight-recorder/lock_gil_1st").glob("_dump_*"):
        if dump.stem != f"_dump_{missing}":
            write(tmp_path / "job" / dump.name, dump.read_bytes())
    entry = diagnose(tmp_path / "job")
    assert (entry["ranks_read"], culprits(entry)) == (15, [("hang", "not_entered", [9, 14])])


def test_a_rank_that_was_missed_before_it_could_wait_for_the_culprit_is_named_too(diagnose):
    dumps = Job.training(tp=2, dp=4).stop(1, before=8).stop(5, before=8).dumps()
    del dumps[5]
    assert sorted(culprits(diagnose(dumps))) == [("hang", "not_entered", [1]), ("hang", "silent", [5])]


def test_a_finished_job_is_not_hung(diagnose):
    entry = diagnose(Job.training(tp=2, dp=2, pp=2).dumps())
    assert (entry["verdict"], entry["findings"], entry["status"]) == ("unknown", [], "ok")
    assert "no call is pending" in entry["verdict_reason"]


def test_dumps_of_a_running_job_taken_at_different_moments_are_not_a_hang(diagnose):
    dumps = {}
    for rank in range(4):
        job = Job.training(tp=2, dp=2)
        dumps[rank] = job.stop(rank ^ 1, before=4 + 4 * (rank % 3)).dumps()[rank]
    assert all(dump["entries"][-1]["state"] == "scheduled" for dump in dumps.values())
    assert diagnose(dumps)["verdict"] == "unknown"


def test_a_gloo_rank_that_exits_is_named_though_its_partners_calls_look_finished(diagnose):
    dumps = stopped_job(rank=7).dumps()
    del dumps[7]
    assert culprits(diagnose(as_gloo(dumps, failed=[1, 3, 5, 6]))) == [("hang", "silent", [7])]


def test_gloo_calls_that_timed_out_look_finished_until_the_log_says_so(diagnose, tmp_path):
    dumps = as_gloo(stopped_job().dumps(), failed=range(8))
    assert diagnose(dumps)["verdict"] == "unknown"
    write(tmp_path / "job/train.log", "RuntimeError: Timed out waiting 4000ms for recv operation to complete\n")
    assert culprits(diagnose(dumps)) == [("hang", "not_entered", [5])]


def test_rings_that_begin_at_different_calls_are_compared_where_they_overlap(diagnose):
    programs = [[Call("0"), Call("0", op, peer=peer)] * 9 for op, peer in [("send", 1), ("recv", 0)]]
    job = Job({}, programs)
    assert diagnose({0: job.dumps(ring=10)[0], 1: job.dumps(ring=6)[1]})["verdict"] == "unknown"
    job.stop(1, before=16)
    entry = diagnose({0: job.dumps(ring=10)[0], 1: job.dumps(ring=4)[1]})
    assert culprits(entry) == [("hang", "not_entered", [1])]


def test_a_gap_in_a_record_is_not_a_hang(diagnose):
    dumps = Job.training(dp=4, steps=1000).dumps()
    dumps[2]["entries"] = dumps[2]["entries"][:1500:7]
    entry = diagnose(dumps)
    assert (entry["verdict"], entry["findings"]) == ("unknown", [])


def test_those_behind_are_named_even_if_they_are_most(diagnose, tmp_path):
    programs = [[Call("0")] * (641 if rank in (4, 20) else 640) for rank in range(32)]
    write(tmp_path / "job/hosts.txt", "gpu-[1-4]\n")
    (finding,) = diagnose(Job({}, programs).dumps(ring=20))["findings"]
    assert finding["ranks"] == [rank for rank in range(32) if rank not in (4, 20)]
    assert finding["summary"].startswith("ranks 0-3,5-19,21-31 on gpu-1, gpu-2, gpu-3 and 1 more host never entered")


def test_a_rank_without_a_dump_is_the_suspect(diagnose, tmp_path):
    write(tmp_path / "job/hosts.txt", "left\nright\n")
    entry = diagnose({0: Job({}, [[Call("0")] * 3, [Call("0")] * 2]).dumps()[0]})
    assert culprits(entry) == [("hang", "silent", [1])]
    assert (entry["findings"][0]["hosts"], entry["ranks_read"], entry["world_size"]) == (["right"], 1, 2)


def test_the_peer_of_a_batched_receive_is_counted_within_its_group(diagnose):
    programs = [[Call("1", "recv", peer=2)] if rank == 6 else [] if rank == 2 else [Call("0")] for rank in range(8)]
    dumps = Job({"1": ("pp", [2, 6])}, programs).dumps()
    (receive,) = dumps[6]["entries"]
    assert receive["profiling_name"] == "nccl:recv 1<-0"
    dumps[6]["entries"].append(receive | {"record_id": 1, "profiling_name": "nccl:coalesced", "input_sizes": []})
    entry = diagnose(dumps)
    assert culprits(entry) == [("hang", "not_entered", [2])]
    assert "from rank 2 to rank 6" in entry["findings"][0]["summary"]


def test_all_to_all_splits_are_compared_pair_by_pair(diagnose):
    sends = [(1, 2, 3), (4, 5, 6), (7, 8, 9)]
    calls = [Call("0", "all_to_all", row, column) for row, column in zip(sends, zip(*sends, strict=True), strict=True)]
    job = Job({}, [[call] * 2 for call in calls])
    # Uneven splits that fit are no mismatch, even in a call that hangs.
    assert culprits(diagnose(Job({}, job.programs).stop(2, before=1).dumps())) == [("hang", "not_entered", [2])]
    assert culprits(diagnose(job.change(0, 1, sizes=(1, 3, 2)).dumps())) == [("hang", "mismatch", [0])]


def test_ranks_that_chose_different_algorithms_are_shown_side_by_side(diagnose, tmp_path):
    lines = [start_line(rank, 2) for rank in range(2)]
    for rank, algorithm in enumerate(["RING", "TREE"]):
        lines += [library_line(rank, f"AllReduce: 1024 Bytes -> Algo {algorithm} proto LL"), timeout_lines(rank)]
    (finding,) = diagnose(write(tmp_path / "job/train.log", "".join(lines)))["findings"]
    assert (finding["cause"], finding["layer"], finding["ranks"]) == ("mismatch", "library", [0, 1])
    sides = finding["evidence"]["origins"][0]["sides"]
    assert [side["call"] for side in sides] == ["all_reduce by ring/ll", "all_reduce by tree/ll"]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "".join(f"12: [default0]:\x1b[31m{line}\x1b[0m\n" for line in text.splitlines()),
        lambda text: '{"lr": 0.1}\n' + text,
        lambda text: "step 1 loss 2.5\r" * 100_000 + text,
        lambda text: gzip.compress(text.encode()),
        lambda text: "\0" * 300_000 + text,
        lambda text: "step 1\n\0\0\0" + text,
    ],
    ids=["plain", "windows", "prefixes-and-colours", "json-first", "progress-bar", "gzip", "truncated", "hole"],
)
def test_a_log_names_the_rank_that_never_timed_out_with_its_host_and_job(diagnose, tmp_path, rewrite):
    (finding,) = diagnose(write(tmp_path / "job/slurm-4242.out", rewrite(hung_log())).parent)["findings"]
    assert (finding["cause"], finding["ranks"], finding["hosts"]) == ("silent", [2], ["gpu-001"])
    assert (finding["job_id"], finding["lost_seconds"]) == ("4242", 3 * 600)


def test_a_rank_that_is_only_told_of_the_timeout_and_is_behind_never_entered(diagnose, tmp_path):
    log = write(tmp_path / "job/train.log", hung_log() + told_line(2, calls=8))
    assert culprits(diagnose(log)) == [("hang", "not_entered", [2])]


def test_ranks_that_were_told_of_the_timeout_are_not_called_silent(diagnose, tmp_path):
    lines = [timeout_lines(rank, group="1(dp)") if rank < 2 else told_line(rank, calls=1) for rank in range(8)]
    (finding,) = diagnose(write(tmp_path / "job/train.log", "".join(lines)))["findings"]
    assert (finding["cause"], finding["ranks"]) == ("not_entered", [])
    assert "ranks 2-7 reported no pending call" in finding["summary"]
    assert "no word" not in finding["summary"]


def test_victims_that_time_out_in_other_groups_are_no_second_finding(diagnose, tmp_path):
    lines = [timeout_lines(r, group="1(tp)", elements=512 if r == 2 else 256) for r in range(3)]
    lines += [timeout_lines(r, group=f"{4 + r % 3}(dp)", place=r // 3) for r in range(3, 9)]
    entry = diagnose(write(tmp_path / "job/train.log", "".join(lines)))
    assert culprits(entry) == [("hang", "mismatch", [2])]
    assert entry["findings"][0]["lost_seconds"] == 9 * 600


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([{"op": "SEND"}] * 2, ("deadlock", "application", [0, 1])),
        ([{"op": "RECV"}] * 4, ("deadlock", "application", [])),
        ([{"op": "SEND"}, {"op": "RECV"}, {"op": "RECV"}], ("stalled", "library", [])),
        ([{"op": "COALESCED"}] * 2, ("stalled", "library", [])),
        ([{"group": "1(loss)"}] * 3 + [{"group": "2(norm)"}], ("stalled", "library", [])),
        ([{"op": "SEND"}, {"op": "RECV"}], ("stalled", "network", [])),
        ([{"group": "1(dp)"}] * 4, ("stalled", "network", [])),
    ],
)
def test_a_log_points_at_the_network_only_if_no_member_can_be_waiting_elsewhere(diagnose, tmp_path, calls, expected):
    text = "".join(timeout_lines(rank, **call) for rank, call in enumerate(calls))
    (finding,) = diagnose(write(tmp_path / "job/train.log", text))["findings"]
    assert (finding["cause"], finding["layer"], finding["ranks"]) == expected
