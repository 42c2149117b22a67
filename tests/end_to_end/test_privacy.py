"""Policy `internal` stores no people, and no environment beyond the communication library's."""

from support.leaks import everything_in
from support.program import copy_example, edit_traces, process, trace_path

CARD = """
contributor: Zelda Quux
contact: zquux@lab.example
description: run by zquux from /global/homes/z/zquux/exp
workload:
  model: {phase: training}
Model-executor:
  framework:
    env: {HF_HOME: planted-env}
  communication_library:
    env: {NCCL_ALGO: Ring, AWS_SECRET: planted-env, NCCL_TOPO_FILE: /home/zquux/topo.xml}
"""


def test_planted_people_and_environment_are_not_stored(tmp_path):
    def plant(trace):
        trace |= {
            "username": "yfrob",
            "traceName": "/home/xwib/t.json",
            "env": {"KEY": "planted-env"},
            "host_name": "gpu-77",
        }
        span = {"ph": "X", "pid": 1, "tid": "yfrob's thread", "ts": trace["traceEvents"][0]["ts"], "dur": 1}
        trace["traceEvents"] += [
            span | {"cat": "user_annotation", "name": "xwib yfrob vplugh@lab.example /lustre/grp/wthud/a.py"},
            span | {"cat": "cpu_op", "name": "kept_operator", "args": {"Call stack": "/home/uwaldo/x.py"}},
            span | {"cat": "python_function", "name": "/home/uwaldo/dataloader.py(1): __next__"},
        ]

    job = copy_example(tmp_path / "home/tfred/job")
    edit_traces(job, plant)
    (job / "workload_card.yaml").write_text(CARD)
    trace_path(job, 0).write_bytes(b"")

    stored = everything_in(process(job, out=tmp_path / "out", status=3).folder)
    for kept in [b"gpu-77", b"kept_operator", b"nccl_algo", b"dataloader.py"]:
        assert kept in stored
    people = ["zelda", "zquux", "yfrob", "xwib", "vplugh", "wthud", "uwaldo", "tfred"]
    for private in [*people, "lab.example", "planted-env", "/home/"]:
        assert private.encode() not in stored


def test_real_headers_and_stacks_are_not_stored(data, tmp_path):
    runs = [data / "kineto" / name for name in ["hta-ns-resolution", "kineto-2021-resnet50", "tracelens-inference"]]
    stored = everything_in(process(*runs, out=tmp_path).folder)
    for kept in [b"twshared39868", b"cudnn::"]:
        assert kept in stored
    for private in [b"sraikund", b"mast_hpc", b"yangu", b"ajassani", b"/home/"]:
        assert private not in stored
