version: 1
description: The example job, a small MLP on CPUs
workload:
  model: {phase: training, model_family: example-mlp, precision: fp32}
  data: {batch_size: 128, seq_len: 1}
  hardware:
    xpu_spec: {type: CPU, total_count: 4}
Model-executor:
  framework: {name: pytorch, run_script: run.sh}
  model_plan_parallelization: {dp_replicate: 1, tp: 2, pp: 2}
  communication_library: {name: Gloo}
