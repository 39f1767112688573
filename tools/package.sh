# shellcheck shell=bash
# What ./dev package makes.

# shellcheck source=tools/portable/libraries.sh
source tools/portable/libraries.sh

# usage: package_debs BUILD_DIR OUT_DIR
package_debs() {
  local scratch=$1/debs
  rm -rf "$scratch"
  mkdir -p "$scratch" "$2"
  cpack --config "$1/CPackConfig.cmake" -B "$scratch" >"$scratch/log" || { cat "$scratch/log" && return 1; }
  rm -f "$2"/batchloop*.deb
  mv "$scratch"/*.deb "$2"
  rm -r "$scratch"
  ls "$2"/batchloop*.deb
}

# Builds as `pip install .` does, but against the portable libraries, and then puts those into the
# wheel. usage: package_wheel OUT_DIR
package_wheel() {
  install_portable_libraries
  local scratch=build-portable/wheel python=${portable:?}/bin/python
  rm -rf "$scratch"
  mkdir -p "$scratch" "$1"
  echo "dev: building the wheel"
  SKBUILD_BUILD_DIR=build-portable CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
  CMAKE_TOOLCHAIN_FILE=$PWD/tools/portable/toolchain.cmake \
    "$python" -m pip wheel --quiet --no-deps --no-build-isolation --check-build-dependencies \
    --wheel-dir "$scratch" .
  "$python" -m wheel unpack --dest "$scratch" "$scratch"/*.whl >/dev/null
  rm "$scratch"/*.whl
  "$python" tools/portable/bundle.py "$scratch"/batchloop-* "$portable"
  "$python" -m wheel pack --dest-dir "$scratch" "$scratch"/batchloop-* >/dev/null
  rm -f "$1"/batchloop*.whl
  # It finds nothing left to add. It gives the tag only if no file needs more than that system has.
  PATH=$portable/bin:$PATH "$python" -m auditwheel repair --only-plat \
    --plat "manylinux_2_17_$(uname -m)" --wheel-dir "$1" "$scratch"/*.whl 2>"$scratch/log" ||
    { cat "$scratch/log" && return 1; }
  ls "$1"/batchloop*.whl
}
