#!/usr/bin/env bash
#
#   sbatch [--nodes N] [--partition P] ... slurm/process.sbatch COLLECTION OUT [options of `lockstep process`]
#
# One process a node, with a thread on each core. COLLECTION and OUT must be on a file system that all nodes
# share. Set LOCKSTEP to the program's path to use another than the one that came with this script. Modules
# come from the site's file; see site.conf.example.
#
# Shortly before the time limit the job stops, keeps what it has finished, and goes back into the queue.
#
#SBATCH --job-name=lockstep
#SBATCH --nodes=1-4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --output=lockstep-%j.log
#SBATCH --open-mode=append
set -euo pipefail

readonly most_requeues=20
# Slurm looks at the clock every 30 s, so the signal comes at least 150 s before the limit.
readonly seconds_to_stop=120
# A file is set aside at its second crash, so this gets past four such files.
readonly most_crashes=8

if (($# < 2)); then
  echo "usage: sbatch slurm/process.sbatch COLLECTION OUT [options of lockstep process]" >&2
  exit 2
fi
command=(process "$1" --out "$2" "${@:3}")

is_out_of_time=false
launched=
pass_on_signal() {
  is_out_of_time=true
  [[ -n $launched ]] || return 0
  kill -USR1 "$launched" 2>/dev/null || true
  # A job that reaches its limit cannot be requeued, and killing it loses only the files in hand.
  (sleep "$seconds_to_stop" && kill -KILL "$launched") &>/dev/null &
}
trap pass_on_signal USR1

# $0 is Slurm's copy of this script, but Slurm remembers where the original lies.
here=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*\.sbatch\).*|\1|p')")
site=${LOCKSTEP_SITE:-$here/site.conf}
if [[ -e $site || -n ${LOCKSTEP_SITE:-} ]]; then
  set +u # module systems read variables that are not set
  bash -n "$site"
  # shellcheck source=slurm/site.conf.example
  source "$site" || true # its last line may be a test
  if ((${#MODULES[@]} > 0)); then
    # Under cron nothing has defined the command.
    # shellcheck disable=SC1091
    type module &>/dev/null || source /etc/profile || true
    module load "${MODULES[@]}"
  fi
  set -u
fi

if [[ -z ${LOCKSTEP:-} ]]; then
  # In a checkout, an installation, and a build's folder.
  for LOCKSTEP in "$here"/{../build,../../../bin,../../..}/lockstep ''; do [[ -f $LOCKSTEP ]] && break; done
  [[ -n $LOCKSTEP ]] || LOCKSTEP=$(command -v lockstep) || {
    echo "process.sbatch: no lockstep program. Run scripts/build, or set LOCKSTEP to its path." >&2
    exit 1
  }
fi

# By default either launcher may pin a process, with all its threads, to one core.
if [[ $(srun --mpi=list 2>&1) == *pmix* ]]; then
  launcher=(srun --mpi=pmix --cpu-bind=none ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})
else
  # Under another MPI's mpirun each process would think itself alone, so take the one beside the program's library.
  library=$(ldd "$LOCKSTEP" 2>/dev/null | sed -n 's|.*libmpi[a-z]*\.so.* => \(/.*\) (.*|\1|p' | head -1) || true
  mpirun=${library%/*}/../bin/mpirun
  [[ $library && -x $mpirun ]] || mpirun=mpirun
  launcher=("$mpirun" --bind-to none)
fi

# Sets `status`. The launcher runs in the background, since bash runs no trap while it waits for a command.
launch() {
  "${launcher[@]}" "$LOCKSTEP" "${command[@]}" &
  launched=$!
  while kill -0 "$launched" 2>/dev/null; do wait "$launched" || true; done
  wait "$launched" && status=0 || status=$?
  launched=
}

status=1
# A reader that crashes leaves a mark for its file. The launcher's status cannot tell, as it also reports the
# processes that it then killed.
count_crashes() { cat "$1"/cache/shards/*.crashes 2>/dev/null | wc -c || true; }
for ((crashes = 0; crashes <= most_crashes; ++crashes)); do
  marks=$(count_crashes "$2")
  $is_out_of_time || launch
  [[ $(count_crashes "$2") != "$marks" ]] || break
  echo "process.sbatch: a reader crashed. Starting again." >&2
done

((status != 0 && status != 3)) || exit "$status"
# The signal may also have gone straight to the processes.
if $is_out_of_time || ((status == 128 + $(kill -l USR1))); then
  if ((${SLURM_RESTART_COUNT:-0} < most_requeues)); then
    echo "process.sbatch: out of time. Going back into the queue." >&2
    scontrol requeue "$SLURM_JOB_ID"
  else
    echo "process.sbatch: still not done after $most_requeues requeues. Give it more --time or --nodes." >&2
  fi
fi
exit "$status"
