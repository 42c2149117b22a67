#!/bin/bash
# usage: unshare --net --mount cluster_network.sh RANKS COMMAND...
# Runs COMMAND on a bridge at 10.9.0.254. Rank R's namespace is rankR, its eth0 is 10.9.0.(R + 1), and the
# bridge's port for it is portR.
set -euo pipefail

ranks=$1
shift
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge
ip address add 10.9.0.254/24 dev switch
ip link set switch up
for ((rank = 0; rank < ranks; ++rank)); do
  ip netns add "rank$rank"
  ip link add "port$rank" up master switch type veth peer name eth0 netns "rank$rank"
  ip -n "rank$rank" address add "10.9.0.$((rank + 1))/24" dev eth0
  ip -n "rank$rank" link set eth0 up
  ip -n "rank$rank" link set lo up
done
exec "$@"
