#!/usr/bin/env bash
# Generates the package batchloop/v1 from the protocol.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

files=(../../proto/batchloop/v1/*.proto)
options=module=batchloop
for file in "${files[@]}"; do options+=",M${file#../../proto/}=batchloop/v1"; done
for plugin in go go-grpc; do
  protoc -I../../proto "--plugin=protoc-gen-$plugin=$(go tool -n "protoc-gen-$plugin")" \
    "--${plugin}_out=$options:." "${files[@]}"
done
