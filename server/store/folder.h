#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <mutex>

#include "server/store/record_file.h"

namespace batchloop {

// A folder of record files, each of the kind that its name says. One thread may remove it while
// another uses it; all that is then tried fails, even if a new folder has taken its name.
class Folder {
 public:
  using Path = std::filesystem::path;

  Folder(Path path, RecordFile::Access access) : path_(std::move(path)), access_(access) {}

  // The folder appears with all that `fill` has put into its draft, or not at all.
  static absl::Status Make(const Path& path, absl::FunctionRef<absl::Status(Folder&)> fill);

  const Path& path() const { return path_; }
  bool writable() const { return access_ == RecordFile::Access::kWrite; }
  bool Has(const char* name) const;
  uint64_t Bytes() const;
  // In seconds since 1970, or 0.
  int64_t Modified(const char* name) const;

  absl::StatusOr<RecordFile::Pointer> OpenFile(const char* name, RecordFile::Access access) const;
  // `write` makes the file under another name. It then takes the old one's place whole.
  absl::Status Replace(const char* name, absl::FunctionRef<absl::Status(const Path&)> write);
  absl::Status RemoveFile(const char* name);
  // Gives `other` the same file, as a hard link where the file system has them.
  absl::Status ShareFile(const char* name, Folder& other) const;

  absl::Status Remove();

 private:
  absl::StatusOr<std::unique_lock<std::mutex>> LockUnlessRemoved() const;

  const Path path_;
  const RecordFile::Access access_;
  mutable std::mutex mutex_;
  bool removed_ = false;
};

}  // namespace batchloop
