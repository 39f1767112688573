#include "simcore/scheduling/node_choice.h"

#include <absl/container/btree_set.h>

#include <algorithm>

namespace batchloop {

namespace {

// From as few of `parts` as can be: the largest, until the rest fits in one, and then the smallest
// in which it does.
NodeSet FromFewest(std::vector<NodeSet> parts, uint32_t count) {
  std::stable_sort(parts.begin(), parts.end(),
                   [](const NodeSet& a, const NodeSet& b) { return a.size() > b.size(); });
  NodeSet chosen;
  for (auto part = parts.begin(); part != parts.end() && chosen.size() < count; ++part) {
    const uint32_t rest = count - chosen.size();
    for (auto smaller = part; smaller != parts.end() && smaller->size() >= rest; ++smaller) {
      if (smaller->size() < part->size()) part = smaller;
    }
    chosen.Add(NodeSet(part->Lowest(rest)));
  }
  return chosen;
}

}  // namespace

NodeChoice::NodeChoice(PlacementRule rule, const MachineInfo& machine, uint64_t seed)
    : rule_(rule), random_(seed, Random::Stream::kPlacement) {
  if (rule != PlacementRule::kFewestSwitches) return;
  switches_ = machine.switches;
  if (switches_.size() > 1) return;
  // Without a tree of switches, the cores of a host are what is near.
  switches_.clear();
  for (const NodeGroup& group : machine.groups) {
    for (const NodeRange range : group.nodes.ranges()) {
      for (uint32_t first = range.begin; group.nodes_per_host > 1 && first < range.end;
           first += group.nodes_per_host) {
        switches_.emplace_back(NodeRange{first, first + group.nodes_per_host});
      }
    }
  }
}

NodeList NodeChoice::Choose(const NodeSet& candidates, uint32_t count) {
  if (rule_ == PlacementRule::kLowest || count >= candidates.size())
    return candidates.Lowest(count);
  if (rule_ == PlacementRule::kRandom) return Scattered(candidates, count);
  std::vector<NodeSet> parts;
  if (rule_ == PlacementRule::kContiguous) {
    for (const NodeRange range : candidates.ranges()) {
      if (range.size() >= count) return {{range.begin, range.begin + count}};
      parts.emplace_back(range);
    }
  }
  for (const NodeSet& nodes : switches_) parts.push_back(nodes.Intersection(candidates));
  NodeSet chosen = FromFewest(std::move(parts), count);
  chosen.Add(NodeSet(candidates.Without(chosen).Lowest(count - chosen.size())));
  return chosen.Lowest(count);
}

NodeList NodeChoice::Scattered(const NodeSet& candidates, uint32_t count) {
  absl::btree_set<uint32_t> places;  // by Floyd's method
  for (uint32_t bound = candidates.size() - count; bound < candidates.size(); ++bound) {
    if (!places.insert(random_.Below(bound + 1)).second) places.insert(bound);
  }
  NodeList chosen;
  const NodeRange* range = candidates.ranges().data();
  uint32_t passed = 0;
  for (const uint32_t place : places) {
    for (; place >= passed + range->size(); ++range) passed += range->size();
    const uint32_t node = range->begin + place - passed;
    chosen.Append(NodeRange{node, node + 1});
  }
  return chosen;
}

}  // namespace batchloop
