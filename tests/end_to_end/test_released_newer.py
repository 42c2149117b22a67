"""What a newer release has stored is refused by name, and left as it is."""

import pytest

from support.files import snapshot
from support.program import EXAMPLES, Output, lockstep
from support.released import MARKERS, SAMPLES, unpack

RUN = "--run slow-rank-3"
READERS_OF_A_FOLDER = [
    "process {traces} --out internal",
    "process {traces} --out internal --force",
    "process {traces} --out internal --dry-run",
    "reprocess internal --force",
    "prune internal",
    "forget internal slow-rank-3",
    "query internal SELECT(1)",
    "verify internal",
    "diff {traces} internal",
    f"metric --trace internal {RUN} --metric avg_step_time",
    f"whatif internal {RUN}",
    f"check internal {RUN}",
    f"card init internal {RUN}",
    f"export perfetto internal {RUN} --out new",
    f"export chakra internal {RUN} --out new",
    "anonymize internal --key-file key --out new",
    "publish internal --key-file key --out new",
    "train internal --labels labels --out new",
    "search job/tuning.yaml --card job/workload_card.yaml --out internal",
]
SERVE = "serve internal --listen 127.0.0.1:0"
WRITERS_OF_A_PUBLIC_FOLDER = [
    "process {traces} --anonymize public --key-file key --out public",
    "publish internal --key-file key --out public",
]
REVEAL = "reveal public --key-file key"
READERS = {
    "results.h5": [*READERS_OF_A_FOLDER, SERVE],
    "catalog.h5": [*READERS_OF_A_FOLDER, SERVE],
    "plan": READERS_OF_A_FOLDER,
    "shard": READERS_OF_A_FOLDER,
    "public-policy": WRITERS_OF_A_PUBLIC_FOLDER,
    "sealed": [*WRITERS_OF_A_PUBLIC_FOLDER, REVEAL],
    "key": [*WRITERS_OF_A_PUBLIC_FOLDER, REVEAL, "anonymize {traces} --key-file key --out new"],
    "manifest.json": ["verify shared"],
    "cause-model": ["process {traces} --model model.json --out internal", "reprocess internal --model model.json"],
    "search.json": ["search job/tuning.yaml --card job/workload_card.yaml --out search", "verify search"],
    "tuning.json": ["tune --out tuned -- touch new", "tune --table tuned/tuning.json --out new -- true"],
}
# These are input, and one file of it never stops a job.
INPUTS = {"shared-plan": "shared", "shared-trace": "shared", "shared-dump": "shared", "call-log": "watched"}
NEVER_READ = {"report.json"}


def state_of(folder):
    return snapshot(folder), set(folder.rglob("*"))


def raise_version(sample, name):
    """Returns the start of the file's name, and the refusal."""
    file = MARKERS[name].file(sample)
    known = MARKERS[name].read(file)
    MARKERS[name].write(file, known + 1)
    refusal = f"a newer Lockstep wrote it (format {name} {known + 1}; this one reads up to {known})"
    return file.name.partition("-s")[0], refusal + ". Use a newer Lockstep."


@pytest.fixture
def sample(tmp_path):
    return unpack(SAMPLES[-1], tmp_path / "sample")


def test_no_format_is_left_out():
    assert {*READERS, *INPUTS, *NEVER_READ} == MARKERS.keys()


@pytest.mark.parametrize("name", READERS)
def test_every_reader_refuses_and_changes_nothing(sample, name):
    (sample / "labels").write_text('{"run": "slow-rank-3", "fault": "compute", "culprits": [3]}\n')
    file, refusal = raise_version(sample, name)
    before = state_of(sample)
    for command in READERS[name]:
        result = lockstep(*(word.format(traces=EXAMPLES / "healthy") for word in command.split()), cwd=sample)
        assert result.returncode == 1, (command, result.stderr)
        assert refusal in result.stderr, command
        assert file in result.stderr, command
        assert state_of(sample) == before, command


@pytest.mark.parametrize("name", INPUTS)
def test_newer_input_is_a_problem_of_its_run(sample, tmp_path, name):
    file, refusal = raise_version(sample, name)
    before = state_of(sample)
    job = ["process", sample / INPUTS[name], EXAMPLES / "healthy", "--out", tmp_path / "out"]
    lockstep(*job, status=3)
    runs = Output(tmp_path / "out").runs
    assert runs.pop("healthy")["status"] == "ok"
    (entry,) = runs.values()
    assert [one["message"] for one in entry["problems"] if one["file"].endswith(file)] == [refusal]
    lockstep(*job, "--strict", status=1)
    assert state_of(sample) == before


def test_a_run_whose_kept_model_is_newer_stays_as_it_was(sample):
    output = Output(sample / "internal")
    lockstep("reprocess", output.folder, "--model", sample / "model.json", status=0)
    (kept,) = (output.folder / "cache/models").iterdir()
    MARKERS["cause-model"].write(kept, 99)
    before = output.results_bytes
    result = lockstep("reprocess", output.folder, "--force", status=3)
    assert f"{kept}: a newer Lockstep wrote it" in result.stderr
    assert output.results_bytes == before
