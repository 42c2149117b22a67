# What NCCL reads only as a process starts. `default` leaves the variable unset.
#
# Each acts within the job's own processes. Left out are those that choose a fabric's service levels, traffic classes
# or time-outs, and those that would allow direct transfers over longer paths than NCCL trusts.
config_space:
  - {key: nccl_nthreads, type: str, choices: [default, "64", "128", "256", "512"], description: Threads in a block}
  - key: nccl_ll128_nthreads
    type: str
    choices: [default, "160", "320", "480"]
    description: Threads in a block under the LL128 protocol
  - key: nccl_p2p_level
    type: str
    choices: [default, LOC, NVL, PIX]
    description: The longest path over which GPUs copy directly; LOC is none
  - {key: nccl_shm_disable, type: str, choices: [default, "1"], description: Use the network in place of host memory}
  - key: nccl_net_gdr_level
    type: str
    choices: [default, LOC, PIX]
    description: The longest path over which an adapter reaches a GPU's memory; LOC is none
  - key: nccl_ib_qps_per_connection
    type: str
    choices: [default, "2", "4", "8"]
    description: Queue pairs between two ranks, which may take different routes
  - key: nccl_ib_split_data_on_qps
    type: str
    choices: [default, "1"]
    description: Split each message over the queue pairs, which otherwise take turns
  - key: nccl_ib_adaptive_routing
    type: str
    choices: [default, "0", "1"]
    description: Send large messages so that their packets may come in any order

constraints:
  - nccl_ib_qps_per_connection != 'default' or nccl_ib_split_data_on_qps == 'default'

first:
  nccl_nthreads: default
  nccl_ll128_nthreads: default
  nccl_p2p_level: default
  nccl_shm_disable: default
  nccl_net_gdr_level: default
  nccl_ib_qps_per_connection: default
  nccl_ib_split_data_on_qps: default
  nccl_ib_adaptive_routing: default

optimization_goal:
  direction: minimize
  metrics:
    - {name: avg_step_time, weight: 1}

policy: coordinate
repeats: 2
budget: {trials: 30}
time_limit: 10m  # ends a trial that hangs, with all its processes
