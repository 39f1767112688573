#!/usr/bin/env bash
# Runs one workload on a private server twice: with jobs that keep their first size, and with jobs
# that grow. usage: run.sh BATCHLOOP OUT_DIR
set -euo pipefail
batchloop=$1
out=$2
example=$(dirname "${BASH_SOURCE[0]}")

scratch=$(mktemp -d)
"$batchloop" serve --listen "unix:$scratch/socket" 2>"$scratch/log" &
server=$!
trap 'kill "$server" 2>/dev/null; wait; rm -rf "$scratch"' EXIT
until grep -q '"listening"' "$scratch/log"; do
  if ! kill -0 "$server" 2>/dev/null; then
    cat "$scratch/log" >&2
    exit 1
  fi
  sleep 0.05
done

for policy in fcfs fcfs-grow; do
  printf '\n%s, over gRPC\n' "$policy"
  "$batchloop" run --platform "$example/platform.xml" --workload "$example/jobs.json" \
    --policy "$policy" --server "unix:$scratch/socket" --out "$out/$policy"
done
