"""`lockstep anonymize` writes a run that strangers can process and verify."""

import gzip
import hashlib
import json
import random
import re
import shutil
from itertools import pairwise

import pytest

from support.cards import CARD
from support.dumps import Job, write_dumps
from support.files import write
from support.hangs import hung_log
from support.leaks import assert_same_results, everything_in, make_key, manifest_of, public, revealed, share
from support.nights import write_night
from support.program import EXAMPLES, Output, copy_example, load_trace, lockstep, process, save_trace, trace_path
from support.simulated import simulate

RUN = EXAMPLES / "slow-rank-3"


@pytest.fixture(scope="module")
def shared_once(key, tmp_path_factory):
    out = tmp_path_factory.mktemp("shared") / "run"
    share("anonymize", RUN, out=out, key=key)
    return out


@pytest.fixture
def shared(shared_once, tmp_path):
    return shutil.copytree(shared_once, tmp_path / "shared")


def faults_of(folder):
    result = lockstep("verify", folder)
    assert result.returncode == 1
    return result.stdout + result.stderr


def test_every_real_run_keeps_its_results_and_loses_its_names(data, key, tmp_path):
    internal = process(data, out=tmp_path / "internal", status=3)
    printed = share("anonymize", data, out=tmp_path / "shared", key=key, status=3)
    printed += share("publish", internal.folder, out=tmp_path / "published", key=key)
    process(data, *public(key), out=tmp_path / "public", status=3)
    process(tmp_path / "shared", out=tmp_path / "reprocessed")

    names = revealed(tmp_path / "public", key)
    usable = {name for name, entry in internal.runs.items() if entry["status"] != "failed"}
    for folder in ["published", "public", "reprocessed"]:
        runs = {names[name]: run for name, run in Output(tmp_path / folder).runs.items()}
        assert usable <= runs.keys()
        for name in usable:
            assert_same_results(runs[name], internal.runs[name])

    private = {row["host"] for row in internal.table("ranks")} | {
        run.get("job_id", "") for run in internal.runs.values()
    }
    private = {name.lower().encode() for name in private if len(name) > 4 and not name.isdigit()}
    assert len(private) > 8
    private |= {b"planted-secret-0000", b"sraikund", b"mast_hpc", b"yangu", b"ajassani", b"/home/", b"fault-lab"}
    for folder in ["shared", "published", "public"]:
        stored = everything_in(tmp_path / folder) + printed.encode()
        # As words, since one host is called "modal" and the site's script has showModal().
        assert [name for name in private if name in stored and re.search(rb"(?<![a-z])" + name, stored)] == []
        assert lockstep("verify", tmp_path / folder).returncode == 0


def test_real_cards_describe_the_same_workload(data, key, tmp_path):
    for card in (data / "cards").glob("*.yaml"):
        shutil.copy(card, simulate(tmp_path / "in" / card.stem, "--tp 2 --dp 2 --steps 3") / "workload_card.yaml")
    internal = process(tmp_path / "in", out=tmp_path / "internal", status=3)
    share("anonymize", tmp_path / "in", out=tmp_path / "shared", key=key, status=3)
    output = process(tmp_path / "shared", out=tmp_path / "out", status=3)
    names = revealed(tmp_path / "shared", key)
    for name, entry in output.runs.items():
        assert_same_results(entry, internal.runs[names[name]])
    assert any(entry["metrics"]["mfu"]["value"] for entry in output.runs.values())
    assert not any(re.search("://|@", card.read_text()) for card in tmp_path.glob("shared/*/*.yaml"))


@pytest.mark.parametrize(
    "options",
    [
        "--tp 2 --pp 2 --dp 4 --ranks-per-host 4 --overlap --fault compute:5:30%",
        "--dp 8 --ep 4 --ranks-per-host 2 --format 2026 --fault network:host=1:40%",
        "--tp 2 --dp 4 --format 2023 --missing 2 --fault data:5:50%",
        "--tp 4 --serving",
    ],
)
def test_simulated_jobs_keep_their_results_when_every_name_goes(options, key, tmp_path):
    job = simulate(tmp_path / "job", options)
    (tmp_path / "policy.yaml").write_text("drop: {names: '*'}")
    share("anonymize", job, "--policy", tmp_path / "policy.yaml", out=tmp_path / "shared", key=key)
    original = process(job, out=tmp_path / "a").only_run
    assert_same_results(process(tmp_path / "shared", out=tmp_path / "b").only_run, original)
    assert b"nccl" not in everything_in(tmp_path / "shared").replace(b"nccl_log", b"")


def test_an_output_folder_is_shared_as_its_traces_are(shared, key, tmp_path):
    job = copy_example(tmp_path / "slow-rank-3")
    process(job, EXAMPLES / "healthy", out=tmp_path / "out")
    shutil.rmtree(job)
    share("anonymize", tmp_path / "out", "--run", "slow-rank-3", out=tmp_path / "again", key=key)
    assert manifest_of(tmp_path / "again")["runs"] == manifest_of(shared)["runs"]
    assert (tmp_path / "again/rank0.trace.json.gz").read_bytes() == (shared / "rank0.trace.json.gz").read_bytes()


