#pragma once

#include <algorithm>

#include "absl/numeric/int128.h"
#include "simcore/base/divide_up.h"
#include "simcore/model/share.h"

namespace batchloop {

// A shared host as OAR's sites describe one. Its resources are its cores. Each GPU has some of them
// below it in the hierarchy, and each core stands for an equal part of the memory.
struct OarHost {
  NodeShare has;  // with 0 for memory that is not stated

  bool has_gpu_level() const { return has.gpus > 0 && has.gpus <= has.cores; }

  // Only with a level of GPUs. Both count from 0.
  uint32_t FirstCoreOf(uint32_t gpu) const { return uint64_t{gpu} * has.cores / has.gpus; }

  bool Covers(const NodeShare& share) const {
    return has.cores >= share.cores && has.gpus >= share.gpus &&
           (has.memory == 0 || has.memory >= share.memory);
  }

  // The fewest cores that come with all of `share`.
  uint32_t CoresThatCarry(const NodeShare& share) const {
    const auto part = [this](uint64_t asked, uint64_t whole) {
      return whole == 0
                 ? 0
                 : static_cast<uint32_t>((absl::uint128(asked) * has.cores + whole - 1) / whole);
    };
    return std::min(has.cores, std::max({1U, share.cores, part(share.gpus, has.gpus),
                                         part(share.memory, has.memory)}));
  }

  // The fewest GPUs that come with all of `share`, whichever they are. It is 0 if the job is to ask
  // for cores instead.
  uint32_t GpusThatCarry(const NodeShare& share) const {
    if (share.gpus == 0 || !has_gpu_level()) return 0;
    const uint32_t cores = CoresThatCarry({share.cores, 0, share.memory});
    return std::min(has.gpus, std::max(share.gpus, DivideUp(cores, has.cores / has.gpus)));
  }
};

}  // namespace batchloop
