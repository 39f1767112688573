#!/usr/bin/env bash
# Builds the three images with buildah, on a base from debootstrap, and uses each. It needs root, but
# neither a container engine nor a registry. usage: check.sh SCRATCH_DIR
set -euo pipefail
mkdir -p "$1"
scratch=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=tools/roots.sh
source tools/roots.sh
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
buildah=(buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs)
base=localhost/batchloop-base
examples=/usr/share/doc/batchloop/examples

import_base() {
  local root=$scratch/root container
  rm -rf "$root"
  make_root trixie "$root"
  rm -r "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
  container=$("${buildah[@]}" from scratch)
  "${buildah[@]}" add --quiet "$container" "$root" /
  "${buildah[@]}" config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  "${buildah[@]}" commit --quiet --rm "$container" "$base"
  rm -rf "$root"
}

inside() {
  "${buildah[@]}" run --volume "$scratch/secrets:/run/secrets/batchloop:ro" \
    --volume "$PWD/deploy/scheduler.py:/scheduler.py:ro" "$1" -- "${@:2}"
}

# Prints the words of a list in the server's image, each on a line.
setting() {
  "${buildah[@]}" inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" \
    localhost/batchloop-server | sed '/^$/d'
}

check_server() {
  local command health server tries=0
  # A chroot shares this machine's network, so the server stays on loopback.
  mapfile -t command < <({ setting Entrypoint && setting Cmd; } | sed 's/0\.0\.0\.0/127.0.0.1/')
  mapfile -t health < <(setting Healthcheck.Test | tail -n +2)
  [[ $(inside server id -u) == 10001 ]]
  coproc { inside server "${command[@]}" --attached; }
  server=$COPROC_PID
  read -r -t 60 -u "${COPROC[0]}" _
  until inside server "${health[@]}"; do ((++tries < 10)); done
  inside server batchloop run --server 127.0.0.1:50051 --tls-ca /run/secrets/batchloop/cert.pem \
    --token-file /run/secrets/batchloop/token --platform "$examples/malleable/platform.xml" \
    --workload "$examples/malleable/jobs.json" --policy fcfs-grow --out /tmp/out
  inside server batchloop check /tmp/out
  inside lab python /scheduler.py 127.0.0.1:50051 /run/secrets/batchloop --runs 1 --speed 1e9
  local input=${COPROC[1]}
  exec {input}>&-
  wait "$server"
  if inside server "${health[@]}" 2>/dev/null; then
    echo "the health check passes without a server" >&2
    return 1
  fi
}

if ! "${buildah[@]}" inspect --type image "$base" >/dev/null 2>&1; then import_base; fi
"${buildah[@]}" rm --all >/dev/null
deploy/make-secrets.sh "$scratch/secrets"
chmod 755 "$scratch/secrets"
for target in server bridges lab; do
  "${buildah[@]}" build --layers --pull-never --build-arg "BASE=$base" --file docker/Dockerfile \
    --target "$target" --tag "localhost/batchloop-$target" .
  "${buildah[@]}" from --quiet --name "$target" "localhost/batchloop-$target"
done

check_server
for scheduler in "slurm:$examples/slurm/slurm.conf" "oar:$examples/oar/oar.conf"; do
  inside bridges batchloop run --generate lublin --jobs 10 --nodes 16 --scheduler "$scheduler" --out /tmp/out
  inside bridges batchloop check /tmp/out
done
inside lab batchloop-lab sweep "$examples/study/malleability.toml" --out /tmp/study
"${buildah[@]}" rm --all >/dev/null
"${buildah[@]}" images --format '{{.Name}} {{.Size}}' | grep batchloop
echo "All three images work."
