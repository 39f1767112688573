#include "simcore/output/destination.h"

#include <unistd.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace fs = std::filesystem;

bool IsTaken(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

bool IsPlainFile(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(fs::symlink_status(path, absent));
}

absl::Status ExpectWritableFolder(const fs::path& folder) {
  std::error_code error;
  fs::path nearest = fs::absolute(folder, error);
  while (!error && !IsTaken(nearest)) nearest = nearest.parent_path();
  if (!error && access((nearest / ".").c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (!error) return absl::OkStatus();
  return BadInput("{}: expected a folder that results can be written to: {}", folder.string(),
                  error.message());
}

absl::Status ExpectNoInput(const fs::path& path, std::span<const std::string> inputs,
                           std::string_view flag) {
  if (!IsTaken(path)) return absl::OkStatus();
  for (const std::string& input : inputs) {
    if (std::error_code absent; fs::equivalent(path, input, absent)) {
      return BadInput("{}: writing there would replace the input {}; choose another {}",
                      path.string(), input, flag);
    }
  }
  return absl::OkStatus();
}

absl::Status NotOursError(const fs::path& path, std::string_view flag) {
  return BadInput(
      "{}: batchloop has not written this, or it has been changed since; move it away, or choose "
      "another {}",
      path.string(), flag);
}

fs::path Numbered(const fs::path& path, int attempt) {
  if (attempt == 1) return path;
  return path.parent_path() /
         fmt::format("{}-{}{}", path.stem().string(), attempt, path.extension().string());
}

}  // namespace batchloop
