#!/usr/bin/env bash
# One trial of the example job. `lockstep search` sets TRACE_DIR, and a variable for each key of tuning.yaml.
#SBATCH --nodes=1
#SBATCH --ntasks=1
set -euo pipefail

# The model and the global batch are fixed, so every trial does the same work in a step. With port 0, several trials
# can share a host.
GLOO_SOCKET_IFNAME=lo exec "${PYTHON:-python3}" -m torch.distributed.run --nproc-per-node $((TP * DP * PP)) \
  --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 \
  "$(dirname "$0")/../train.py" --out "$TRACE_DIR" --steps 6 --layers 8 --global-batch 128 \
  --forward-ms 2 --backward-ms 4 --tp "$TP" --pp "$PP" --microbatch-size "$MICRO_BATCH" --bucket-kb "$BUCKET_KB"
