#pragma once

#include <string>
#include <utility>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/output/checksum.h"

namespace batchloop {

// Passes files on to a sink, and keeps what summary.json says of each.
class FileList final : public ResultSink {
 public:
  explicit FileList(ResultSink& sink) : sink_(sink) {}

  absl::Status BeginFile(std::string_view name) override {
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
