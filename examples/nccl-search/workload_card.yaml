# Put your own job's model, data, hardware and layout here. `lockstep card init RUN` drafts them from its traces.
version: 1
description: NCCL's settings at launch
workload:
  model: {phase: training, model_family: your-model, precision: bf16}
  data: {batch_size: 32, seq_len: 1024}
  hardware:
    xpu_spec: {type: GPU, total_count: 2}
Model-executor:
  framework: {name: pytorch, run_script: run.sh}
  model_plan_parallelization: {dp_replicate: 2, tp: 1, pp: 1}
  communication_library: {name: NCCL}
