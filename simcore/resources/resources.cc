#include "simcore/resources/resources.h"

namespace batchloop {

void Resources::FillCounts(Counts& counts) const {
  nodes_.FillCounts(counts);
  if (!machine_state_.any_offline()) return;
  counts.offline_nodes = counts.free_nodes - FreeNodes().size();
  counts.free_nodes -= counts.offline_nodes;
}

bool Resources::IsClear(JobIndex job, const Allocation& held, const Allocation& promised) const {
  const NodeSet& not_computing = machine_state_.power().not_computing();
  if (nodes_.has_lingering() || !not_computing.empty()) {
    const NodeSet gained = MovesBetween(held.nodes, promised.nodes).gained;
    if (!nodes_.CanTake(gained) || not_computing.Overlaps(gained)) return false;
  }
  return ports_.CanTake(job);
}

NodeMoves Resources::Take(JobIndex job, const Allocation& held, const Allocation& promised) {
  NodeMoves moves = MovesBetween(held.nodes, promised.nodes);
  nodes_.Take(moves.gained);
  nodes_.Leave(moves.lost);
  ports_.Take(job);
  return moves;
}

bool Resources::Release(JobIndex job, const NodeSet& held, const NodeSet& promised) {
  const bool may_clear = ports_.Release(job) || nodes_.has_lingering();
  nodes_.Release(held, promised);
  return may_clear;
}

}  // namespace batchloop
