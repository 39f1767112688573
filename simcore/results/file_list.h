#pragma once

#include <string>
#include <utility>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/model/status.h"
#include "simcore/output/checksum.h"

namespace batchloop {

// Only a configuration chooses names, and those of the tables for resources are open to it.
inline absl::Status NameIsTakenError(std::string_view name) {
  return BadInput("{}: this run has a result of that name; choose another in the configuration",
                  name);
}

// Passes files on to a sink, and keeps what summary.json says of each.
class FileList final : public ResultSink {
 public:
  explicit FileList(ResultSink& sink) : sink_(sink) {}

  absl::Status BeginFile(std::string_view name) override {
    for (const auto& file : files_) {
      if (file.first == name) return NameIsTakenError(name);
    }
    files_.emplace_back(name, Checksum{});
    return sink_.BeginFile(name);
  }
  absl::Status Append(std::string_view bytes) override {
    files_.back().second.Add(bytes);
    return sink_.Append(bytes);
  }

  const std::vector<std::pair<std::string, Checksum>>& files() const { return files_; }

 private:
  ResultSink& sink_;
  std::vector<std::pair<std::string, Checksum>> files_;
};

}  // namespace batchloop
