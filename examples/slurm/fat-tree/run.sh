#!/usr/bin/env bash
# Runs jobs that exchange much data under Slurm twice: blind to the network, and with topology/tree.
# usage: run.sh BATCHLOOP OUT_DIR
set -euo pipefail
example=$(dirname "${BASH_SOURCE[0]}")

for conf in flat tree; do
  printf '\n%s.conf\n' "$conf"
  "$1" run --platform "$example/platform.xml" --workload "$example/jobs.json" \
    --scheduler "slurm:$example/$conf.conf" --out "$2/$conf"
done
