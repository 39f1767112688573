# shellcheck shell=bash
# What the wheel is built with: conda-forge's compiler and libraries, which need only glibc 2.17, and
# a SimGrid of our own build, since conda-forge has none and Debian's brings ns-3.

portable=$PWD/.tools/portable
portable_packages=(
  gxx_linux-64=14 sysroot_linux-64=2.17 patchelf=0.19 python=3.11 pip
  cli11=2.7 fmt=12 libboost-headers=1.91 libgrpc=1.83 muparser=2.3 nlohmann_json=3.12
  openssl=3 prometheus-cpp=1.3 pugixml=1.15 rapidjson zeromq=4.3 zlib
)
# SimGrid's makers publish its whole source as the source of their Python package.
simgrid_version=4.0
simgrid_sha256=8145ffa8823434812537ac8e86d03f41d0201b8e6e0bf63ded5803c7374492f9

install_portable_simgrid() {
  local scratch=$portable/scratch
  local source=$scratch/simgrid-$simgrid_version licences=$portable/share/licenses/simgrid
  mkdir -p "$scratch" "$licences"
  "$portable/bin/python" -m pip download --quiet --no-deps --no-binary simgrid --dest "$scratch" \
    --requirement <(echo "simgrid==$simgrid_version --hash=sha256:$simgrid_sha256")
  tar -xf "$source.tar.gz" -C "$scratch"
  {
    # It leaves a file in the working folder.
    env --chdir="$scratch" cmake -G Ninja -S "$source" -B build \
      --toolchain "$PWD/tools/portable/toolchain.cmake" \
      -DCMAKE_PROJECT_INCLUDE="$PWD/tools/portable/simgrid_options.cmake" \
      -DCMAKE_INSTALL_PREFIX="$portable" -DCMAKE_INSTALL_LIBDIR=lib -Dminimal-bindings=ON \
      -Denable_{debug,fortran,java,lto,model-checking,python,smpi}=OFF \
      -DEIGEN3_HINT=OFF -DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON &&
      cmake --build "$scratch/build" --parallel "$(nproc)" --target install
  } >"$scratch/log" 2>&1 || { tail -n 50 "$scratch/log" && return 1; }
  cp "$source"/{COPYING,LICENSE-LGPL-2.1} "$licences"
  rm -r "$scratch"
}

install_portable_libraries() {
  install_packages cmake ninja-build pkg-config
  local stamp
  stamp=$(cat tools/portable/{libraries.sh,requirements.txt,*.cmake} | cksum)
  if [[ -f $portable/stamp && $(<"$portable/stamp") == "$stamp" ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "dev: the wheel needs micromamba on PATH; \`./dev package deb\` and \`pip install .\` do not" >&2
    return 1
  fi
  echo "dev: installing a compiler and libraries for glibc 2.17, and building SimGrid"
  rm -rf "$portable" build-portable
  # The packages' own folders have their licences, which the wheel needs long after a cache is cleaned.
  CONDA_PKGS_DIRS=$PWD/.tools/portable-packages install_from_conda "$portable" "${portable_packages[@]}"
  "$portable/bin/python" -m pip install --quiet --root-user-action=ignore \
    --requirement tools/portable/requirements.txt
  install_portable_simgrid
  echo "$stamp" >"$portable/stamp"
}
