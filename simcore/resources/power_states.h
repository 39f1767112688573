#pragma once

#include <absl/container/btree_map.h>

#include <vector>

#include "simcore/engine/engine.h"
#include "simcore/model/events.h"

namespace batchloop {

// The power state of each node, and its way to the one that it was last asked for.
class PowerStates {
 public:
  // `machine` must outlive it.
  explicit PowerStates(const MachineInfo& machine);

  // Asleep, or on their way there.
  const NodeSet& bound_for_sleep() const { return bound_for_sleep_; }
  const NodeSet& not_computing() const { return not_computing_; }
  double NextDue() const { return transitions_.empty() ? kNever : transitions_.begin()->first; }

  // A transition that has begun runs to its end first.
  void Ask(const NodeSet& nodes, uint32_t state, double now, Engine& engine);
  // Ends the first transition. Returns the nodes that are now where they were asked to be.
  PowerChanged FinishNext(double now, Engine& engine);

  // Calls `visit(const NodeSet&, const NodeGroup&, uint32_t state)` for each part of `nodes` that
  // has power states.
  template <typename Visitor>
  void ForEachPart(const NodeSet& nodes, Visitor visit) const {
    for (const Group& group : groups_) {
      for (uint32_t state = 0; state < group.in_state.size(); ++state) {
        const NodeSet part = group.in_state[state].Intersection(nodes);
        if (!part.empty()) visit(part, *group.hardware, state);
      }
    }
  }

 private:
  struct Group {
    const NodeGroup* hardware = nullptr;
    std::vector<NodeSet> in_state;
    std::vector<NodeSet> bound_for;
  };
  struct Transition {
    size_t group = 0;
    NodeSet nodes;
    uint32_t to = 0;
  };

  void Enter(Group& group, const NodeSet& nodes, uint32_t state, Engine& engine);
  void Pursue(size_t index, const NodeSet& nodes, double now, Engine& engine);

  std::vector<Group> groups_;
  absl::btree_multimap<double, Transition> transitions_;  // by their end
  NodeSet bound_for_sleep_;
  NodeSet not_computing_;
};

}  // namespace batchloop
