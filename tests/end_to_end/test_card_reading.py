"""Cards as people save them, and what a run records of its card and launch scripts."""

import pytest

from support.cards import CARD, edited, remarks
from support.files import write
from support.program import EXAMPLES, copy_example, process


def make_run(folder, files):
    folder.mkdir(parents=True)
    (folder / "rank0.json.gz").symlink_to(EXAMPLES / "healthy/rank0.pt.trace.json.gz")
    for name, content in files.items():
        write(folder / name, content)
    return folder


def read(tmp_path, files, status=0):
    return process(make_run(tmp_path / "job", files), out=tmp_path / "out", status=status)


def metadata(output):
    return output.benchmark_data["rows"][0]["metadata"]


def fields(output):
    return {row["key"]: row["value"] for row in output.table("cards")}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(tmp_path_factory.mktemp("clean"), {"card.yaml": CARD})


SAVED = {
    "UTF-16 with CRLF": CARD.replace("\n", "\r\n").encode("utf-16"),
    "mixed line ends": CARD.replace("\n", "\r", 5),
    "a tab for each level": CARD.replace("  ", "\t"),
    "tabs of four among spaces": CARD.replace("    ", "\t"),
    "tabs of eight among spaces": CARD.replace("  ", "    ").replace(" " * 8, "\t"),
    "no-break spaces": CARD.replace("  ", "\u00a0\u00a0").replace(": ", ":\u00a0"),
    "curly quotes": edited('"torchtitan"', "\u201ctorchtitan\u201d"),
    "a fence among prose": f"Here it is: the card\n\n```yaml\n{CARD}```\nEnjoy: it: all\n",
    "document marks": f"%YAML 1.2\n---\n{CARD}...\n---\n",
    "two documents": edited("Model-executor:", "---\nModel-executor:"),
    "front matter": f"---\nversion: 2\n---\n{CARD}",
    "a repeated key": edited("    tp: 2\n", "    tp: 2\n    tp: 2\n"),
    "pasted twice": CARD + CARD,
    "merged defaults": edited("    tp: 2\n    pp: 1\n", "    <<: [{tp: 9}, {pp: 1}]\n    tp: 2\n"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_card_however_it_was_saved(way, clean, tmp_path):
    assert fields(read(tmp_path, {"card.yml": SAVED[way]})) == fields(clean)


def test_curly_quotes_in_prose_stay_and_others_quote(tmp_path):
    prose = "It\u2019s \u201cfast\u201d"
    assert fields(read(tmp_path / "a", {"card.yaml": edited("A made-up run", prose)}))["description"] == prose
    quoted = edited("A made-up run", "\u201cNote: fast\u201d")
    assert fields(read(tmp_path / "b", {"card.yaml": quoted}))["description"] == "Note: fast"


def test_a_key_with_two_values_is_reported_and_the_later_counts(tmp_path):
    output = read(tmp_path, {"card.yaml": edited("    tp: 2\n", "    tp: 4\n    tp: 2\n")}, status=3)
    assert output.only_run["problems"][0]["message"].startswith("line 32, column 5: `tp` is a duplicate of line 31")
    assert metadata(output)["tp"] == 2


@pytest.mark.parametrize(
    ("text", "line", "column", "cause"),
    [
        (edited("    seq_len", "    i\n    seq_len"), 17, 5, "not `key: value`"),
        (edited("moe: false", "moe:false"), 6, 5, "space after its colon"),
        (edited("A made-up run", "TODO: write"), 2, 18, "in quotes"),
        (edited("    seq_len", "    i\n    seq_len").replace("  ", "\t"), 17, 3, "not `key: value`"),
        (" " + CARD, 1, 2, "indented more"),
        (",\n", 1, 1, "not a mapping"),
        ("notes:\n  a:\n    b:\n\tc: 1\n", 4, 1, "tabs and spaces"),
    ],
    ids=["stray letter", "no space", "colon in value", "after tabs", "first key indented", "comma", "tabs"],
)
def test_an_unreadable_card_is_explained(text, line, column, cause, tmp_path):
    (tmp_path / "card.yaml").write_text(text)
    ((*position, message),) = remarks(tmp_path / "card.yaml", status=1)
    assert (position, cause in message) == ([line, column], True), message


def test_metadata_comes_from_any_shape(clean, tmp_path):
    before, executor = CARD.split("Model-executor:")
    executor, after = executor.split("metric_source:")
    nested = before + "  model_executor:" + executor.replace("\n ", "\n   ") + "metric_source:" + after
    odd = edited("batch_size: 4", "Batch-Size: ['4']", "seq_len: 512", "seq_len: 5.12e2", text=nested)
    assert metadata(read(tmp_path, {"card.yaml": odd})) == metadata(clean)
    assert metadata(clean).items() >= {"model_family": "Llama-3.1-8B", "tp": 2, "bandwidth_scaleup": 2400}.items()
    assert metadata(clean)["normal"].items() >= {"model_family": "llama-3.1-8b", "comm_library": "nccl"}.items()


def test_a_blank_second_bandwidth_is_not_a_single_one(tmp_path):
    found = metadata(read(tmp_path, {"card.yaml": edited("[200, 2400]", "[200, null]")}))
    assert (found["bandwidth_scaleout"], found["bandwidth_scaleup"]) == (200, "")


def test_a_contributor_named_after_the_work_leaves_the_card_whole(tmp_path):
    output = read(tmp_path, {"card.yaml": CARD + "contributor: Training Team\n"})
    assert metadata(output)["phase"] == "training"


def test_a_full_card_wins_over_others_in_the_folder(clean, tmp_path):
    others = {"trace_meta.yaml": "metric_source: {traces: [nsys]}", "card_template.yaml": edited("tp: 2", "tp: 1")}
    assert fields(read(tmp_path / "a", others | {"z.yaml": CARD})) == fields(clean)
    assert metadata(read(tmp_path / "b", {"trace_meta.yaml": others["trace_meta.yaml"]}))["trace_types"] == ["nsys"]


@pytest.mark.parametrize("settings", ["kind: Job\n{% if x %}\nspec: 1\n", "workload:\n  image: x\n", "workload: gpt\n"])
def test_another_programs_settings_do_not_hide_the_card(clean, tmp_path, settings):
    assert fields(read(tmp_path, {"job.yaml": settings, "z.yaml": CARD})) == fields(clean)


def artifacts(output):
    return {(row["kind"], row["file"]): row["digest"] for row in output.table("artifacts")}


def test_a_run_records_its_artifacts(tmp_path):
    card = edited("  framework:\n", "  framework:\n    run_script: ./bin/launch.py\n")
    scripts = {"run.sh": "a", "copy.sbatch": "a", "job.toml": "b", "bin/launch.py": "c"}
    found = artifacts(read(tmp_path, scripts | {"card.yaml": card, "notes.md": "", "huge.sh": "#" * (2**20 + 1)}))
    assert found.keys() == {("traces", ""), ("card", "card.yaml"), *(("launch_scripts", name) for name in scripts)}
    assert found["launch_scripts", "run.sh"] == found["launch_scripts", "copy.sbatch"]
    assert len(set(found.values())) == 5


def test_a_run_script_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "outside.sh").write_text("a")
    card = edited("  framework:\n", "  framework:\n    run_script: ../outside.sh\n")
    assert {kind for kind, _ in artifacts(read(tmp_path, {"card.yaml": card}))} == {"traces", "card"}


def test_the_digest_of_the_traces_follows_their_content_alone(tmp_path):
    job = copy_example(tmp_path / "job")

    def digest(out):
        return artifacts(process(job, out=tmp_path / out))["traces", ""]

    whole = digest("a")
    (job / "rank0.pt.trace.json.gz").rename(job / "z.json.gz")
    assert digest("b") == whole
    (job / "z.json.gz").unlink()
    assert digest("c") != whole
