#include "simcore/resources/tree_slots.h"

#include <algorithm>

namespace batchloop {

TreeSlots::TreeSlots(const MachineInfo& machine) {
  for (const TreeSwitch& one : machine.tree_switches)
    free_.push_back({static_cast<uint32_t>(free_.size()), one.trees, one.streaming_trees});
}

TreeSlots::Tree TreeSlots::TreeOver(const NodeSet& nodes, const MachineInfo& machine) {
  Tree tree{BlocksTouching(nodes, machine.switches.front().size())};
  size_t on_top = tree.switches.size();
  if (on_top > 1 && machine.network_groups.size() > 1) {
    const std::vector<uint32_t> groups =
        BlocksTouching(nodes, machine.network_groups.front().size());
    for (const uint32_t group : groups) tree.switches.push_back(machine.switches.size() + group);
    on_top = groups.size();
    ++tree.height;
  }
  if (on_top > 1) {
    tree.switches.push_back(machine.tree_switches.size() - 1);
    ++tree.height;
  }
  return tree;
}

std::optional<uint32_t> TreeSlots::Take(JobIndex job, const Machine& machine, const NodeList& nodes,
                                        bool streaming) {
  if (free_.empty()) return std::nullopt;
  if (const auto held = held_.find({job, streaming}); held != held_.end())
    return held->second.height;
  Tree tree = TreeOver(NodeSet(nodes), machine.info());
  if (std::any_of(tree.switches.begin(), tree.switches.end(),
                  [&](uint32_t index) { return SlotsOf(index, streaming) == 0; }))
    return std::nullopt;
  for (const uint32_t index : tree.switches) --SlotsOf(index, streaming);
  changed_.insert(tree.switches.begin(), tree.switches.end());
  return (held_[{job, streaming}] = std::move(tree)).height;
}

void TreeSlots::Release(JobIndex job) {
  for (const bool streaming : {false, true}) {
    const auto held = held_.find({job, streaming});
    if (held == held_.end()) continue;
    for (const uint32_t index : held->second.switches) {
      ++SlotsOf(index, streaming);
      changed_.insert(index);
    }
    held_.erase(held);
  }
}

void TreeSlots::MoveChangesTo(std::vector<FreeTrees>& changes) {
  for (const uint32_t index : changed_) changes.push_back(free_[index]);
  changed_.clear();
}

}  // namespace batchloop
