#include "simcore/environment/outlook.h"

#include <algorithm>

namespace batchloop {

Outlook::Outlook(const ClusterMirror& view) : view_(view) {
  if (view.is_mixed()) {
    ListDepartures();
    return;
  }
  free_nodes_.emplace_back(view.FreeNodes(), view.now());
  for (const auto& [key, nodes] : view.running())
    free_nodes_.emplace_back(free_nodes_.back().first + nodes, key.first);
}

void Outlook::ListDepartures() {
  const NodeRooms& rooms = view_.rooms();
  const NodeSet busy = view_.NodesWith(0).Without(view_.free()).Without(view_.unusable());
  ForEachNode(busy, [&](uint32_t node) {
    NodeShare room = rooms.room(node);
    for (const NodeRooms::Holding& holding : rooms.holdings(node)) {
      departures_.push_back({holding.end, node, room, room + holding.share});
      room += holding.share;
    }
  });
  std::sort(departures_.begin(), departures_.end(),
            [](const Departure& one, const Departure& other) { return one.end < other.end; });
}

double Outlook::FirstFitOf(const JobDemand& demand) const {
  uint32_t found = view_.Count(demand);
  if (found >= demand.size) return view_.now();
  for (const auto& [end, node, before, after] : departures_) {
    const NodeShare need = view_.rooms().Need(demand.claim, node);
    if (!after.Covers(need) || before.Covers(need) || !HasNode(demand.nodes, node)) continue;
    if (++found == demand.size) return end;
  }
  return kNever;
}

double Outlook::SecondsUntilItFits(JobIndex job) {
  if (view_.is_mixed()) {
    const JobDemand& demand = *view_.job(job).demand;
    const auto [answer, added] = first_fits_.try_emplace(demand.id);
    if (added) answer->second = FirstFitOf(demand);
    return answer->second - view_.now();
  }
  const uint32_t size = view_.job(job).request->nodes.min;
  const auto* step = std::partition_point(free_nodes_.begin(), free_nodes_.end(),
                                          [size](const auto& other) { return other.first < size; });
  return step != free_nodes_.end() ? step->second - view_.now() : kNever;
}

}  // namespace batchloop
