#pragma once

#include <absl/container/flat_hash_map.h>

#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

// Finds out whether a waiting or suspended job would fit if running jobs gave up some of what they
// hold. It changes nothing in the mirror.
class RoomTrial {
 public:
  // What a job that is suspended keeps of its share.
  static constexpr NodeShare kMemory{.memory = kUnlimitedMemory};

  RoomTrial(JobIndex job, const ClusterMirror& view);

  // The nodes that the job could get, and how many of them have room for it so far.
  const NodeSet& nodes() const { return nodes_; }
  uint32_t fitting() const { return fitting_; }

  // `holder` gives up all but `kept` on each of `nodes`. Restore() takes such a call back.
  void Vacate(JobIndex holder, const NodeSet& nodes, const NodeShare& kept = {}) {
    Change(holder, nodes, kept, true);
  }
  void Restore(JobIndex holder, const NodeSet& nodes, const NodeShare& kept = {}) {
    Change(holder, nodes, kept, false);
  }

 private:
  void Change(JobIndex holder, const NodeSet& nodes, const NodeShare& kept, bool frees);

  const ClusterMirror& view_;
  NodeSet nodes_;
  Claim claim_;
  uint32_t fitting_ = 0;
  absl::flat_hash_map<uint32_t, NodeShare> freed_;  // by node
};

}  // namespace batchloop
