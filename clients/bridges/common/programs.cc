#include "clients/bridges/common/programs.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_split.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

// The folder that holds bin/batchloop.
fs::path Prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

}  // namespace

std::optional<std::string> FindPackaged(const std::string& path) {
  for (const fs::path& root : {fs::path("/"), Prefix().parent_path() / ".tools/debian"}) {
    // The user nobody, who runs PostgreSQL, may have no way through a link to that folder.
    if (access((root / path).c_str(), F_OK) == 0) return fs::canonical(root) / path;
  }
  return std::nullopt;
}

absl::StatusOr<std::string> FindProgram(const std::vector<std::string>& names) {
  const char* path = std::getenv("PATH");
  const std::vector<std::string> folders =
      absl::StrSplit(path != nullptr ? path : "", ':', absl::SkipEmpty());
  for (const std::string& name : names) {
    for (const fs::path folder : folders) {
      if (access((folder / name).c_str(), X_OK) == 0) return fs::absolute(folder / name);
    }
    for (const char* folder : {"usr/sbin/", "usr/bin/"}) {
      if (const std::optional<std::string> found = FindPackaged(folder + name)) return *found;
    }
  }
  return absl::NotFoundError(fmt::format("expected {} on PATH", names.front()));
}

fs::path HelperFolder() { return Prefix() / "lib/batchloop"; }

absl::StatusOr<std::string> FindHelper(const std::string& name) {
  std::string path = HelperFolder() / name;
  if (access(path.c_str(), R_OK) == 0) return path;
  return absl::NotFoundError(
      fmt::format("there is no {}; the command needs that folder beside its own", path));
}

}  // namespace batchloop
