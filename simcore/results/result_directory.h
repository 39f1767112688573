#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "simcore/model/result_files.h"
#include "simcore/model/simulation.h"
#include "simcore/output/staged_file.h"

namespace batchloop {

// What is known of a run's files before it begins.
struct ResultPlan {
  std::vector<std::string> names = {kJobsFile, kAllocationsFile, kGroupsFile,
                                    kSummaryFile};  // that it writes
  std::vector<std::string> inputs;                  // paths
};

// Writes results into a folder. They appear only at a commit: without one, the folder is left as it
// was found. It replaces and removes only what an earlier run has written, and never an input.
class ResultDirectory final : public ResultSink {
 public:
  // Checks that the planned files can be written, so that a run does not begin whose results cannot
  // be kept.
  static absl::StatusOr<std::unique_ptr<ResultDirectory>> Open(const std::filesystem::path& folder,
                                                               const ResultPlan& plan = {});

  ResultDirectory(const ResultDirectory&) = delete;
  ResultDirectory& operator=(const ResultDirectory&) = delete;
  ~ResultDirectory() override;

  absl::Status BeginFile(std::string_view name) override;
  absl::Status Append(std::string_view bytes) override;

  // Puts the files in the place of those of an earlier run, whole or partial. If somebody else's
  // file is in the way by now, they go to a new folder inside, and the error tells which.
  absl::Status Commit();
  // Marks the files as partial, and puts them in a folder inside, which it returns.
  absl::StatusOr<std::filesystem::path> CommitAsPartial();

  // Whether the folder has the results of a run that came to its end.
  bool HasWholeResults() const;
  const std::vector<std::string>& names() const { return names_; }
  // The text of summary.json, which may be changed until the commit.
  std::string& summary_text() { return summary_; }

 private:
  ResultDirectory(std::filesystem::path folder, std::vector<std::string> inputs)
      : folder_(std::move(folder)), inputs_(std::move(inputs)) {}

  absl::Status ExpectRoom(const std::filesystem::path& folder,
                          const std::vector<std::string>& names) const;
  absl::Status FinishFiles();
  absl::Status PublishIn(const std::filesystem::path& folder);
  void RemoveEarlier(const std::filesystem::path& folder,
                     const std::vector<std::string>& spared) const;

  std::filesystem::path folder_;
  std::vector<std::string> inputs_;
  bool created_ = false;
  std::vector<std::string> names_;
  std::vector<std::unique_ptr<StagedFile>> files_;  // one for each name
  std::string summary_;                             // held back until the commit, which may mark it
};

}  // namespace batchloop
