"""The metrics of one run."""

from support.program import process


def metrics_of(job, tmp_path):
    return process(job, out=tmp_path / "out").only_run["metrics"]


def values(metrics, *names):
    return [metrics[name]["value"] for name in names]
