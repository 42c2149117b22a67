"""Memory does not grow with the size of a file."""

import gzip

import pytest

from support.program import Output, need_tool, process
from support.synthetic import write_job

pytestmark = pytest.mark.bounds_memory


def peak_kibibytes(path, out):
    report = out.with_suffix(".peak")
    process(path, out=out, prefix=[need_tool("time"), "--format", "%M", "--output", report])
    return int(report.read_text())


def test_memory_does_not_follow_the_size_of_a_file(tmp_path):
    def peak_for(events):
        event = '{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":%d,"dur":1,"args":{"Ev Idx":1}},\n'
        with (tmp_path / "trace.json").open("w") as trace:
            trace.write('{"traceEvents":[')
            trace.writelines(event % at for at in range(events))
            trace.write('{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":1,"dur":1}]}')
        output = Output(tmp_path / f"out-{events}")
        peak = peak_kibibytes(tmp_path / "trace.json", output.folder)
        assert output.table("inputs")[0]["events"] == events + 1
        return peak

    # The larger file has 190 MB more text, and 58 MB more of events.
    assert peak_for(2_000_000) - peak_for(200_000) < 10_000


def test_memory_follows_the_events_kept_and_not_the_size_of_the_files(tmp_path):
    job = write_job(tmp_path / "job", tp=2, dp=1)
    lean = peak_kibibytes(job, tmp_path / "lean")
    frame = '{"ph":"X","cat":"python_function","name":"model.py(%d): forward","pid":1,"tid":1,"ts":5e9,"dur":1},'
    frames = gzip.compress("".join(frame % line for line in range(1_000_000)).encode(), 1)  # 100 MB of text
    for path in job.iterdir():
        head, opening, tail = gzip.decompress(path.read_bytes()).partition(b'"traceEvents": [')
        path.write_bytes(gzip.compress(head + opening) + frames + gzip.compress(tail))
    assert peak_kibibytes(job, tmp_path / "padded") < lean + 16 * 1024
