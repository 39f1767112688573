#!/usr/bin/env bash
# Makes a token, a self-signed certificate and a password for Grafana, unless they are there.
# usage: make-secrets.sh [DIR [HOST_NAME...]]
set -euo pipefail
folder=${1:-$(dirname "${BASH_SOURCE[0]}")/secrets}
shift || true
names=DNS:batchloop,DNS:localhost,IP:127.0.0.1
for name in "$@"; do
  if [[ ! $name =~ ^[A-Za-z0-9.-]+$ ]]; then
    echo "expected a host name, found '$name'" >&2
    exit 2
  fi
  names+=,DNS:$name
done

# The folder keeps other users out. The files must be readable by a container's user.
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
for secret in token grafana-password; do
  if [[ ! -e $secret ]]; then openssl rand -hex 32 >"$secret"; fi
done
if [[ ! -e cert.pem ]]; then
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 825 \
    -subj /CN=batchloop -addext "subjectAltName=$names" -keyout key.pem -out cert.pem
fi
chmod 644 token grafana-password cert.pem key.pem
