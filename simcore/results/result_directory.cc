#include "simcore/results/result_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "simcore/model/status.h"
#include "simcore/output/destination.h"
#include "simcore/results/earlier_results.h"
#include "simcore/results/file_list.h"
#include "simcore/results/summary_file.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr const char* kFlag = "--out";
constexpr const char* kPartialFolder = "partial";
constexpr const char* kDivertedFolder = "new-results";

// Keeps two runs that end together from mixing their files, where a folder can be locked.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : folder_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    // The wait is short, because a user's `flock DIR batchloop ...` holds the same lock.
    constexpr int kAttempts = 200;
    constexpr int kPauseMicroseconds = 10'000;
    for (int attempt = 0;
         attempt < kAttempts && flock(folder_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++attempt) {
      usleep(kPauseMicroseconds);
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (folder_ >= 0) close(folder_);
  }

 private:
  int folder_;
};

bool IsPlainFolder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(fs::symlink_status(path, absent));
}

}  // namespace

absl::StatusOr<std::unique_ptr<ResultDirectory>> ResultDirectory::Open(const fs::path& folder,
                                                                       const ResultPlan& plan) {
  for (const std::string& name : plan.names) {
    if (std::count(plan.names.begin(), plan.names.end(), name) > 1) return NameIsTakenError(name);
  }
  RETURN_IF_ERROR(ExpectWritableFolder(folder));
  std::unique_ptr<ResultDirectory> results(new ResultDirectory(folder, plan.inputs));
  RETURN_IF_ERROR(results->ExpectRoom(folder, plan.names));
  ClearAbandonedStaging(folder);
  return results;
}

ResultDirectory::~ResultDirectory() {
  files_.clear();
  if (created_) rmdir(folder_.c_str());  // only if it is empty
}

absl::Status ResultDirectory::ExpectRoom(const fs::path& folder,
                                         const std::vector<std::string>& names) const {
  for (const std::string& name : names)
    RETURN_IF_ERROR(ExpectNoInput(folder / name, inputs_, kFlag));
  const EarlierResults earlier(folder);
  for (const std::string& name : names) {
    if (IsTaken(folder / name) && !earlier.Owns(name)) return NotOursError(folder / name, kFlag);
  }
  return absl::OkStatus();
}

bool ResultDirectory::HasWholeResults() const {
  const EarlierResults earlier(folder_);
  return !earlier.names().empty() && !earlier.partial();
}

absl::Status ResultDirectory::BeginFile(std::string_view name) {
  if (!IsPlainFileName(name)) return absl::DataLossError("a result has a name that is not plain");
  created_ |= !IsTaken(folder_);
  ASSIGN_OR_RETURN(std::unique_ptr<StagedFile> file, StagedFile::Create(folder_ / name));
  files_.push_back(std::move(file));
  names_.emplace_back(name);
  return absl::OkStatus();
}

absl::Status ResultDirectory::Append(std::string_view bytes) {
  if (names_.back() != kSummaryFile) return files_.back()->Append(bytes);
  summary_ += bytes;
  return absl::OkStatus();
}

absl::Status ResultDirectory::FinishFiles() {
  for (size_t i = 0; i < files_.size(); ++i) {
    if (names_[i] == kSummaryFile) RETURN_IF_ERROR(files_[i]->Append(summary_));
    RETURN_IF_ERROR(files_[i]->Finish());
  }
  return absl::OkStatus();
}

void ResultDirectory::RemoveEarlier(const fs::path& folder,
                                    const std::vector<std::string>& spared) const {
  const EarlierResults earlier(folder);
  for (const std::string& name : earlier.names()) {
    if (std::ranges::count(spared, name) == 0 && earlier.Owns(name) &&
        ExpectNoInput(folder / name, inputs_, kFlag).ok()) {
      unlink((folder / name).c_str());
    }
  }
}

absl::Status ResultDirectory::PublishIn(const fs::path& folder) {
  std::error_code ignored;  // publishing fails as well
  fs::create_directory(folder, ignored);
  // Not every run writes every file, and those of an earlier one would pass for its own.
  RemoveEarlier(folder, names_);
  for (size_t i = 0; i < files_.size(); ++i)
    RETURN_IF_ERROR(files_[i]->PublishAs(folder / names_[i]));
  return absl::OkStatus();
}

absl::Status ResultDirectory::Commit() {
  RETURN_IF_ERROR(FinishFiles());
  const FolderLock lock(folder_);
  if (const absl::Status room = ExpectRoom(folder_, names_); !room.ok()) {
    int attempt = 1;
    while (IsTaken(Numbered(folder_ / kDivertedFolder, attempt))) ++attempt;
    const fs::path diverted = Numbered(folder_ / kDivertedFolder, attempt);
    RETURN_IF_ERROR(PublishIn(diverted));
    return absl::FailedPreconditionError(fmt::format(
        "{}. Nothing was replaced, and the results are in {}", MessageOf(room), diverted.string()));
  }
  RETURN_IF_ERROR(PublishIn(folder_));
  // A whole run that the user has sent to a folder of this name is not stale.
  const fs::path partial = folder_ / kPartialFolder;
  if (IsPlainFolder(partial) && EarlierResults(partial).partial()) {
    RemoveEarlier(partial, {});
    rmdir(partial.c_str());  // only if it is empty
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> ResultDirectory::CommitAsPartial() {
  summary_ = MarkedAsPartial(summary_);
  RETURN_IF_ERROR(FinishFiles());
  const FolderLock lock(folder_);
  const auto has_room = [this](const fs::path& folder) {
    if (!IsTaken(folder)) return true;
    return IsPlainFolder(folder) && ExpectWritableFolder(folder).ok() &&
           (!IsTaken(folder / kSummaryFile) || EarlierResults(folder).partial()) &&
           ExpectRoom(folder, names_).ok();
  };
  int attempt = 1;
  while (!has_room(Numbered(folder_ / kPartialFolder, attempt))) ++attempt;
  fs::path partial = Numbered(folder_ / kPartialFolder, attempt);
  RETURN_IF_ERROR(PublishIn(partial));
  return partial;
}

}  // namespace batchloop
