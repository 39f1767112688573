#include "simcore/results/result_directory.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "simcore/model/scenario.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<ResultDirectory>> ResultDirectory::Open(const fs::path& folder) {
  std::error_code error;
  fs::path nearest = fs::absolute(folder, error);
  while (!error && !fs::exists(nearest, error)) nearest = nearest.parent_path();
  if (!error && access((nearest / ".").c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error) {
    return BadInput("{}: expected a folder that results can be written to: {}", folder.string(),
                    error.message());
  }
  return std::unique_ptr<ResultDirectory>(new ResultDirectory(folder));
}

ResultDirectory::~ResultDirectory() {
  CloseFile().IgnoreError();
  std::error_code ignored;
  if (!staging_.empty()) fs::remove_all(staging_, ignored);
  if (created_) fs::remove(folder_, ignored);  // only if it is empty
}

absl::Status ResultDirectory::Failure() const {
  return SystemError(errno, "cannot write {}", (folder_ / names_.back()).string());
}

absl::Status ResultDirectory::BeginFile(std::string_view name) {
  RETURN_IF_ERROR(CloseFile());
  if (!IsPlainFileName(name)) return absl::DataLossError("a result has a name that is not plain");
  names_.emplace_back(name);
  if (fs::is_directory(folder_ / name)) {
    errno = EISDIR;
    return Failure();
  }
  if (staging_.empty()) {
    std::error_code error;  // mkdtemp fails as well
    created_ = fs::create_directories(folder_, error);
    std::string pattern = folder_ / ".partial-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) return Failure();
    staging_ = pattern;
  }
  file_ = std::fopen((staging_ / name).c_str(), "wbe");
  return file_ != nullptr ? absl::OkStatus() : Failure();
}

absl::Status ResultDirectory::Append(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) return Failure();
  return absl::OkStatus();
}

absl::Status ResultDirectory::CloseFile() {
  if (file_ == nullptr || std::fclose(std::exchange(file_, nullptr)) == 0) return absl::OkStatus();
  return Failure();
}

absl::Status ResultDirectory::Commit() {
  RETURN_IF_ERROR(CloseFile());
  // Not every run writes these, and those of an earlier one would pass for its own.
  if (std::error_code ignored; fs::exists(folder_ / kSummaryFile, ignored)) {
    for (const char* name : {kLinksFile, kRanksFile, kUsageFile})
      fs::remove(folder_ / name, ignored);
  }
  for (const std::string& name : names_) {
    if (std::rename((staging_ / name).c_str(), (folder_ / name).c_str()) != 0) {
      return SystemError(errno, "cannot write {}", (folder_ / name).string());
    }
  }
  return absl::OkStatus();
}

}  // namespace batchloop
