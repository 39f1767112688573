#include "server/store/folder.h"

#include <absl/cleanup/cleanup.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "server/store/state_folder.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

// Beside the folders, where the next start clears away what a crash has left.
fs::path NewDraft(const fs::path& folder) {
  static std::atomic<uint64_t> drafts = 0;
  return HiddenTwin(folder) += fmt::format(".{}", ++drafts);
}

auto RemoveAtExit(const fs::path& path) {
  return absl::MakeCleanup([path] {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  });
}

}  // namespace

absl::Status Folder::Make(const Path& path, absl::FunctionRef<absl::Status(Folder&)> fill) {
  Folder draft(NewDraft(path), RecordFile::Access::kWrite);
  if (mkdir(draft.path_.c_str(), S_IRWXU) != 0)
    return SystemError(errno, "cannot create {}", path.string());
  const auto cleanup = RemoveAtExit(draft.path_);
  RETURN_IF_ERROR(fill(draft));
  return RenameDurably(draft.path_, path);
}

absl::StatusOr<std::unique_lock<std::mutex>> Folder::LockUnlessRemoved() const {
  std::unique_lock lock(mutex_);
  if (removed_) return absl::NotFoundError("the simulation has been deleted");
  return lock;
}

bool Folder::Has(const char* name) const { return access((path_ / name).c_str(), F_OK) == 0; }

int64_t Folder::Modified(const char* name) const {
  struct stat file {};
  stat((path_ / name).c_str(), &file);
  return file.st_mtime;
}

uint64_t Folder::Bytes() const {
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator file(path_, error), end; file != end; file.increment(error)) {
    const uint64_t size = file->file_size(error);
    if (!error) bytes += size;
  }
  return bytes;
}

absl::StatusOr<RecordFile::Pointer> Folder::OpenFile(const char* name,
                                                     RecordFile::Access access) const {
  ASSIGN_OR_RETURN(const auto lock, LockUnlessRemoved());
  return RecordFile::Open(path_ / name, name, writable() ? access : access_);
}

absl::Status Folder::Replace(const char* name, absl::FunctionRef<absl::Status(const Path&)> write) {
  const Path draft = NewDraft(path_);
  const auto cleanup = RemoveAtExit(draft);
  RETURN_IF_ERROR(write(draft));
  ASSIGN_OR_RETURN(const auto lock, LockUnlessRemoved());
  return RenameDurably(draft, path_ / name);
}

absl::Status Folder::RemoveFile(const char* name) {
  ASSIGN_OR_RETURN(const auto lock, LockUnlessRemoved());
  if (unlink((path_ / name).c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return SystemError(errno, "cannot remove {}", (path_ / name).string());
}

absl::Status Folder::ShareFile(const char* name, Folder& other) const {
  ASSIGN_OR_RETURN(const auto lock, LockUnlessRemoved());
  std::error_code error;
  fs::create_hard_link(path_ / name, other.path_ / name, error);
  if (!error) return absl::OkStatus();
  fs::copy_file(path_ / name, other.path_ / name, error);
  if (error) return SystemError(error.value(), "cannot write the {}", name);
  ASSIGN_OR_RETURN(const auto copy, other.OpenFile(name, RecordFile::Access::kWrite));
  return copy->Sync();
}

absl::Status Folder::Remove() {
  const Path hidden = NewDraft(path_);
  const auto cleanup = RemoveAtExit(hidden);
  const std::lock_guard lock(mutex_);
  if (std::error_code ignored; fs::exists(path_, ignored))
    RETURN_IF_ERROR(RenameDurably(path_, hidden));
  removed_ = true;
  return absl::OkStatus();
}

}  // namespace batchloop
