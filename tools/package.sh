#!/usr/bin/env bash
# Packs a finished build. usage: package.sh BUILD_DIR OUT_DIR
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cpack --config "$1/CPackConfig.cmake" -B "$scratch" >"$scratch/log" || { cat "$scratch/log" && exit 1; }
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$scratch" \
  "$(dirname "${BASH_SOURCE[0]}")/../clients/python"
mkdir -p "$2"
rm -f "$2"/batchloop*.{deb,whl}
mv "$scratch"/*.{deb,whl} "$2"
ls "$2"/batchloop*
