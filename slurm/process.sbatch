#!/usr/bin/env bash
#
#   sbatch [--nodes N] [--partition P] ... slurm/process.sbatch COLLECTION OUT [options of `lockstep process`]
#
# One process a node, with a thread on each core. COLLECTION and OUT must be on a file system that all nodes
# share. Set LOCKSTEP to the program's path if it is neither in this checkout's build/ nor on PATH.
#
#SBATCH --job-name=lockstep
#SBATCH --nodes=1-4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --output=lockstep-%j.log
set -euo pipefail

if (($# < 2)); then
  echo "usage: sbatch slurm/process.sbatch COLLECTION OUT [options of lockstep process]" >&2
  exit 2
fi

if [[ -z ${LOCKSTEP:-} ]]; then
  # $0 is Slurm's copy of this script, but Slurm remembers where the original lies.
  script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*\.sbatch\).*|\1|p')
  LOCKSTEP=$(dirname "$script")/../build/lockstep
  [[ -x $LOCKSTEP ]] || LOCKSTEP=$(command -v lockstep) || {
    echo "process.sbatch: no lockstep program. Run scripts/build, or set LOCKSTEP to its path." >&2
    exit 1
  }
fi

# By default either launcher may pin a process, with all its threads, to one core.
if [[ $(srun --mpi=list 2>&1) == *pmix* ]]; then
  launcher=(srun --mpi=pmix --cpu-bind=none ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
else
  launcher=(mpirun --bind-to none)
fi
exec "${launcher[@]}" "$LOCKSTEP" process "$1" --out "$2" "${@:3}"
