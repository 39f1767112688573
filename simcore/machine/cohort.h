#pragma once

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// The ranks that run a task together: all of a job, or those that a resize has just added.
enum class TeamId : uint8_t { kAll, kAdded };

// `count` resource ids, `stride` apart.
struct NodeStride {
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t stride = 1;
};

// Ranks that neither the application nor the machine can tell apart. They are in the same state at
// all times, so one stands for all.
struct Cohort {
  uint32_t size = 0;
  bool added = false;
  HostId host{};  // of its first member
  const HostKind* kind = nullptr;
  std::array<Rank, 2> ranks{};  // of its first member, in each team
  absl::InlinedVector<NodeStride, 2> members;

  Rank rank(TeamId team) const { return ranks[Raw(team)]; }

  template <typename Visitor>
  void ForEachMember(Visitor visit) const {
    for (const NodeStride& part : members) {
      for (uint32_t i = 0; i < part.count; ++i) visit(ResourceId{part.first + i * part.stride});
    }
  }
};

}  // namespace batchloop
