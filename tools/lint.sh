# shellcheck shell=bash
# The checks of ./dev lint.

project_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# The precompiled and the generated headers.
prepare_clang_tidy() {
  cmake --preset lint --log-level=WARNING >/dev/null
  ninja -C build-lint -t targets all | cut -d: -f1 | grep -E '\.(pch|pb\.h)$' |
    xargs ninja -C build-lint
}

# What the compiler gets, but for generated code. Each layer is one file, which is eight times faster
# to check than its parts.
compiled_files() {
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build-lint/compile_commands.json |
    awk -v build="$PWD/build-lint/" 'index($0, build) != 1 || /\/Unity\//' | sort -u
}

lint_javascript() (
  tools=$PWD/.tools/javascript
  cd clients/python || return
  "$tools/bin/biome" ci --error-on-warnings
  "$tools/bin/node" "$tools/lib/node_modules/typescript/bin/tsc" -p jsconfig.json
)

lint() {
  project_files '*.c' '*.cc' '*.h' | xargs clang-format --dry-run --Werror
  project_files dev .ci/run '*.sh' | xargs shellcheck --external-sources
  .venv/bin/hadolint docker/Dockerfile
  buf lint
  buf breaking --against proto/released.binpb
  buf format --diff --exit-code
  diff /dev/null <(project_files '*.go' | xargs gofmt -d)
  .venv/bin/ruff check --quiet
  .venv/bin/ruff format --quiet --diff
  .venv/bin/mypy
  .venv/bin/mypy examples/idle-wave/run.py
  lint_javascript
  project_files '*.c' | xargs -I {} "${clang_tidy:?}" --quiet {} -- -isystem /usr/include/smpi
  prepare_clang_tidy
  compiled_files | xargs -d '\n' -P "$(nproc)" -n 1 "${clang_tidy:?}" -p build-lint --quiet
  # Once precompiled, these and what they include pass for system headers, which are not checked.
  "${clang_tidy:?}" --quiet simcore/model/{simulation,status}.h -- -xc++-header -std=c++20 -I"$PWD"
}
