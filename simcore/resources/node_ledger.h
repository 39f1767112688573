#pragma once

#include <cstdint>
#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Which nodes are held, and which are promised. A job's promise is the allocation that it will have
// once all decisions have taken effect; it differs from what it holds while a start or resize
// waits. Where jobs have shares, it takes them all as one job, and so counts each node once.
class NodeLedger {
 public:
  // Where nodes are `shared`, promises bind nobody.
  NodeLedger(uint32_t num_nodes, bool shared);

  // Promised to no job.
  const NodeSet& available() const { return available_; }
  // Whether no other job still holds any of the promised `nodes`.
  bool CanTake(const NodeSet& nodes) const { return !lingering_.Overlaps(nodes); }
  // A node lingers while a job still holds it that is no longer promised it.
  bool has_lingering() const { return !lingering_.empty(); }

  // A job that holds `held` is promised `after` in place of `before`.
  void Promise(const NodeList& held, const NodeList& before, const NodeList& after);
  // In place of that, where jobs have shares: `moves` are the nodes that are now promised to the
  // first job, or to none any more. `still_held` are among the latter.
  void PromiseToAny(const NodeMoves& moves, const NodeSet& still_held);
  // A job takes nodes that were promised to it.
  void Take(const NodeSet& nodes);
  // A job leaves nodes that are no longer promised to it.
  void Leave(const NodeSet& nodes);
  // A job leaves all that it holds, and loses its promise.
  void Release(const NodeSet& held, const NodeSet& promised);

  bool shared() const { return !holders_.empty(); }
  // Of a node that is held.
  uint32_t HoldersOf(uint32_t node) const { return shared() ? holders_[node] : 1; }

  uint32_t held() const { return held_; }
  NodeSet Free() const;
  void FillCounts(Counts& counts) const;

 private:
  void CountHolders(const NodeSet& nodes, int change);

  uint32_t num_nodes_;
  uint32_t held_ = 0;
  NodeSet available_;
  NodeSet lingering_;              // held by a job whose promise lacks them
  std::vector<uint32_t> holders_;  // for each node, if they are shared
};

}  // namespace batchloop
