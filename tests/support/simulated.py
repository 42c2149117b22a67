"""Jobs from `lockstep simulate`."""

from support.program import lockstep, process


def simulate(folder, options, *more):
    """`options` is split at its spaces."""
    lockstep("simulate", *options.split(), *more, "--out", folder, status=0)
    return folder


def diagnose(tmp_path, options, **settings):
    return process(simulate(tmp_path / "job", options), out=tmp_path / "out", **settings)
