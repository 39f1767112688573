#include "simcore/resources/node_ledger.h"

namespace batchloop {

NodeLedger::NodeLedger(uint32_t num_nodes, bool shared)
    : num_nodes_(num_nodes),
      available_(NodeRange{0, num_nodes}),
      holders_(shared ? num_nodes : 0) {}

void NodeLedger::Promise(const NodeList& held, const NodeList& before, const NodeList& after) {
  if (!holders_.empty()) return;
  const NodeMoves moves = MovesBetween(before, after);
  available_.Add(moves.lost);
  available_.Remove(moves.gained);
  if (held.empty()) return;
  if (held == before) return lingering_.Add(moves.lost);
  lingering_.Remove(MovesBetween(held, before).lost);
  lingering_.Add(MovesBetween(held, after).lost);
}

void NodeLedger::PromiseToAny(const NodeMoves& moves, const NodeSet& still_held) {
  available_.Add(moves.lost);
  available_.Remove(moves.gained);
  lingering_.Remove(moves.gained);
  lingering_.Add(still_held);
}

void NodeLedger::Take(const NodeSet& nodes) { CountHolders(nodes, 1); }

void NodeLedger::Leave(const NodeSet& nodes) {
  lingering_.Remove(nodes);
  CountHolders(nodes, -1);
}

void NodeLedger::Release(const NodeSet& held, const NodeSet& promised) {
  if (holders_.empty()) available_.Add(promised);
  Leave(held);
}

void NodeLedger::CountHolders(const NodeSet& nodes, int change) {
  if (holders_.empty()) {
    held_ += change * nodes.size();
    return;
  }
  for (NodeRange range : nodes.ranges()) {
    for (uint32_t node = range.begin; node < range.end; ++node) {
      held_ -= holders_[node] > 0 ? 1 : 0;
      holders_[node] += change;
      held_ += holders_[node] > 0 ? 1 : 0;
    }
  }
}

NodeSet NodeLedger::Free() const {
  if (holders_.empty()) return available_.Without(lingering_);
  NodeList free;
  for (uint32_t node = 0; node < num_nodes_; ++node) {
    if (holders_[node] == 0) free.Append(NodeRange{node, node + 1});
  }
  return NodeSet(free);
}

void NodeLedger::FillCounts(Counts& counts) const {
  counts.allocated_nodes = held_;
  counts.free_nodes = holders_.empty()
                          ? available_.size() - available_.Intersection(lingering_).size()
                          : num_nodes_ - held_;
  counts.reserved_nodes = num_nodes_ - held_ - counts.free_nodes;
}

}  // namespace batchloop
