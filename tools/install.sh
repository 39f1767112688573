# shellcheck shell=bash
# What ./dev installs. Each function does nothing if all is there.

clang_tidy=clang-tidy-22
build_packages=(
  build-essential cmake ninja-build pkg-config
  libabsl-dev libboost-dev libcivetweb-dev libcli11-dev libcurl4-openssl-dev libfmt-dev
  libgrpc++-dev libmuparser-dev libprotobuf-dev libpugixml-dev libsimgrid-dev libssl-dev
  nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc rapidjson-dev
  libzmq3-dev python3-dev zlib1g-dev
  ca-certificates curl libgmock-dev libgtest-dev librapidcheck-dev python3 tzdata
)

apt_get() {
  local sudo=()
  if ((EUID != 0)); then sudo=(sudo); fi
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: this is not Debian; install your system's equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi
  echo "dev: installing ${missing[*]}"
  apt_get update
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

install_fuzzer() { install_packages clang-14 libclang-rt-14-dev; }

install_build_packages() { install_packages "${build_packages[@]}"; }

install_python() {
  local stamp
  stamp=$(cat tools/requirements.txt clients/python/{pyproject.toml,hatch_build.py} \
    proto/batchloop/v1/*.proto simcore/model/options.h | cksum)
  if [[ -f .venv/stamp && $(<.venv/stamp) == "$stamp" ]]; then return; fi
  install_packages python3-venv
  python3 -m venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r tools/requirements.txt \
    -e clients/python
  # It asks for a pyzmq that does not build for Python 3.11.
  .venv/bin/pip install --quiet --disable-pip-version-check --no-deps pybatsim==3.2.1
  # Then the package finds the command without any setting.
  ln -sf ../../build/bin/batchloop .venv/bin/batchloop
  echo "$stamp" >.venv/stamp
}

# usage: install_from_conda FOLDER PACKAGE...
install_from_conda() {
  install_packages ca-certificates
  # With --quiet it would not say why it failed.
  local log
  log=$(micromamba create -y -c conda-forge -p "$@" 2>&1) || { echo "$log" >&2 && return 1; }
}

# For programs that Debian 12 lacks, or has only in an old version.
install_from_conda_or_go() {
  local name=$1 module=$2
  if command -v "$name" >/dev/null; then return; fi
  mkdir -p .tools/bin
  if command -v micromamba >/dev/null; then
    install_from_conda "$PWD/.tools/$name" "$name"
    ln -sf "../$name/bin/$name" .tools/bin/
  elif command -v go >/dev/null; then
    GOBIN=$PWD/.tools/$name go install "$module"
    ln -sf "$PWD/.tools/$name"/* ".tools/bin/$name"
  else
    echo "dev: expected $name on PATH, or micromamba or Go to install it with" >&2
    return 1
  fi
}

install_grpc_tools() {
  install_from_conda_or_go buf github.com/bufbuild/buf/cmd/buf@v1.50.0
  install_from_conda_or_go grpcurl github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.2
}

install_deployment_tools() {
  install_from_conda_or_go kustomize sigs.k8s.io/kustomize/kustomize/v5@v5.5.0
  install_from_conda_or_go docker-compose github.com/docker/compose/v2/cmd@v2.40.0
}

# Debian 12's is too old for gRPC.
install_go() {
  if command -v go >/dev/null; then return; fi
  mkdir -p .tools/bin
  install_from_conda "$PWD/.tools/go" go-nocgo
  ln -sf ../go/bin/go ../go/bin/gofmt .tools/bin/
}

# For the script of the report's timeline.
install_javascript_tools() {
  if [[ -e .tools/javascript/bin/biome ]]; then return; fi
  install_from_conda "$PWD/.tools/javascript" biome=2.4 typescript=5.9
}

# For packages that would start servers, or add users and keys. batchloop looks in this folder.
unpack_packages() {
  local package folder=.tools/debian missing=()
  for package in "$@"; do
    if [[ ! -e $folder/$package.unpacked ]]; then missing+=("$package"); fi
  done
  if ((${#missing[@]} == 0)) || ! command -v dpkg-query >/dev/null; then return; fi
  echo "dev: unpacking ${missing[*]}"
  mkdir -p "$folder"
  apt_get update
  for package in "${missing[@]}"; do
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root download "$package" &&
      dpkg -x "$package"_*.deb . && rm "$package"_*.deb && touch "$package.unpacked")
  done
}

install_prometheus() {
  if command -v prometheus >/dev/null && command -v promtool >/dev/null; then return; fi
  unpack_packages prometheus
  # Debian 12 has both in one package.
  if [[ ! -e .tools/debian/usr/bin/promtool ]]; then unpack_packages promtool; fi
  mkdir -p .tools/bin
  ln -sf ../debian/usr/bin/prometheus ../debian/usr/bin/promtool .tools/bin/
}

# The names among a package's dependencies that begin so.
dependencies_of() { apt-cache depends "$1" | sed -n "s/^ *Depends: \($2.*\)/\1/p"; }

install_slurm() {
  install_packages gcc libc6-dev libslurm-dev slurm-wlm-{basic-plugins,mysql-plugin} \
    mariadb-{client,server}-core
  unpack_packages slurmctld slurmdbd slurm-client
}

install_oar() {
  install_packages libdbd-pg-perl libdbi-perl libsort-versions-perl
  unpack_packages oar-server oar-common liboar-perl
  # Each release of Debian has its own version of PostgreSQL, and of the libraries that it needs.
  local postgres libraries
  postgres=$(dependencies_of postgresql 'postgresql-[0-9]')
  mapfile -t libraries < <(dependencies_of "$postgres" lib)
  install_packages "${libraries[@]}"
  unpack_packages "$postgres"
}

install_packaging_tools() { install_packages dpkg-dev file; }

install_checking_tools() {
  install_packages clang-format "$clang_tidy" chromium git openssl shellcheck systemd
  install_packaging_tools
  install_slurm
  install_oar
  install_deployment_tools
  install_go
  install_grpc_tools
  install_javascript_tools
  install_prometheus
}
