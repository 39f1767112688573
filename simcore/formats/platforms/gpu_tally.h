#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/model/job.h"

namespace batchloop {

// The GPUs of one node by their types.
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

  // As NodeKind has them, with the commonest first. It warns if there are several.
  std::string Types(const std::string& origin, ConfWarnings& warnings) const {
    Named<uint64_t> types = types_;
    std::erase_if(types, [](const auto& type) { return type.first.empty(); });
    std::ranges::stable_sort(types, std::greater(), [](const auto& type) { return type.second; });
    std::string list;
    for (const auto& [type, count] : types) {
      if (list.empty() || count > 0) list += (list.empty() ? "" : ",") + type;
    }
    if (list.find(',') != std::string::npos) {
      warnings.Warn("GPU types", origin,
                    "a node has several types of GPUs; each GPU can stand for any of them, except "
                    "under the real Slurm");
    }
    return list;
  }

 private:
  static constexpr size_t kMostTypes = 64;

  Named<uint64_t> types_;
};

}  // namespace batchloop
