#include "simcore/resources/move_time.h"

#include <algorithm>
#include <vector>

namespace batchloop {

namespace {

double SlowestOwnLink(const Machine& machine, HostId node) {
  double rate = kNever;
  for (const OwnLink& link : machine.KindOf(node).own_links)
    rate = std::min(rate, link.bytes_per_second);
  return rate;
}

double SlowestLink(const Machine& machine, HostId from, HostId to) {
  const double sending = SlowestOwnLink(machine, from);
  const double receiving = SlowestOwnLink(machine, to);
  double rate = std::min(sending, receiving);
  if (sending != kNever && receiving != kNever) return rate;
  // A platform need not give a node links of its own. The route then tells which it uses.
  if (const absl::StatusOr<const Route*> route = machine.RouteBetween(from, to); route.ok()) {
    for (const Link* link : (*route)->links) rate = std::min(rate, link->bytes_per_second);
  }
  return rate;
}

}  // namespace

double SecondsToMove(const Machine& machine, const Allocation& kept, const NodeList& nodes) {
  const uint64_t bytes = LargestOf(kept.shares).memory;
  if (bytes == 0) return 0;
  std::vector<uint32_t> sources;
  ForEachNode(kept.nodes, [&sources](uint32_t node) { sources.push_back(node); });
  double rate = kNever;
  auto source = sources.begin();
  ForEachNode(nodes, [&](uint32_t to) {
    const uint32_t from = *source++;
    if (from != to) rate = std::min(rate, SlowestLink(machine, HostId{from}, HostId{to}));
  });
  return static_cast<double>(bytes) / rate;
}

}  // namespace batchloop
