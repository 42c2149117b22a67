version: 1
description: The example job, a small MLP on CPUs
workload:
  model: {phase: training, model_family: example-mlp, precision: fp32}
  data: {batch_size: 32}
  hardware:
    xpu_spec: {type: CPU, total_count: 4}
Model-executor:
  framework: {name: pytorch}
  model_plan_parallelization: {dp_replicate: 2, tp: 2}
  communication_library: {name: Gloo}
