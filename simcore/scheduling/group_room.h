#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace batchloop {

// So many of a job's nodes are in one group of a dragonfly.
struct GroupShare {
  uint32_t group = 0;
  uint32_t nodes = 0;
};

// In the order of the groups. A job in more than one owns their ports.
using GroupShares = std::vector<GroupShare>;

// What the groups of a reconfigurable dragonfly have left, now or in a plan.
struct GroupRoom {
  struct Group {
    uint32_t in_service = 0;
    uint32_t free = 0;
    bool owned = false;
    bool preferred = false;  // the job is there already
  };

  std::vector<Group> groups;

  void Take(const GroupShares& shares);
  void Return(const GroupShares& shares);

  // A small job goes by best fit into one group. A large one gets groups whose ports are unowned:
  // `evenly` over as few as could hold it, or else over those with the most free nodes.
  std::optional<GroupShares> Fit(uint32_t nodes, bool evenly) const;
};

}  // namespace batchloop
