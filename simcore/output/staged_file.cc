#include "simcore/output/staged_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <random>
#include <string>
#include <utility>

#include "simcore/model/status.h"
#include "simcore/output/destination.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHiddenPrefix = ".batchloop-staging-";
constexpr mode_t kMode = 0666;  // less the umask

fs::path NewHiddenName(const fs::path& folder) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}", kHiddenPrefix, random(), random());
}

bool IsAbandoned(const fs::path& path) {
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return false;
  const int refusal = flock(file, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  close(file);
  if (refusal == 0 || refusal == EWOULDBLOCK) return refusal == 0;
  // Lustre can be mounted without locks, and then only the age can tell.
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(path, error);
  return !error && fs::file_time_type::clock::now() - written > std::chrono::days(1);
}

}  // namespace

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(const fs::path& path,
                                                               Hiding hiding) {
  std::unique_ptr<StagedFile> staged(new StagedFile(path));
  const fs::path folder = staged->Folder();
  std::error_code ignored;  // open() fails as well
  fs::create_directories(folder, ignored);
  if (hiding == Hiding::kNamelessIfPossible)
    staged->file_ = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kMode);
  if (staged->file_ < 0) {
    fs::path hidden = NewHiddenName(folder);
    staged->file_ = open(hidden.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kMode);
    if (staged->file_ < 0) return staged->Failure();
    staged->hidden_ = std::move(hidden);
  }
  flock(staged->file_, LOCK_EX);
  return staged;
}

StagedFile::~StagedFile() {
  // In this order, because NFS keeps an open file that is removed under another hidden name.
  if (file_ >= 0) close(file_);
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

fs::path StagedFile::Folder() const { return path_.has_parent_path() ? path_.parent_path() : "."; }

absl::Status StagedFile::Failure() const {
  const int error = errno;
  return SystemError(error, "cannot write {}", path_.string());
}

absl::Status StagedFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return Failure();
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

bool StagedFile::HasHiddenName() const { return !hidden_.empty() && IsTaken(hidden_); }

absl::Status StagedFile::Finish() {
  if (!HasHiddenName()) {
    std::error_code ignored;  // the user may have removed the folder meanwhile
    fs::create_directories(Folder(), ignored);
    hidden_ = NewHiddenName(Folder());
    if (linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_).c_str(), AT_FDCWD, hidden_.c_str(),
               AT_SYMLINK_FOLLOW) != 0) {
      RETURN_IF_ERROR(CopyToHiddenName());
    }
  }
  // NFS reports a full disk when a descriptor is closed. Closing a copy keeps the lock.
  return close(dup(file_)) == 0 ? absl::OkStatus() : Failure();
}

// For a system without /proc, and for a file that has lost its hidden name.
absl::Status StagedFile::CopyToHiddenName() {
  ASSIGN_OR_RETURN(const std::unique_ptr<StagedFile> copy, Create(path_, Hiding::kHiddenName));
  std::string block(size_t{1} << 18, 0);
  for (off_t offset = 0;;) {
    const ssize_t count = pread(file_, block.data(), block.size(), offset);
    if (count < 0) return Failure();
    if (count == 0) break;
    RETURN_IF_ERROR(copy->Append({block.data(), static_cast<size_t>(count)}));
    offset += count;
  }
  std::swap(file_, copy->file_);
  hidden_ = std::exchange(copy->hidden_, {});
  return absl::OkStatus();
}

absl::Status StagedFile::PublishAs(const fs::path& path) {
  path_ = path;
  if (rename(hidden_.c_str(), path.c_str()) != 0) return Failure();
  hidden_.clear();
  return absl::OkStatus();
}

void ClearAbandonedStaging(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().native().starts_with(kHiddenPrefix) && IsPlainFile(path) &&
        IsAbandoned(path)) {
      unlink(path.c_str());
    }
  }
}

}  // namespace batchloop
