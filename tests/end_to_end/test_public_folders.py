"""Output folders under policy `public`, from `process` and from `publish`; keys and policy files."""

import pickle
import re
import shutil
import stat
from fractions import Fraction

import h5py
import pytest

from support.dumps import Job, write_dumps
from support.leaks import assert_same_results, everything_in, make_key, manifest_of, public, revealed, share
from support.nights import card, write_hung_log, write_night
from support.program import (
    EXAMPLE_METRICS,
    EXAMPLES,
    Output,
    copy_example,
    drop_events,
    edit_traces,
    load_trace,
    lockstep,
    process,
    save_trace,
    trace_path,
)
from support.simulated import simulate

YEAR_NS = 365.2425 * 86400e9


def by_true_name(folder, key):
    names = revealed(folder, key)
    return {names[name]: entry for name, entry in Output(folder).runs.items()}


def refusal(*arguments, status=2):
    return lockstep(*arguments, status=status).stderr


def test_a_key_is_private_and_is_never_replaced_or_shown(tmp_path):
    made = lockstep("keygen", tmp_path / "keys/key", prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    key = tmp_path / "keys/key"
    line = key.read_text().strip()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert "exists" in refusal("keygen", key, status=1)
    assert key.read_text().strip() == line != make_key(tmp_path / "other").read_text().strip()

    result = lockstep("process", EXAMPLES, *public(key), "--out", tmp_path / "out")
    printed = (
        made.stdout + result.stdout + result.stderr + share("anonymize", EXAMPLES, out=tmp_path / "shared", key=key)
    )
    printed += refusal("process", EXAMPLES, *public(line), "--out", tmp_path / "never", status=1)
    seen = everything_in(tmp_path / "out") + everything_in(tmp_path / "shared") + printed.encode()
    assert line[-64:].encode() not in seen
    assert bytes.fromhex(line[-64:]).lower() not in seen


def test_a_key_that_is_missing_cut_or_exposed_is_reported(key, tmp_path):
    command = ["process", EXAMPLES, "--out", tmp_path / "out", "--anonymize", "public"]
    assert "lockstep keygen" in refusal(*command)
    (tmp_path / "cut").write_text(key.read_text()[:-5])
    assert "no whole key" in refusal(*command, "--key-file", tmp_path / "cut", status=1)
    assert not (tmp_path / "out").exists()
    assert "would be published" in refusal(*command, "--key-file", make_key(tmp_path / "out/key"))
    (tmp_path / "out/key").unlink()
    (tmp_path / "saved").write_text(key.read_text(), encoding="utf-16", newline="\r\n")
    (tmp_path / "saved").chmod(0o644)
    assert "chmod 600" in refusal(*command, "--key-file", tmp_path / "saved", status=0)
    assert "healthy" in revealed(tmp_path / "out", key).values()


def test_a_bad_host_can_be_followed_and_revealed(key, tmp_path):
    for name, seed in [("monday", 1), ("tuesday", 2)]:
        simulate(tmp_path / "in" / name, f"--dp 4 --ranks-per-host 2 --seed {seed} --fault compute:3:40%")
    (host,) = process(tmp_path / "in/monday", out=tmp_path / "internal").only_run["findings"][0]["hosts"]
    output = process(tmp_path / "in", *public(key), out=tmp_path / "out")
    share("publish", tmp_path / "internal", out=tmp_path / "published", key=key)
    entries = [*output.runs.values(), Output(tmp_path / "published").only_run]
    (pseudonym,) = {name for entry in entries for name in entry["findings"][0]["hosts"]}
    assert f'host="{pseudonym}"' in output.prometheus_text

    assert lockstep("reveal", output.folder, "--key-file", key, pseudonym).stdout == f"{pseudonym}\t{host}\n"
    assert "another key" in refusal("reveal", output.folder, "--key-file", make_key(tmp_path / "other"), status=1)
    assert "no pseudonym" in refusal("reveal", output.folder, "--key-file", key, "host-0", status=1)
    assert "policy public" in refusal("reveal", tmp_path / "internal", "--key-file", key, status=1)

    (tmp_path / "repairs.txt").write_text(f"{host} 2036-01-01")
    process(tmp_path / "in", *public(key), "--repairs", tmp_path / "repairs.txt", out=output.folder)
    assert pseudonym in (output.folder / "current/repairs.txt").read_text()
    assert host.encode() not in everything_in(output.folder)


def test_all_dates_shift_by_one_constant_and_no_shard_tells_it(key, tmp_path):
    write_night(tmp_path / "in/first", 0)
    copy_example(tmp_path / "in/second")
    write_dumps(tmp_path / "in/third", Job.training(dp=4).stop(1, before=3).dumps())
    internal = process(tmp_path / "in", out=tmp_path / "internal")
    output = process(tmp_path / "in", *public(key), out=tmp_path / "out")
    names = revealed(output.folder, key)
    true_times = {row["name"]: row["captured_at"] for row in internal.table("runs")}
    (shift,) = {true_times[names[row["name"]]] - row["captured_at"] for row in output.table("runs")}
    assert YEAR_NS <= shift <= 5 * YEAR_NS

    for path in output.folder.glob("cache/shards/*-r*.h5"):
        with h5py.File(path) as shard:
            assert abs(shard["marks"]["start"]).max() < 60e9
    sql = "SELECT rank, kind, start_ns, duration_ns FROM events ORDER BY 1, 2, 3, 4"
    assert lockstep("query", output.folder, sql).stdout == lockstep("query", internal.folder, sql).stdout != ""


def test_policies_never_share_a_folder(key, tmp_path):
    internal = process(EXAMPLES, out=tmp_path / "internal").folder
    out = process(EXAMPLES, *public(key), out=tmp_path / "public").folder
    before = everything_in(out)
    (tmp_path / "policy.yaml").write_text("keep: {hosts: true}")
    (tmp_path / "repairs.txt").write_text("gpu-1 2026-01-01")

    assert "policy internal" in refusal("process", EXAMPLES, *public(key), "--out", internal)
    assert "policy internal" in share(
        "publish", internal, out=shutil.copytree(internal, tmp_path / "copy", True), key=key, status=2
    )
    assert "is a public folder" in refusal("process", EXAMPLES, "--out", out)
    assert "is a public folder" in refusal("reprocess", out, "--repairs", tmp_path / "repairs.txt")
    assert "another key" in refusal("process", EXAMPLES, *public(make_key(tmp_path / "other")), "--out", out)
    assert "policy file" in refusal(
        "process", EXAMPLES, *public(key), "--policy", tmp_path / "policy.yaml", "--out", out
    )
    assert everything_in(out) == before

    shutil.copy(next(internal.glob("cache/shards/*")), out / "cache/shards")
    assert "policy internal" in refusal("process", EXAMPLES, *public(key), "--out", out)


def test_a_public_folder_is_kept_up_like_any_other(key, tmp_path):
    root, out = tmp_path / "traces", tmp_path / "out"
    write_night(root / "apollo", 0, card())
    write_night(root / "gemini", 1)
    write_hung_log(root / "mercury")
    write_dumps(root / "skylab", Job.training(dp=4).stop(1, before=3).dumps())
    first = process(root, *public(key), out=out).report

    assert "Nothing to redo in 4 runs" in lockstep("process", root, *public(key), "--out", out).stdout
    root = root.rename(tmp_path / "elsewhere2")
    (out / "cache/index.sealed").unlink(missing_ok=True)
    again = process(root, *public(key), out=out).report
    assert (again["runs"], again["work"]["files_parsed"]) == (first["runs"], 0)

    shutil.rmtree(root / "gemini")
    next((root / "apollo").glob("*.json*")).unlink()
    process(root, *public(key), out=out)
    runs = by_true_name(out, key)
    assert {name for name, entry in runs.items() if entry["archived"]} == {"apollo", "gemini"}
    assert runs["apollo"]["ranks_read"] == 4

    assert lockstep("reprocess", out, "--force", "--prune").returncode == 0
    assert by_true_name(out, key) == runs
    assert lockstep("forget", out, runs["gemini"]["name"]).returncode == 0
    process(root, *public(key), out=out)
    assert by_true_name(out, key).keys() == {"apollo", "mercury", "skylab"}
    assert lockstep("export", "perfetto", out, "--run", runs["apollo"]["name"], "--out", out / "t.json").returncode == 0
    assert not re.search(b"apollo|gemini|mercury|skylab|elsewhere2", everything_in(out))
    assert lockstep("verify", out).returncode == 0


def test_the_processes_of_a_job_give_the_same_results_and_table(key, tmp_path):
    job = simulate(tmp_path / "job", "--tp 2 --pp 2 --dp 2 --ranks-per-host 2")
    one = process(job, *public(key), out=tmp_path / "one").folder
    three = process(job, *public(key), "--threads", 1, out=tmp_path / "three", processes=3).folder
    assert (one / "results.h5").read_bytes() == (three / "results.h5").read_bytes()
    assert revealed(one, key) == revealed(three, key)


def test_publish_adds_chosen_runs_without_their_traces(key, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "traces")
    internal = process(tmp_path / "traces", *EXAMPLE_METRICS, out=tmp_path / "internal")
    direct = process(tmp_path / "traces", *public(key), out=tmp_path / "direct")
    shutil.rmtree(tmp_path / "traces")

    out = tmp_path / "public"
    share("publish", internal.folder, "--run", "healthy", out=out, key=key)
    assert_same_results(Output(out).only_run, by_true_name(direct.folder, key)["healthy"])
    assert b"short_kernel_share" not in everything_in(out)
    for _ in range(2):
        share("publish", internal.folder, "--run", "slow-rank-3", out=out, key=key)
    assert Output(out).report["runs"] == direct.report["runs"]
    assert "no run 'sick'" in share("publish", internal.folder, "--run", "sick", out=out, key=key, status=2)
    assert "public already" in share("publish", out, out=tmp_path / "twice", key=key, status=2)


def with_policy(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    return ["--policy", tmp_path / "policy.yaml"]


def test_a_policy_file_keeps_and_drops_more(key, tmp_path):
    people = {"contributor": "Zelda Quux", "contact": "zquux@lab.example", "description": "the second try"}
    job = write_night(tmp_path / "apollo", 0, card(model="Acme_7B", env={"NCCL_ALGO": "Ring"}, **people))
    span = {"ph": "X", "cat": "cpu_op", "pid": 1, "tid": 1, "dur": 1}
    edit_traces(
        job,
        lambda trace: trace["traceEvents"].extend(
            span | {"name": name, "ts": trace["traceEvents"][0]["ts"]} for name in ["acme::glu[2]", "aten::gelu"]
        ),
    )
    kept = [b"zelda quux", b"zquux@lab.example", b"the second try", b"acme_7b", b"acme::glu[2]", b"apollo"]
    dropped = [b"aten::gelu", b"nccl_algo"]
    policy = with_policy(
        tmp_path,
        "credit: true\n"
        "keep: {names: ['acme::*'], card: [description, model_family], run_names: true}\n"
        "drop: {names: [aten::gelu], card: [model-executor.communication_library.env]}\n",
    )
    for folder, options, due in [("plain", [], dropped), ("ruled", policy, kept)]:
        share("anonymize", job, *options, out=tmp_path / folder / "shared", key=key)
        process(job, *public(key), *options, out=tmp_path / folder / "out")
        for stored in map(everything_in, (tmp_path / folder).iterdir()):
            assert [text for text in kept + dropped if text in stored] == due

    process(job, out=tmp_path / "internal")
    credit = with_policy(tmp_path, "credit: {contributor: The Acme Lab}")
    share("publish", tmp_path / "internal", *credit, out=tmp_path / "published", key=key)
    assert "The Acme Lab" in (tmp_path / "published/site/index.html").read_text()


def test_dropping_wins_over_credit(key, tmp_path):
    job = write_night(tmp_path / "job", 0, card(contributor="Zelda Quux", contact="zq@lab.example"))
    share(
        "anonymize", job, *with_policy(tmp_path, "credit: true\ndrop: {card: contact}"), out=tmp_path / "out", key=key
    )
    stored = everything_in(tmp_path / "out")
    assert (b"zelda quux" in stored, b"lab.example" in stored) == (True, False)


def test_nothing_private_is_left_in_a_public_folder_and_no_run_is_replaced(key, tmp_path):
    for day, lab in enumerate(["a", "b"]):
        process(write_night(tmp_path / lab / "job", day), out=tmp_path / lab / "out")
    assert "would be published" in refusal("process", tmp_path / "a/job", *public(key), "--out", tmp_path / "a")
    assert "would be published" in share("publish", tmp_path / "a/out", out=tmp_path / "b", key=key, status=2)
    share("publish", tmp_path / "a/out", out=tmp_path / "public", key=key)
    before = everything_in(tmp_path / "public")
    assert "another run" in share("publish", tmp_path / "b/out", out=tmp_path / "public", key=key, status=1)
    assert sorted(everything_in(tmp_path / "public").split()) == sorted(before.split())


@pytest.mark.parametrize(
    "text",
    [
        "dorp: {names: x}",
        "\nkeep: [hosts]",
        "keep: {hosts: maybe}",
        "drop: {names: [a",
        "drop: {card: modle}",
        ",",
        '{"keep": {"hosts": true}},',
    ],
)
def test_a_wrong_policy_file_is_refused(text, key, tmp_path):
    printed = share("anonymize", EXAMPLES, *with_policy(tmp_path, text), out=tmp_path / "out", key=key, status=1)
    assert re.search(r"policy\.yaml:\d: .*docs/sharing", printed)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "what"),
    [("acme on Eric", "hosts"), ("acme hf_" + "aB3" * 12, "Hugging Face"), ("acme AKIA" + "Q7" * 8, "AWS")],
)
def test_the_scan_stops_what_a_policy_file_lets_through(name, what, key, tmp_path):
    def plant(trace):
        trace["host_name"] = "eric"
        trace["traceEvents"].append(
            next(event for event in trace["traceEvents"] if event["name"] == "aten::mm") | {"name": name}
        )

    job = copy_example(tmp_path / "job")
    edit_traces(job, plant)
    process(job, out=tmp_path / "internal")
    options = ["--key-file", key, *with_policy(tmp_path, "keep: {names: acme*}"), "--out", tmp_path / "new/out"]
    for command in [["anonymize", job], ["publish", tmp_path / "internal"], ["process", job, "--anonymize", "public"]]:
        printed = refusal(*command, *options, status=1)
        assert what in printed
        assert name[5:].lower().encode() not in everything_in(tmp_path / "new") + printed.lower().encode()
    process(job, *public(key), out=tmp_path / "new/out")


