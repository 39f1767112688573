#include "simcore/resources/power_states.h"

namespace batchloop {

namespace {

void Assign(const NodeSet& nodes, bool inside, NodeSet& set) {
  if (inside) {
    set.Add(nodes);
  } else {
    set.Remove(nodes);
  }
}

void MoveTo(const NodeSet& nodes, uint32_t state, std::vector<NodeSet>& by_state) {
  for (uint32_t other = 0; other < by_state.size(); ++other)
    Assign(nodes, other == state, by_state[other]);
}

}  // namespace

PowerStates::PowerStates(const MachineInfo& machine) {
  for (const NodeGroup& hardware : machine.groups) {
    const PowerProfile& power = hardware.power;
    if (power.states.empty()) continue;
    std::vector<NodeSet> by_state(power.states.size());
    by_state[power.initial_state] = hardware.nodes;
    groups_.push_back({&hardware, by_state, by_state});
    if (power.states[power.initial_state].role == PowerRole::kSleep)
      bound_for_sleep_.Add(hardware.nodes);
  }
  not_computing_ = bound_for_sleep_;
}

void PowerStates::Ask(const NodeSet& nodes, uint32_t state, double now, Engine& engine) {
  for (size_t index = 0; index < groups_.size(); ++index) {
    Group& group = groups_[index];
    const NodeSet part = group.hardware->nodes.Intersection(nodes);
    if (part.empty()) continue;
    MoveTo(part, state, group.bound_for);
    Assign(part, group.hardware->power.states[state].role == PowerRole::kSleep, bound_for_sleep_);
    Pursue(index, part, now, engine);
  }
}

PowerChanged PowerStates::FinishNext(double now, Engine& engine) {
  const Transition transition = std::move(transitions_.begin()->second);
  transitions_.erase(transitions_.begin());
  Group& group = groups_[transition.group];
  Enter(group, transition.nodes, transition.to, engine);
  Pursue(transition.group, transition.nodes, now, engine);
  return {transition.nodes.Intersection(group.bound_for[transition.to]), transition.to};
}

void PowerStates::Enter(Group& group, const NodeSet& nodes, uint32_t state, Engine& engine) {
  const PowerState& entered = group.hardware->power.states[state];
  const bool computes = entered.role == PowerRole::kComputing;
  MoveTo(nodes, state, group.in_state);
  Assign(nodes, !computes, not_computing_);
  const double nominal = group.hardware->flops_per_second;
  if (computes && nominal > 0)
    engine.SetPowerState(nodes, state, entered.flops_per_second / nominal);
}

void PowerStates::Pursue(size_t index, const NodeSet& nodes, double now, Engine& engine) {
  Group& group = groups_[index];
  const std::vector<PowerState>& states = group.hardware->power.states;
  const auto computes = [](const PowerState& state) { return state.role == PowerRole::kComputing; };
  for (uint32_t from = 0; from < states.size(); ++from) {
    if (states[from].role == PowerRole::kTransition) continue;
    const NodeSet there = group.in_state[from].Intersection(nodes);
    for (uint32_t goal = 0; goal < states.size() && !there.empty(); ++goal) {
      NodeSet part = there.Intersection(group.bound_for[goal]);
      if (goal == from || part.empty()) continue;
      if (computes(states[from]) && computes(states[goal])) {
        Enter(group, part, goal, engine);
        continue;
      }
      const uint32_t via = computes(states[from]) ? states[goal].going_off : states[from].going_on;
      // From one sleep to another, it has to wake first.
      const bool direct = computes(states[from]) || computes(states[goal]);
      const uint32_t to = direct ? goal : group.hardware->power.WorkingState().value();
      Enter(group, part, via, engine);
      transitions_.insert({now + 1 / states[via].flops_per_second, {index, std::move(part), to}});
    }
  }
}

}  // namespace batchloop
