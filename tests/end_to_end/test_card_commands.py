"""`lockstep card`: check, the template, the schema and the standard workloads."""

import json

import jsonschema
import pytest
import yaml

from support.cards import CARD, draft, edited, remarks
from support.files import write
from support.program import PROJECT, lockstep

SCHEMA = PROJECT / "cards/card.schema.json"


@pytest.fixture
def lint(tmp_path):
    def lint(text):
        (tmp_path / "card.yaml").write_text(text)
        return remarks(tmp_path / "card.yaml")

    return lint


def test_a_good_card_has_no_warnings_whatever_it_adds(lint):
    assert lint(CARD) == []
    assert lint(CARD + "our_notes:\n  tp: many\n  batch_sise: 1\nruns:\n  - {tp: 1, score: .inf}\n") == []
    assert lint(edited("8030261248", "8.03B", "[200, 2400]", "[N/A, TBD]", "iteration: 8", "iteration: TBD")) == []
    assert lint(edited("head_dim: 128", "head_dim: 128\n      num_experts: 0\n      num_shared_experts: 0")) == []


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "says"),
    [
        ("batch_size", "bacth_size", 16, 5, "Did you mean `batch_size`?"),
        ("  hardware:", "  hardwre:", 18, 3, "Did you mean `hardware`?"),
        ("Model-executor", "Model-executer", 26, 1, "Did you mean `Model-executor`?"),
        ("seq_len", "Seq-Len", 17, 5, "is read as `seq_len`"),
        (
            "    seq_len: 512\n",
            "    seq_len: 512\n    precission: bf16\n",
            18,
            5,
            "`precision`, under `workload.model`",
        ),
        ("    moe: false\n", "    vocab_size: 1000\n", 6, 5, "belongs under `workload.model.model_arch`"),
        ("    moe: false\n", "    seq_len: 1\n", 6, 5, "not read, since `workload.data.seq_len`"),
        ("    pp: 1", "    sequence_parallel: 2", 32, 5, "The degrees are"),
        ("    pp: 1", "    pp: 1\n    pp: 1", 33, 5, "duplicate of line 32"),
        ("phase: training", "phase: trainig", 5, 12, "Did you mean `training`?"),
        ("moe: false", "moe: maybe", 6, 10, "true or false"),
        ("batch_size: 4", "batch_size: -4", 16, 17, "whole number above 0"),
        ("batch_size: 4", "batch_size: [1, 2]", 16, 5, "2 values"),
        ("seq_len: 512", "seq_len: 4k", 17, 14, "read as 4000"),
        ("[200, 2400]", "[2400, 200]", 20, 7, "swapped"),
        ("[200, 2400]", "600", 20, 23, "one number"),
        ("nvidia_h100", "nvidia_h1000", 23, 14, "Did you mean `nvidia_h100`?"),
        ("nvidia_h100", "V100", 23, 14, "no peak is known for nvidia_v100 at bf16"),
        ("tp: 2", "tp: 4", 24, 20, "is 16"),
        ("count_per_node: 4", "count_per_node: 16", 25, 23, "more than the `total_count`"),
        ("moe: false", "moe: true", 10, 5, "MFU needs `num_params_active`,"),
        (
            "moe: false\n    model_family: Llama-3.1-8B",
            "\n    model_family: Mixtral-8x7B",
            10,
            5,
            "`num_params_active`",
        ),
        ("head_dim: 128", "head_dim: 128\n      num_experts: 8", 15, 20, "but `moe` is false"),
        ("num_layers: 32", "num_layers:", 12, 7, "MFU needs `num_layers`,"),
    ],
)
def test_a_warning_gives_its_place_and_remedy(lint, old, new, line, column, says):
    found = lint(edited(old, new))
    assert any(remark[:2] == (line, column) and says in remark[2] for remark in found), found


def test_a_peak_of_its_own_makes_any_device_known(lint):
    assert lint(edited("nvidia_h100", "acme_x1\n      peak_tflops: 100")) == []


def test_a_cards_text_cannot_steer_the_terminal(lint):
    assert "\\x1b[2J" in lint(edited("phase: training", 'phase: "\\e[2J"'))[0][2]


