#!/usr/bin/env bash
# slurm_cluster.sh DIR COMMAND...: runs COMMAND against a real Slurm of two nodes, both on this machine.
# Start it as root of new network and PID namespaces, so that ports are private and the daemons die with it.
set -euo pipefail
state=$1
shift

ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo wants an address besides 127.0.0.1
mkdir -p "$state"/{control,left,right}

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=lockstep
SlurmctldHost=localhost
SlurmUser=root
NodeName=left  NodeHostname=localhost NodeAddr=127.0.0.1 Port=17101 CPUs=2 RealMemory=2000
NodeName=right NodeHostname=localhost NodeAddr=127.0.0.1 Port=17102 CPUs=2 RealMemory=2000
PartitionName=main Nodes=ALL Default=YES
PartitionName=night Nodes=ALL

# A requeued job waits until its old credential has expired.
AuthInfo=socket=$state/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SlurmdParameters=config_overrides

StateSaveLocation=$state/control
SlurmctldPidFile=$state/control.pid
SlurmdPidFile=$state/%n.pid
SlurmdSpoolDir=$state/%n
TmpFS=$state/%n
END

mungekey --create --keyfile="$state/munge.key"
# --force: munge wants every directory above its socket to be open to all, and a test's are private.
munged --force --key-file="$state/munge.key" --socket="$state/munge.socket" --pid-file="$state/munge.pid" \
  --seed-file="$state/munge.seed" --log-file="$state/munge.log" 2>"$state/munged.log"
slurmctld -D &>"$state/control.log" &
for node in left right; do
  # Each node has a /dev/shm of its own, as real ones do.
  unshare --mount sh -c "mount -t tmpfs shm /dev/shm && exec slurmd -D -N $node" &>"$state/$node.log" &
done

for _ in {1..300}; do
  [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 2 ]] && break
  sleep 0.2
done

# The two nodes must not mistake each other's shared memory for their own.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
"$@"
