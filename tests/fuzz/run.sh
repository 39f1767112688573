#!/usr/bin/env bash
# usage: run.sh BUILD_FOLDER [SECONDS [TARGET...]]
# The corpus, the log and any input that fails stay in BUILD_FOLDER/fuzz/TARGET.
set -euo pipefail
seeds=$(dirname "${BASH_SOURCE[0]}")/seeds
build=$1
seconds=${2:-600}
targets=("${@:3}")
if ((${#targets[@]} == 0)); then mapfile -t targets < <(ls "$seeds"); fi

status=0
for target in "${targets[@]}"; do
  folder=$build/fuzz/$target
  mkdir -p "$folder/corpus"
  if FUZZ_TARGET=$target "$build/bin/batchloop_fuzz" -max_total_time="$seconds" -timeout=120 \
    -artifact_prefix="$folder/" "$folder/corpus" "$seeds/$target" 2>"$folder/log"; then
    echo "$target: $(tail -n 1 "$folder/log")"
  else
    echo "$target: FAILED; see $folder/log"
    status=1
  fi
done
exit "$status"
