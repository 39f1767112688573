#include "simcore/resources/share_ledger.h"

#include <algorithm>

namespace batchloop {

NodeSet ShareLedger::HeldAmong(const NodeSet& nodes) const {
  NodeList held;
  ForEachNode(nodes, [&](uint32_t node) {
    if (!uses_.empty() && uses_[node].held.cores > 0) held.Append(NodeRange{node, node + 1});
  });
  return NodeSet(held);
}

bool ShareLedger::CanTake(const Footprint& held, const Footprint& promised) const {
  if (uses_.empty()) return true;
  const absl::flat_hash_map<uint32_t, NodeShare> own = ByNode(held);
  bool fits = true;
  for (const Stretch& stretch : promised) {
    machine_->ForEachRun(stretch.nodes, [&](NodeRange part, const HostRun& run) {
      const NodeShare capacity = CapacityOf(machine_->KindOf(run));
      for (uint32_t node = part.begin; fits && node < part.end; ++node) {
        NodeShare free = capacity - uses_[node].held;
        if (free.Covers(stretch.share)) continue;
        if (const auto mine = own.find(node); mine != own.end()) free += mine->second;
        fits = free.Covers(stretch.share);
      }
    });
  }
  return fits;
}

void ShareLedger::CountHeldParts(const Stretch& stretch, int64_t sign) {
  machine_->ForEachRun(stretch.nodes, [&](NodeRange part, const HostRun& run) {
    const int64_t cores = machine_->KindOf(run).cores;
    int64_t change = 0;
    for (uint32_t node = part.begin; node < part.end; ++node) {
      const int64_t held = uses_[node].held.cores;
      change += std::min(cores, held + sign * stretch.share.cores) - std::min(cores, held);
    }
    held_parts_ += static_cast<double>(change) / static_cast<double>(cores);
  });
}

NodeMoves ShareLedger::Exchange(NodeShare Use::*column, const Footprint& before,
                                const Footprint& after) {
  uses_.resize(machine_->num_nodes());
  // Adding comes first, so that a node which the job keeps is never seen without cores.
  NodeList gained;
  for (const auto& [nodes, share] : after) {
    if (column == &Use::held) CountHeldParts({nodes, share}, 1);
    for (uint32_t node = nodes.begin; node < nodes.end; ++node) {
      NodeShare& total = uses_[node].*column;
      if (total.cores == 0 && share.cores > 0) gained.Append(NodeRange{node, node + 1});
      total += share;
    }
  }
  NodeList lost;
  for (const auto& [nodes, share] : before) {
    if (column == &Use::held) CountHeldParts({nodes, share}, -1);
    for (uint32_t node = nodes.begin; node < nodes.end; ++node) {
      NodeShare& total = uses_[node].*column;
      total -= share;
      if (total.cores == 0 && share.cores > 0) lost.Append(NodeRange{node, node + 1});
    }
  }
  return {NodeSet(lost), NodeSet(gained)};
}

}  // namespace batchloop
