#!/usr/bin/env bash
# A sweep on a Slurm allocation. With timecsl's environment active, give it what `timecsl sweep` takes:
#
#   sbatch --nodes=2 --gpus-per-node=4 cluster/slurm.sbatch decoders size=full --out runs/first
#
# Shortly before the time limit, the job stops the sweep and queues itself again. See docs/cluster.md.
#SBATCH --job-name=timecsl
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

MOST_RESTARTS=20
JOIN_WAIT_S=300
cpus=${SLURM_CPUS_PER_TASK:-1}

unused_port() {
  python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

stop_ray() {
  kill "${started[@]}" 2> /dev/null || true
  wait
}

start_ray() {
  # The token is new for each job, and is never in a file or on a command line.
  RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
  # Slurm's own TMPDIR is often too long for a socket's path.
  RAY_TMPDIR=$(mktemp -d /tmp/timecsl-XXXXXXXX)
  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_TMPDIR
  # Every port is chosen afresh, as another job may have a Ray on the same node.
  local options=(--block --num-cpus="$cpus" --disable-usage-stats
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

  ray start --head --port=0 --ray-client-server-port="$(unused_port)" \
    --dashboard-host=127.0.0.1 --dashboard-port="$(unused_port)" "${options[@]}" > /dev/null &
  started=($!)
  trap stop_ray EXIT
  until [ -s "$RAY_TMPDIR/ray/ray_current_cluster" ]; do
    kill -0 "${started[0]}" 2> /dev/null || { echo "error: Ray did not start. See $RAY_TMPDIR." >&2; exit 1; }
    sleep 0.5
  done
  RAY_ADDRESS=$(< "$RAY_TMPDIR/ray/ray_current_cluster")
  export RAY_ADDRESS

  local others=$((SLURM_JOB_NUM_NODES - 1))
  srun --nodes="$others" --ntasks="$others" --cpus-per-task="$cpus" --exclude="$SLURMD_NODENAME" --export=ALL \
    ray start --address="$RAY_ADDRESS" "${options[@]}" > /dev/null &
  started+=($!)
  timeout "$JOIN_WAIT_S" python -c '
import sys, time, ray
ray.init(logging_level="error")
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]):
    time.sleep(0.5)' "$SLURM_JOB_NUM_NODES" &
  local joining=$!
  started+=("$joining")
  while kill -0 "$joining" 2> /dev/null && kill -0 "${started[1]}" 2> /dev/null; do sleep 0.5; done
  if ! kill -0 "${started[1]}" 2> /dev/null || ! wait "$joining"; then
    echo "error: not every node joined. See $RAY_TMPDIR." >&2
    exit 1
  fi
  unset 'started[2]'
}

if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  start_ray
else
  unset RAY_ADDRESS  # the sweep starts a Ray of its own, on loopback
fi

timecsl sweep "$@" &
sweep=$!
out_of_time=false
trap 'out_of_time=true; kill "$sweep" 2> /dev/null || true' USR1
status=0
wait "$sweep" || status=$?
if $out_of_time; then
  status=0
  wait "$sweep" || status=$?  # the signal ended the first wait
  if [ "$status" -ne 0 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt "$MOST_RESTARTS" ]; then
    echo "The time limit is near. This job is queued again, and will resume." >&2
    scontrol requeue "$SLURM_JOB_ID"
  elif [ "$status" -ne 0 ]; then
    echo "error: out of time after $MOST_RESTARTS restarts. Submit the same command again to resume." >&2
  fi
fi
exit "$status"