def test_ordinary_words_as_names_are_no_leak(key, tmp_path):
    for name, host in [("healthy", "compute"), ("slow_rank", "rank0"), ("llama-3.1-8b", "a100"), ("rank 3", "gb300")]:
        twice = card(dataset="FlashAttention gb300", attention="FlashAttention")
        job = write_night(tmp_path / "in" / name, 0, twice)
        edit_traces(job, lambda trace, host=host: trace.update(host_name=host, username="max", job_id="1"))
    assert len(process(tmp_path / "in", *public(key), out=tmp_path / "out").runs) == 4
    share("anonymize", tmp_path / "in", out=tmp_path / "shared", key=key)
    assert len(manifest_of(tmp_path / "shared")["runs"]) == 4


def test_a_public_problem_keeps_its_kind_of_fault(key, tmp_path):
    def add_rival(path):
        trace = load_trace(path)
        drop_events(trace, "aten::mm")
        save_trace(path.with_name("rank3-again.pt.trace.json.gz"), trace)

    damages = {
        "it is cut off": lambda path: path.write_bytes(path.read_bytes()[:-2000]),
        "it is empty": lambda path: path.write_bytes(b""),
        "it cannot be read": lambda path: (path.unlink(), path.symlink_to("nowhere")),
        "it does not fit the rest of the run": add_rival,
        "it was refused": lambda path: path.with_name("fr_trace_3").write_bytes(pickle.dumps({"entries": Fraction(1)})),
        "it is damaged, or of no format that Lockstep reads": lambda path: path.write_bytes(b"\0" * 100),
    }
    for kind, damage in damages.items():
        damage(trace_path(copy_example(tmp_path / "in" / kind), 3))
    out = process(tmp_path / "in", *public(key), out=tmp_path / "out", status=3).folder
    found = {
        name: [problem["message"].split(". ")[0] for problem in run["problems"]]
        for name, run in by_true_name(out, key).items()
    }
    assert found == {kind: [kind] for kind in damages}