def test_the_same_key_gives_the_same_bytes_and_another_key_other_names(shared, key, tmp_path):
    share("anonymize", RUN, "--threads", 1, out=tmp_path / "same", key=key)
    assert manifest_of(tmp_path / "same") == manifest_of(shared)
    other = make_key(tmp_path / "other")
    share("anonymize", RUN, out=tmp_path / "unlike", key=other)
    ours, theirs = revealed(shared, key), revealed(tmp_path / "unlike", other)
    assert sorted(ours.values()) == sorted(theirs.values())
    assert not ours.keys() & theirs.keys()


def test_a_shared_trace_is_a_chrome_trace_whose_slices_nest(shared):
    trace = load_trace(shared / "rank3.trace.json.gz")
    slices = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert {"gloo:all_reduce", "aten::mm", "ProfilerStep#3"} <= {event["name"] for event in slices}
    named = {(event["pid"], event["tid"]) for event in trace["traceEvents"] if event["name"] == "thread_name"}
    open_ends = {thread: [] for thread in named}
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends, start = open_ends[event["pid"], event["tid"]], round(event["ts"] * 1000)
        ends[:] = [end for end in ends if end > start] + [start + round(event["dur"] * 1000)]
        assert all(outer >= inner for outer, inner in pairwise(ends))


def test_a_pseudonym_keeps_its_class(key, tmp_path):
    spans = [
        ("kernel", "acme_allreduce_kernel", "communication-all_reduce-"),
        ("kernel", "acme_fused_moe", "expert-"),
        ("kernel", "void at::native::reduce_kernel<acme::Op>(int)", "void at::native::reduce_kernel<kernel-"),
        ("user_annotation", "train_step 4", "step-"),
        ("user_annotation", "enumerate(DataLoader)#_AcmeIter.__next__", "loader-"),
        ("user_annotation", "FSDP::all_gather (layers.3)", "FSDP::all_gather<annotation-"),
        ("cpu_op", "aten::acme", "operator-"),
    ]
    events = [
        {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": 1, "ts": 10 * i, "dur": 5}
        for i, (category, name, _) in enumerate(spans)
    ]
    save_trace(tmp_path / "job/trace.json", {"traceEvents": events})
    share("anonymize", tmp_path / "job", out=tmp_path / "shared", key=key)
    written = load_trace(tmp_path / "shared/rank0.trace.json.gz")["traceEvents"]
    slices = sorted((event["ts"], event["name"]) for event in written if event["ph"] == "X")
    for (_, name), (_, original, opening) in zip(slices, spans, strict=True):
        assert re.fullmatch(re.escape(opening) + "[0-9a-f]{12}>?", name)
        assert lockstep("reveal", tmp_path / "shared", "--key-file", key, name).stdout.endswith(f"\t{original}\n")


def test_a_script_keeps_only_settings_and_numbers(key, tmp_path):
    job = copy_example(tmp_path / "job")
    (job / "go.sbatch").write_text(
        "#SBATCH --nodes=2 --account=m4999\nexport NCCL_ALGO=Ring NCCL_SOCKET_IFNAME=hsn0 KEY=5\n"
        "torchrun --nproc_per_node 4 --master_port 29500 --start-time 1767189312 # NCCL_PROTO=LL\n"
        "echo never NCCL_P2P_DISABLE=1\n"
    )
    share("anonymize", job, out=tmp_path / "shared", key=key)
    lines = (tmp_path / "shared/launch-1.sh").read_text().splitlines()
    assert lines[1:] == ["# --nodes=2", "export NCCL_ALGO='Ring'", "# --nproc_per_node=4"]


def test_a_damaged_run_stays_partial(key, tmp_path):
    job = copy_example(tmp_path / "job")
    trace_path(job, 1).write_bytes(trace_path(job, 1).read_bytes()[:20000])
    printed = share("anonymize", job, out=tmp_path / "shared", key=key, status=3)
    assert "cut off" in printed
    assert "at byte" in revealed(tmp_path / "shared", key)[re.search(r"message-\w+", printed)[0]]
    original = process(job, out=tmp_path / "a", status=3).only_run
    assert_same_results(process(tmp_path / "shared", out=tmp_path / "b", status=3).only_run, original)
    assert lockstep("verify", tmp_path / "shared").returncode == 0


def test_a_policy_that_changes_a_metric_is_refused(key, tmp_path):
    job = write_night(tmp_path / "job", 0)
    (job / "workload_card.yaml").write_text(CARD)
    (tmp_path / "policy.yaml").write_text("drop:\n  card: [workload.data]")
    process(job, out=tmp_path / "internal")
    for command, source in [("anonymize", job), ("publish", tmp_path / "internal")]:
        printed = share(
            command, source, "--policy", tmp_path / "policy.yaml", out=tmp_path / command, key=key, status=1
        )
        assert re.search(r"changes the results .* tokens_per", printed)
    assert not (tmp_path / "anonymize").exists()
    assert not list((tmp_path / "publish").rglob("*.h5"))


def test_nothing_is_written_over_or_into_the_input(shared, key, tmp_path):
    assert "not empty" in share("anonymize", RUN, out=shared, key=key, status=2)
    assert lockstep("verify", shared).returncode == 0
    job = copy_example(tmp_path / "job")
    assert "never written to" in share("anonymize", job, out=job / "shared", key=key, status=2)
    assert "slow-rank-3" in share("anonymize", EXAMPLES, "--run", "slow", out=tmp_path / "new", key=key, status=2)
    assert not (tmp_path / "new").exists()


def test_the_manifest_lists_what_sha256sum_gives(shared):
    manifest = manifest_of(shared)
    files = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in shared.iterdir()}
    assert files.pop("manifest.json") in lockstep("verify", shared).stdout
    assert manifest["files"] == files
    assert manifest["policy"]["name"] == "public"
    assert manifest["tool"]["version"] in lockstep("--version").stdout
    assert manifest["runs"][0]["findings"] == [{"kind": "slow_rank", "cause": "compute", "ranks": [3]}]


