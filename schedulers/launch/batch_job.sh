# shellcheck shell=bash
# The body of each batch script: on the job's first node, it does what a local job's supervisor does. The lines above
# it set folder, directory, token, token_variable, limit_s, grace_s and the array command.
# shellcheck disable=SC2154
state=$folder/.job

# A job that was given up on, or one more of an array, must leave the folder alone.
[[ $(<"$state/token") == "$token" && ! -e $state/cancel ]] && mkdir "$state/claim" || exit 0

exec {log}>&2 2>/dev/null # this shell's remarks on its children are not the job's

# Slurm finds orphans only where it has cgroups. Fails if no process is left.
signal_all() {
  local environments processes
  mapfile -t environments < <(grep -lzxF "$token_variable=$token" /proc/[0-9]*/environ)
  processes=("${environments[@]//[!0-9]/}")
  # Its group too, while that id is still the script's, for those that have cleared their environment.
  [[ $1 != KILL || -n $is_over ]] || kill -s KILL -- "-$script"
  ((${#processes[@]} > 0)) && kill -s "$1" "${processes[@]}"
}

all_end_within() {
  local tenths
  for ((tenths = $1; tenths > 0; tenths--)); do
    signal_all 0 || return 0
    sleep 0.1
  done
  return 1
}

# finish CAUSE STATUS
finish() {
  trap '' ALRM TERM
  [[ $1 == limit ]] || kill -- "-$timer"
  local nanoseconds=$(($(date +%s%N) - started)) sizes
  sizes="$(stat -c %s "$folder/stdout.log") $(stat -c %s "$folder/stderr.log")"
  if [[ $1 != itself ]] || ! all_end_within 5; then
    signal_all TERM
    signal_all CONT
    all_end_within $((10 * grace_s))
    for _ in {1..100}; do
      signal_all KILL || break
      sleep 0.1
    done
  fi
  echo "$1 $2 $nanoseconds $sizes" >"$state/exit"
  exit "$2"
}

set -m # each child gets a process group of its own
is_over=
started=$(date +%s%N)
(cd "$directory" && exec env "$token_variable=$token" "${command[@]}") </dev/null 2>&"$log" {log}>&- &
script=$!
trap 'finish limit 124' ALRM
(sleep "$limit_s" && kill -s ALRM $$) &
timer=$!
set +m
trap 'finish cancel 143' TERM
# For a script that asks for --signal=B:USR1.
trap 'is_interrupted=1; kill -s USR1 "$script"' USR1
trap 'is_interrupted=1; kill -s USR2 "$script"' USR2

is_interrupted=1
while [[ -n $is_interrupted ]]; do
  is_interrupted=
  wait "$script"
  status=$?
done
is_over=1
finish itself "$status"
