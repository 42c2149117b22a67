"""Workload cards, and the commands that take them."""

import json
import re

import yaml

from support.program import lockstep

# It has nothing to warn of. Tests cite its line numbers.
CARD = """\
version: 1
description: A made-up run
workload:
  model:
    phase: training
    moe: false
    model_family: Llama-3.1-8B
    precision: bf16
    iteration: 8
    model_arch:
      num_params: 8030261248
      num_layers: 32
      num_heads: 32
      head_dim: 128
  data:
    batch_size: 4
    seq_len: 512
  hardware:
    network_topo:
      bandwidth_gbps: [200, 2400]
    xpu_spec:
      type: GPU
      model: nvidia_h100
      total_count: 8
      count_per_node: 4
Model-executor:
  framework:
    name: "torchtitan"
  model_plan_parallelization:
    dp_replicate: 4
    tp: 2
    pp: 1
  communication_library:
    name: NCCL
metric_source:
  traces:
    - json
"""


def edited(*changes, text=CARD):
    """Takes old and new text in turns."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def remarks(path, status=0):
    """What `card check` says, as (line, column, message)."""
    result = lockstep("card", "check", path, status=status)
    form = rf"{re.escape(str(path))}:(\d+):(\d+): {'error' if status else 'warning'}: (.*)"
    found = [re.fullmatch(form, line) for line in result.stdout.splitlines()]
    return [(int(match[1]), int(match[2]), match[3]) for match in found]


def draft(*arguments):
    return yaml.safe_load(lockstep("card", "init", *arguments, status=0).stdout)


def checks(*arguments):
    """The result of `check`, by the checks' names."""
    result = lockstep("check", *arguments, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1), result.stderr
    assert report["ok"] == all(check["outcome"] != "failed" for check in report["checks"])
    return {check["name"]: check for check in report["checks"]}


def with_outcome(outcome, found):
    return {name for name, check in found.items() if check["outcome"] == outcome}
