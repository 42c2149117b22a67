config_space:
  - {key: tp, type: int, choices: [1, 2, 4], description: Ranks that share each layer}
  - {key: dp, type: int, choices: [1, 2, 4], description: Replicas that share the batch}
  - {key: pp, type: int, choices: [1, 2, 4], description: Pipeline stages that share the layers}
  - {key: micro_batch, type: int, choices: [8, 16, 32, 64], description: Rows in a microbatch}
  - {key: bucket_kb, type: int, choices: [32, 128, 1024], description: The size of DDP's gradient buckets}

constraints:
  - tp * dp * pp == 4
  - dp * micro_batch <= 128  # the global batch

optimization_goal:
  direction: minimize
  metrics:
    - {name: avg_step_time, weight: 1}
