"""Jobs from `lockstep simulate`."""

from support.program import lockstep, process


def simulate(folder, options):
    result = lockstep("simulate", *options.split(), "--out", folder, "--truth", folder.parent / "truth.jsonl")
    assert result.returncode == 0, result.stderr
    return folder


def diagnose(tmp_path, options, **settings):
    return process(simulate(tmp_path / "job", options), out=tmp_path / "out", **settings)
