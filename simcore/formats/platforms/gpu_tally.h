#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/model/job.h"

namespace batchloop {

// The GPUs of one node by their types, of which the model can keep only one.
class GpuTally {
 public:
  void Add(const std::string& type, uint64_t count) {
    for (auto& [known, so_many] : types_) {
      if (known != type) continue;
      so_many += count;
      return;
    }
    if (types_.size() < kMostTypes) types_.emplace_back(type, count);
  }

  // Of equally common types, the first. It warns if there are several.
  std::string Commonest(const std::string& origin, ConfWarnings& warnings) const {
    if (types_.empty()) return "";
    if (std::ranges::count_if(types_, [](const auto& type) { return type.second > 0; }) > 1) {
      warnings.Warn("GPU types", origin,
                    "a node has GPUs of one type here, so all count as its commonest");
    }
    return std::ranges::max_element(types_, {}, [](const auto& type) { return type.second; })
        ->first;
  }

 private:
  static constexpr size_t kMostTypes = 64;

  Named<uint64_t> types_;
};

}  // namespace batchloop
