# shellcheck shell=bash
# The checks of ./dev lint.

project_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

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
  project_files '*.c' | xargs -I {} "${clang_tidy:?}" --quiet {} --
  project_files '*.cc' | xargs -P "$(nproc)" -n 4 "${clang_tidy:?}" -p build --quiet
}
