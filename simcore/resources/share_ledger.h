#pragma once

#include <cstdint>
#include <vector>

#include "simcore/resources/footprint.h"

namespace batchloop {

// The cores, GPUs and memory that are held on each node, and those that are promised. A promise is
// as in NodeLedger. The ledger takes no memory until its first entry, and a call costs as much as
// its footprints have nodes.
class ShareLedger {
 public:
  // `machine` must outlive it.
  explicit ShareLedger(const Machine& machine) : machine_(&machine) {}

  NodeShare PromisedOn(uint32_t node) const {
    return uses_.empty() ? NodeShare{} : uses_[node].promised;
  }
  // Those of `nodes` on which a job holds cores.
  NodeSet HeldAmong(const NodeSet& nodes) const;
  // The nodes in use, each counted by the part of its cores that is held.
  double held_parts() const { return held_parts_; }
  // Whether a job that has `held` finds room for `promised` beside what the others still hold.
  bool CanTake(const Footprint& held, const Footprint& promised) const;

  // A job is promised, or holds, `after` in place of `before`. These return the nodes on which the
  // first core of any job is gained, or the last one lost.
  NodeMoves Promise(const Footprint& before, const Footprint& after) {
    return Exchange(&Use::promised, before, after);
  }
  NodeMoves Hold(const Footprint& before, const Footprint& after) {
    return Exchange(&Use::held, before, after);
  }

 private:
  struct Use {
    NodeShare promised;
    NodeShare held;
  };

  NodeMoves Exchange(NodeShare Use::*column, const Footprint& before, const Footprint& after);
  // Comes before `stretch` is added to what is held if `sign` is 1, or taken from it if that is -1.
  void CountHeldParts(const Stretch& stretch, int64_t sign);

  const Machine* machine_;
  std::vector<Use> uses_;  // by node
  double held_parts_ = 0;
};

}  // namespace batchloop