def test_one_bad_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "card.yaml").write_text(edited("seq_len", "seq_lne"))
    result = lockstep("card", "check", tmp_path / "absent.yaml", tmp_path)
    assert result.returncode == 1
    assert "absent.yaml:1:1: error: No such file" in result.stdout
    assert "card.yaml:17:5: warning: " in result.stdout


def test_a_collection_stands_for_its_cards(tmp_path):
    for name, text in {
        "a/card.yaml": CARD,
        "b/c/c.yml": edited("seq_len", "seq_lne"),
        "b/config.yaml": "lr: 1",
    }.items():
        write(tmp_path / name, text)
    result = lockstep("card", "check", tmp_path)
    assert (result.returncode, result.stderr) == (0, "2 cards: ok, with 2 warnings\n")
    assert "b/c/c.yml:17:5: warning: " in result.stdout


def test_real_cards_pass_without_noise(data):
    for path in (data / "cards").glob("card-*.yaml"):
        assert not [remark for remark in remarks(path) if "unknown" in remark[2]], path
        jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(SCHEMA.read_text()))
    assert remarks(data / "cards/card-05.yaml") == []
    assert remarks(data / "cards/invalid-1.yaml", status=1)[0][:2] == (17, 5)
    assert remarks(data / "cards/invalid-2.yaml", status=1)[0][:2] == (10, 48)


def test_the_shipped_files_are_what_the_program_prints():
    assert lockstep("card", "init").stdout == (PROJECT / "cards/template.yaml").read_text()
    assert lockstep("card", "schema").stdout == SCHEMA.read_text()


def test_the_schema_takes_the_template_and_refuses_wrong_types():
    schema = json.loads(SCHEMA.read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    assert validator.is_valid(draft())
    assert validator.is_valid(yaml.safe_load(edited("8030261248", "8e9")))
    for change in [("tp: 2", "tp: two"), ("moe: false", "moe: 3"), ("training", "trainig"), ("[200,", "[1, 200,")]:
        assert not validator.is_valid(yaml.safe_load(edited(*change))), change


def test_every_standard_workload_lacks_only_the_runs_own_settings(lint):
    names = [line.split()[0] for line in lockstep("card", "workloads").stdout.splitlines()]
    assert len(set(names)) == 12 + 7 * 2
    for number, name in enumerate(names, 1):
        text = lockstep("card", "init", "--workload", name).stdout
        lacks = "`total_count`" if number <= 12 else "`batch_size`, `total_count`"
        assert [remark[2] for remark in lint(text)] == [f"MFU needs {lacks}, which the card does not give."], name
        assert draft("--workload", number) == yaml.safe_load(text)


def test_the_counts_of_dense_models_follow_from_their_shapes():
    for name, model in yaml.safe_load((PROJECT / "cards/workloads.yaml").read_text())["models"].items():
        width = model["hidden_size"]
        embedding = model["vocab_size"] * width * (1 if model["tie_word_embeddings"] else 2)
        assert model["num_params_embedding"] == embedding, name
        if not model["moe"]:
            attention = 2 * width * model["head_dim"] * (model["num_heads"] + model["num_kv_heads"])
            matrices = model["num_layers"] * (attention + 3 * width * model["intermediate_size"])
            # Norms and biases make up the rest.
            assert model["num_params"] == pytest.approx(embedding + matrices, rel=1e-4), name


@pytest.mark.parametrize(
    ("name", "phase", "batch", "length"),
    [
        ("llama-3.1-8b-training-b4-s512", "training", 4, 512),
        ("Llama3_1_8B train batch 32", "training", 32, 1024),
        ("llama-3.1-8b-inference-128-2048", "inference", 128, 2048),
        ("training/llama-3.1-8b.yaml", "training", None, 4096),
        ("meta-llama/Llama-3.1-8B", None, None, None),
    ],
)
def test_a_workload_by_any_spelling(name, phase, batch, length):
    workload = draft("--workload", name)["workload"]
    assert workload["model"]["model_arch"]["num_params"] == 8_030_261_248
    assert (workload["model"]["phase"], workload["data"]["batch_size"], workload["data"]["seq_len"]) == (
        phase,
        batch,
        length,
    )


def test_a_wrong_workload_lists_the_right_ones():
    result = lockstep("card", "init", "--workload", "llama-9")
    assert (result.returncode, result.stdout) == (2, "")
    assert "qwen3-8b-training-b2-s1024" in result.stderr
