#!/usr/bin/env bash
#
#   sbatch [--nodes N] ... slurm/watch.sbatch OUT [options of `lockstep collect`] -- srun python train.py
#
# Runs the command under the probes, with an agent on each node and a collector on this one, and returns its
# status. Alerts go to the job's log and to OUT/alerts.jsonl. All nodes must see OUT and Lockstep. Set LOCKSTEP
# to the program's path to use another than the one that came with this script.
#
#SBATCH --job-name=lockstep-watch
#SBATCH --output=lockstep-watch-%j.log
set -euo pipefail

readonly seconds_to_start=60

out=${1:-}
options=()
while shift && (($# > 0)) && [[ $1 != -- ]]; do options+=("$1"); done
if (($# < 2)) || [[ $out == -* ]]; then
  echo "usage: sbatch slurm/watch.sbatch OUT [options of lockstep collect] -- COMMAND..." >&2
  exit 2
fi
shift
# The usual port may be taken by another job's collector.
[[ " ${options[*]}" == *" --metrics"* ]] || options+=(--metrics 127.0.0.1:0)

if [[ -z ${LOCKSTEP:-} ]]; then
  # $0 is Slurm's copy of this script. The original lies in a checkout, an installation, or a build's folder.
  here=$(dirname "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's|^ *Command=\(.*watch\.sbatch\).*|\1|p')")
  for LOCKSTEP in "$here"/{../build,../../../bin,../../..}/lockstep ''; do [[ -f $LOCKSTEP ]] && break; done
  [[ -n $LOCKSTEP ]] || LOCKSTEP=$(command -v lockstep || true)
fi
if [[ -z $LOCKSTEP ]]; then
  echo "watch.sbatch: no lockstep program. Run scripts/build, or set LOCKSTEP to its path." >&2
  exit 1
fi

mkdir -p "$out"
private=$(mktemp -d "$out/.private-XXXXXX")
rings=/dev/shm/lockstep-job-$SLURM_JOB_ID
collector=
agents=

# The agents first, so that the collector gets their last reports.
# shellcheck disable=SC2317
clean_up() {
  set +e
  if [[ -n $agents ]]; then
    # Through Slurm, since srun would kill its tasks outright. SIGTERM would be logged as a cancellation.
    step=$(squeue --noheader --steps --jobs="$SLURM_JOB_ID" --format='%i %j' | sed -n 's/ lockstep-agent$//p')
    if [[ -n $step ]]; then scancel --signal=INT "$step"; else kill "$agents" 2>/dev/null; fi
    wait "$agents"
  fi
  [[ -n $collector ]] && kill "$collector" 2>/dev/null && wait "$collector"
  rm -rf "$private"
}
trap clean_up EXIT

# await_lines PID FILE COUNT: fails if the process ends, or is slow, before the file has so many lines.
await_lines() {
  local deadline=$((SECONDS + seconds_to_start))
  until [[ -e $2 ]] && (($(wc -l <"$2") >= $3)); do
    kill -0 "$1" 2>/dev/null && ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

host=${LOCKSTEP_COLLECTOR_HOST:-$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/^ *NodeAddr=\([^ ]*\).*/\1/p')}
if [[ $host =~ ^[0-9.]+$ ]]; then name=IP:$host; else name=DNS:$host; fi
openssl rand -hex 32 >"$private/token"
# Only this job's agents ever trust it, so it may as well outlast any time limit.
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$private/key.pem"
openssl req -x509 -key "$private/key.pem" -subj /CN=lockstep -addext "subjectAltName=$name" -days 3650 \
  -out "$private/cert.pem"

"$LOCKSTEP" collect --out "$out" --listen 0.0.0.0:0 --tls-cert "$private/cert.pem" --tls-key "$private/key.pem" \
  --token-file "$private/token" "${options[@]}" >"$private/collector.txt" &
collector=$!
if ! await_lines "$collector" "$private/collector.txt" 1; then
  echo "watch.sbatch: the collector did not start, and so neither has the command." >&2
  exit 1
fi
cat "$private/collector.txt"
port=$(sed -n '1s/.*://p' "$private/collector.txt")

# A cancelled job's ranks may outlive the agent, so a shell stays to remove their rings.
# shellcheck disable=SC2016
srun --job-name=lockstep-agent --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" \
  --ntasks-per-node=1 --mpi=none --cpu-bind=none --kill-on-bad-exit=0 --wait=0 --input=none \
  sh -c 'trap : INT TERM USR1 USR2; "$@" --rings "$0"; rm -rf "$0"' "$rings" \
  "$LOCKSTEP" agent --collector "$host:$port" --tls-ca "$private/cert.pem" --token-file "$private/token" \
  >"$private/agents.txt" &
agents=$!
# A rank records only if its node's agent was there first.
await_lines "$agents" "$private/agents.txt" "$SLURM_JOB_NUM_NODES" ||
  echo "watch.sbatch: not all agents have started, so some ranks will go unwatched." >&2

# In the background, since bash runs no trap while it waits for a command.
"$LOCKSTEP" probe --rings "$rings" -- "$@" &
job=$!
for signal in TERM USR1 USR2; do
  # shellcheck disable=SC2064
  trap "kill -$signal $job 2>/dev/null || true" "$signal"
done
while kill -0 "$job" 2>/dev/null; do wait "$job" || true; done
wait "$job"
