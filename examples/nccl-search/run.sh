#!/usr/bin/env bash
# One trial of the command in JOB, which has to leave its traces in TRACE_DIR and should save no checkpoint.
# `lockstep search` sets TRACE_DIR, and a variable for each key of tuning.yaml.
set -euo pipefail

for name in "${!NCCL_@}"; do
  if [[ ${!name} == default ]]; then unset "$name"; fi
done

exec bash -c "${JOB:?set JOB to the command that runs a few profiled steps of your job}"
