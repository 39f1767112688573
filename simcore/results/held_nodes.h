#pragma once

#include <absl/container/flat_hash_map.h>

#include "simcore/history/history.h"

namespace batchloop {

// Turns the changes that a history's periods hold into whole sets.
class HeldNodes {
 public:
  // To be called with each period, in order. The set lasts until the next call.
  const NodeSet& In(const Period& period) {
    const auto known = resizing_.find(period.job);
    if (known == resizing_.end())
      return period.ends_in_resize ? resizing_[period.job] = period.changed : period.changed;
    NodeSet& nodes = known->second;
    const NodeSet lost = nodes.Intersection(period.changed);
    nodes.Add(period.changed.Without(lost));
    nodes.Remove(lost);
    if (period.ends_in_resize) return nodes;
    last_ = std::move(nodes);
    resizing_.erase(known);
    return last_;
  }

 private:
  absl::flat_hash_map<JobIndex, NodeSet> resizing_;
  NodeSet last_;
};

}  // namespace batchloop
