"""`lockstep train` and `--model`, on simulated jobs."""

import gzip
import json
import re

import pytest

from support.files import json_lines
from support.program import culprits, lockstep, process
from support.simulated import simulate

CAUSES = ["compute", "data", "host", "pause"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A site's runs, with their truth.jsonl."""
    root = tmp_path_factory.mktemp("site") / "runs"
    for seed in range(25):
        cause = [*CAUSES, None][seed % 5]
        fault = f"--fault {cause}:{seed % 8}:{15 + seed}%" if cause else ""
        options = f"--tp 2 --dp 4 --layers 1 --microbatches 2 --seed {seed} {fault}"
        simulate(root / f"job-{seed}", options, "--truth", root / "truth.jsonl")
    return root


def train(runs, labels, model):
    return lockstep("train", runs, "--labels", labels, "--out", model)


@pytest.fixture(scope="module")
def model(site):
    result = train(site, site / "truth.jsonl", site.parent / "model.json")
    assert result.returncode == 0, result.stderr
    assert re.search(r"rules +20/20 +0/5\n +trees, on held-out runs +\d+/20 +\d/5\n", result.stdout)
    return site.parent / "model.json"


@pytest.mark.parametrize("cause", CAUSES)
def test_the_model_judges_a_layout_that_it_has_not_seen(model, tmp_path, cause):
    job = simulate(tmp_path / "job", f"--tp 4 --dp 3 --seed 99 --fault {cause}:6:30%")
    entry = process(job, "--model", model, out=tmp_path / "out", processes=2).only_run
    assert culprits(entry) == [("slow_rank", cause, [6])]
    assert entry["findings"][0]["lost_seconds"] > 0
    assert len(entry["cause_model"]) == 32


def test_the_labels_decide_and_not_the_rules(site, tmp_path):
    """To this site, a late loader is normal."""
    truths = json_lines(site / "truth.jsonl")
    labels = [
        {"run": one["run"], "fault": one["fault"].replace("slow_data", "none"), "culprits": one["culprits"]}
        for one in truths
    ]
    (tmp_path / "labels").write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, labels)))
    result = train(site, tmp_path / "labels", tmp_path / "model")
    assert result.returncode == 0
    assert "will not find them: data, overload" in result.stderr
    job = simulate(tmp_path / "job", "--tp 2 --dp 4 --seed 99 --fault data:6:30%")
    assert process(job, "--model", tmp_path / "model", out=tmp_path / "out").only_run["verdict"] == "healthy"
    assert process(job, out=tmp_path / "out").only_run["verdict"] == "degraded"


def test_an_output_folder_gives_the_same_model_as_its_traces(site, model, tmp_path):
    output = process(site, out=tmp_path / "out")
    assert all(-1 < row["work"] < 10 for row in output.table("features"))
    assert train(output.folder, site / "truth.jsonl", tmp_path / "model").returncode == 0
    assert (tmp_path / "model").read_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("job-1,compute,5", "line 2: it is no JSON object"),
        ('{"run": "job-1", "fault": "gremlins"}', "line 2: 'gremlins' is no fault"),
        ('{"run": "job-1", "fault": "compute"}', 'line 2: it has no array "culprits"'),
        ('{"run": "job-1", "fault": "compute", "culprits": [-1]}', 'line 2: "culprits" has to list the ranks'),
        ('{"run": "job-4", "fault": "none"}', "line 2: run 'job-4' is labelled twice"),
        ('{"run": "job-1", "fault": "compute", "culprits": [80]}', "rank 80, has no trace"),
        ('{"run": "gone", "fault": "compute", "culprits": [1]}', "Left out 'gone'"),
    ],
)
def test_bad_labels_are_refused(site, tmp_path, line, complaint):
    (tmp_path / "labels").write_text(f'{{"run": "job-4", "fault": "none"}}\n{line}\n')
    result = train(site, tmp_path / "labels", tmp_path / "model")
    assert result.returncode == 1
    assert complaint in result.stderr
    assert str(tmp_path / "labels") in result.stderr
    assert not (tmp_path / "model").exists()


def test_training_overwrites_only_a_model(site):
    before = (site / "truth.jsonl").read_bytes()
    assert train(site, site / "truth.jsonl", site / "truth.jsonl").returncode == 2
    assert (site / "truth.jsonl").read_bytes() == before


def test_a_model_may_be_reformatted_and_zipped(site, model, tmp_path):
    text = json.dumps(json.loads(model.read_text()), indent=2)
    (tmp_path / "model.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    entry = process(site / "job-0", "--model", tmp_path / "model.gz", out=tmp_path / "out").only_run
    assert culprits(entry) == [("slow_rank", "compute", [0])]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace('"lockstep_schema":"1;', '"lockstep_schema":"0;'),
        lambda text: text.replace('"left_children":[1,', '"left_children":[70000,', 1),
    ],
)
def test_a_damaged_model_ends_every_process_and_writes_nothing(site, model, tmp_path, damage):
    (tmp_path / "model").write_text(damage(model.read_text()))
    result = lockstep("process", site / "job-0", "--model", tmp_path / "model", "--out", tmp_path / "out", processes=2)
    assert result.returncode == 1
    assert f"{tmp_path / 'model'}: " in result.stderr
    assert "lockstep train" in result.stderr
    assert not (tmp_path / "out").exists()
