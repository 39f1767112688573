#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simcore/output/checksum.h"

namespace batchloop {

// Which files of a folder an earlier run of ours has written, by the summary.json that is there.
class EarlierResults {
 public:
  explicit EarlierResults(std::filesystem::path folder);

  // Whether they are of a run that has not come to its end.
  bool partial() const { return partial_; }
  // Those that it may have written, with the summary last. Empty if the summary is not ours.
  const std::vector<std::string>& names() const { return names_; }
  // Whether the file is there, and is as that run has written it.
  bool Owns(const std::string& name) const;

 private:
  std::filesystem::path folder_;
  bool partial_ = false;
  std::vector<std::string> names_;
  std::optional<std::map<std::string, Checksum>> listed_;  // release 0.1.0 has listed nothing
};

}  // namespace batchloop