def test_verify_fails_on_any_edited_added_or_missing_file(shared):
    for path in list(shared.iterdir()):
        content = path.read_bytes()
        path.write_bytes(content + b"\n")
        assert f"{path.name} was edited" in faults_of(shared)
        path.unlink()
        assert path.name in faults_of(shared)
        path.write_bytes(content)
    for name in [".hidden", "below/rank4.json"]:
        (shared / name).parent.mkdir(exist_ok=True)
        (shared / name).write_text("")
        assert f"{name} was added" in faults_of(shared)


def forge(folder, edit=lambda _: None):
    """Makes the manifest fit the files again, as a cheat would."""
    manifest = manifest_of(folder)
    edit(manifest)
    manifest["files"] = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in manifest["files"]}
    del manifest["sha256"]
    manifest["sha256"] = hashlib.sha256(json.dumps(manifest, indent=1).encode()).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")


def test_verify_recomputes_the_claims(shared):
    def flatter(manifest):
        manifest["runs"][0]["metrics"]["avg_step_time"]["value"] *= 0.999
        manifest["runs"][0]["findings"] = []

    forge(shared, flatter)
    assert re.search(r"avg_step_time is 0.0642.*\n.*the findings are .*slow_rank", faults_of(shared))


def test_verify_notices_a_trace_that_was_changed_with_its_digest(shared):
    trace = load_trace(shared / "rank0.trace.json.gz")
    trace["traceEvents"] = [event for event in trace["traceEvents"] if event["name"] != "ProfilerStep#5"]
    save_trace(shared / "rank0.trace.json.gz", trace)
    forge(shared)
    assert "avg_step_time is" in faults_of(shared)


def test_a_shared_run_that_was_saved_again_gives_the_same_results(shared, tmp_path):
    original = process(shared, out=tmp_path / "a").only_run
    for path in [*shared.glob("*.gz"), shared / "lockstep-plan.json"]:
        content = load_trace(path) if path.suffix == ".gz" else json.loads(path.read_text())
        path.unlink()
        path.with_name(path.name.removesuffix(".gz")).write_text(
            json.dumps(dict(reversed(content.items())), indent=2), encoding="utf-8-sig"
        )
    assert_same_results(process(shared, out=tmp_path / "b").only_run, original)


def test_what_a_shared_run_lacks_or_has_too_much_is_a_problem(shared, tmp_path):
    (shared / "rank1.trace.json.gz").unlink()
    shutil.copy(trace_path(RUN, 1), shared / "other.json.gz")
    entry = process(shared, out=tmp_path / "out", status=3).only_run
    assert entry["ranks_read"] == 3
    assert [problem["file"] for problem in entry["problems"]] == ["other.json.gz", "rank1.trace.json.gz"]


def test_no_number_in_a_shared_run_can_crash_the_job(key, tmp_path):
    simulate(tmp_path / "in/slow", "--tp 2 --pp 2 --layers 2 --steps 3")
    write_dumps(tmp_path / "in/hung", Job.training(tp=2, pp=2, steps=1).stop(1, before=3).dumps())
    write(tmp_path / "in/stuck/job.log", hung_log())
    share("anonymize", tmp_path / "in", out=tmp_path / "shared", key=key)

    dice = random.Random(3)
    runs = sorted(path for path in (tmp_path / "shared").iterdir() if path.is_dir())
    for case in range(300):
        run = shutil.copytree(runs[case % 3], tmp_path / f"spoilt/{case}")
        path = dice.choice([run / "lockstep-plan.json", *sorted(run.glob("rank[01].*"))])
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        places = {}
        for number in re.finditer(rb'("\w+"|[\[,])[:\s"]*(-?\d+)', text):
            places.setdefault(number[1], []).append(number.span(2))
        begin, end = dice.choice(dice.choice(list(places.values())))
        path.write_bytes(text[:begin] + b"%d" % dice.choice([-2, -1, 0, 1, 3, 9, 5000, 2**31, 2**62]) + text[end:])
    output = process(tmp_path / "spoilt", out=tmp_path / "out", status=3)
    assert {entry["status"] for entry in output.runs.values()} == {"ok", "partial", "failed"}
