#include "simcore/scheduling/node_choice.h"

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <algorithm>
#include <array>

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

// The free part of a node's cores, GPUs and memory. A resource that it lacks, or does not limit,
// counts as its cores do.
std::array<double, 3> FreeParts(const NodeShare& room, const NodeShare& capacity) {
  const double cores = 1.0 * room.cores / capacity.cores;
  return {cores, capacity.gpus > 0 ? 1.0 * room.gpus / capacity.gpus : cores,
          capacity.memory != kUnlimitedMemory
              ? static_cast<double>(room.memory) / static_cast<double>(capacity.memory)
              : cores};
}

// What is free beyond the scarcest resource is stranded: a job in the node's own proportions cannot
// use it. Returns the number of such GPUs, and the sum of the parts of all resources.
std::pair<double, double> Stranded(const NodeShare& room, const NodeShare& capacity) {
  const auto [cores, gpus, memory] = FreeParts(room, capacity);
  const double scarcest = std::min({cores, gpus, memory});
  return {(gpus - scarcest) * capacity.gpus, cores + gpus + memory - 3 * scarcest};
}

// The lower, the better the node suits the share.
std::array<double, 3> Score(PlacementRule rule, const NodeShare& share, const NodeShare& room,
                            const NodeShare& capacity) {
  const NodeShare left = room - share;
  if (rule == PlacementRule::kBestFit)
    return {1.0 * left.gpus, 1.0 * left.cores, static_cast<double>(left.memory)};
  const auto [gpus_before, before] = Stranded(room, capacity);
  const auto [gpus_after, after] = Stranded(left, capacity);
  return {std::max(0.0, gpus_after - gpus_before), room.cores == capacity.cores ? 1.0 : 0.0,
          after - before};
}

NodeList ByScore(PlacementRule rule, const NodeSet& candidates, uint32_t count,
                 const NodeShare& share, const NodeRooms& rooms) {
  std::vector<std::pair<std::array<double, 3>, uint32_t>> best;  // a heap, with the worst on top
  ForEachNode(candidates, [&](uint32_t node) {
    const std::pair entry(Score(rule, share, rooms.room(node), rooms.capacity(node)), node);
    if (best.size() == count) {
      if (!(entry < best.front())) return;
      std::pop_heap(best.begin(), best.end());
      best.pop_back();
    }
    best.push_back(entry);
    std::push_heap(best.begin(), best.end());
  });
  NodeList chosen;
  for (const auto& [score, node] : best) chosen.Append(NodeRange{node, node + 1});
  return NodeSet(chosen).Lowest(count);
}

}  // namespace

NodeChoice::NodeChoice(PlacementRule rule, const MachineInfo& machine, uint64_t seed)
    : rule_(rule), random_(seed, Random::Stream::kPlacement) {
  absl::btree_map<std::tuple<uint32_t, uint32_t, uint64_t>, NodeSet> by_capacity;
  for (const NodeGroup& group : machine.groups)
    by_capacity[{group.gpus, group.cores, group.capacity().memory}].Add(group.nodes);
  for (const auto& [capacity, nodes] : by_capacity) sizes_.push_back(nodes);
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

NodeList NodeChoice::Choose(const NodeSet& candidates, uint32_t count, const Claim& claim,
                            const NodeRooms& rooms) {
  if (rule_ == PlacementRule::kLowest || count >= candidates.size() || count == 0)
    return candidates.Lowest(count);
  if (rule_ == PlacementRule::kRandom) return Scattered(candidates, count);
  if (rule_ == PlacementRule::kBestFit || rule_ == PlacementRule::kLeastFragmenting) {
    return claim.whole ? Smallest(candidates, count)
                       : ByScore(rule_, candidates, count, claim.share, rooms);
  }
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

NodeList NodeChoice::Smallest(const NodeSet& candidates, uint32_t count) const {
  NodeSet chosen;
  for (auto size = sizes_.begin(); size != sizes_.end() && chosen.size() < count; ++size) {
    const NodeSet equal = size->Intersection(candidates);
    if (rule_ == PlacementRule::kBestFit) {
      chosen.Add(NodeSet(equal.Lowest(count - chosen.size())));
      continue;
    }
    std::vector<NodeSet> gaps;
    for (const NodeRange range : equal.ranges()) gaps.emplace_back(range);
    chosen.Add(FromFewest(std::move(gaps), count - chosen.size()));
  }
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
