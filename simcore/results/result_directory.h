#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Writes results into a folder. They appear there only at Commit(): without it, the folder is left
// as it was found.
class ResultDirectory final : public ResultSink {
 public:
  // Checks that the folder can be written to or created, so that a run does not begin whose results
  // cannot be kept.
  static absl::StatusOr<std::unique_ptr<ResultDirectory>> Open(const std::filesystem::path& folder);

  ResultDirectory(const ResultDirectory&) = delete;
  ResultDirectory& operator=(const ResultDirectory&) = delete;
  ~ResultDirectory() override;

  absl::Status BeginFile(std::string_view name) override;
  absl::Status Append(std::string_view bytes) override;
  absl::Status Commit();

  const std::vector<std::string>& names() const { return names_; }

 private:
  explicit ResultDirectory(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status CloseFile();
  absl::Status Failure() const;

  std::filesystem::path folder_;
  bool created_ = false;
  std::filesystem::path staging_;  // a hidden folder inside it, from the first file on
  std::vector<std::string> names_;
  std::FILE* file_ = nullptr;
};

}  // namespace batchloop
