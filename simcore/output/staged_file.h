#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string_view>

namespace batchloop {

// A file that gets its name only once it is whole. Until then it has none, so that nothing remains
// however the process ends. Where the file system cannot do that, as on NFS, it has a hidden name
// and a lock, by which ClearAbandonedStaging() tells whether its process lives.
class StagedFile {
 public:
  enum class Hiding : uint8_t { kNamelessIfPossible, kHiddenName };

  // Stages it in the folder of `path`, which it creates. Errors name `path`.
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(
      const std::filesystem::path& path, Hiding hiding = Hiding::kNamelessIfPossible);

  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  absl::Status Append(std::string_view bytes);
  // Does all that can fail for lack of room, so that several files can then appear together.
  absl::Status Finish();
  // After Finish(). It replaces what is at `path`, which is in that folder or below it.
  absl::Status PublishAs(const std::filesystem::path& path);

 private:
  explicit StagedFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path Folder() const;
  bool HasHiddenName() const;
  absl::Status CopyToHiddenName();
  absl::Status Failure() const;

  std::filesystem::path path_;
  std::filesystem::path hidden_;  // empty while it has no name, and once it is published
  int file_ = -1;
};

// Removes the hidden files that killed processes have left in `folder`.
void ClearAbandonedStaging(const std::filesystem::path& folder);

}  // namespace batchloop
