#!/usr/bin/env bash
# Runs scripts/slurm-shard.sh on a Slurm of one node, with tasks that are pre-empted, cancelled and killed.
# It needs root, `unshare`, `ip`, and Debian's slurmctld, slurmd, slurm-client and munge, and takes
# `toolemu-local` and `python3` from the PATH. The daemons get a network namespace that has only loopback,
# and a process namespace that ends with this script. No Slurm that the machine already runs is touched.
set -euo pipefail

if [ -z "${INSIDE_CLUSTER:-}" ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    INSIDE_CLUSTER=$work PATH="$PATH:/usr/sbin:/sbin" \
        unshare --net --uts --pid --mount-proc --kill-child bash "$(realpath "$0")"
    exit
fi

root=$(realpath "$(dirname "$0")/..")
cd "$INSIDE_CLUSTER"
chmod 755 .
mkdir state spool node-disk
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, glibc finds no address for Slurm.
hostname localhost
unset "${!SLURM_@}" "${!SBATCH_@}"
export SLURM_CONF=$PWD/slurm.conf TMPDIR=$PWD/node-disk
cat >slurm.conf <<CONF
ClusterName=check
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$PWD/munge.socket,cred_expire=5
SlurmUser=root
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=usual Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
CONF
mungekey --create --keyfile munge.key
munged --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" --pid-file "$PWD/munged.pid" \
    --log-file "$PWD/munged.log" --seed-file "$PWD/munged.seed"
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &

sinfo --version
if ! PYTHONPATH=$root python3 -m scripts.interrupt_shards; then
    tail -n 20 ./*.log ./*.out >&2
    exit 1
fi
