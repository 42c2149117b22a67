"""Hung jobs that several tests start from."""

from support.dumps import Job, start_line, timeout_lines


def stopped_job(rank=5):
    """Eight ranks, one of which never makes its last call in its tensor group."""
    job = Job.training(tp=2, dp=4)
    return job.stop(rank, before=job.last_step_call(rank, "tp"))


def as_gloo(dumps, failed):
    """Gloo declares no groups and keeps no states, and has retired the last call of the `failed` ranks."""
    for rank, dump in dumps.items():
        dump |= {"pg_config": {"": {"name": "", "desc": "", "ranks": "[0, 1]"}}, "pg_status": {}}
        for entry in dump["entries"]:
            entry |= {"state": "scheduled", "time_discovered_completed_ns": None, "profiling_name": "gloo:all_reduce"}
            entry["retired"] |= rank in failed
    return dumps


def hung_log(size=4, silent=2):
    ranks = range(size)
    return "".join([start_line(r, size) for r in ranks] + [timeout_lines(r) for r in ranks if r != silent])
