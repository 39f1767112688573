#include "simcore/scheduling/power_manager.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/limits.h"
#include "simcore/model/instants.h"
#include "simcore/model/status.h"

namespace batchloop {

uint32_t WorkingState(const PowerOptions& options, const NodeGroup& group) {
  return options.state.value_or(group.power.WorkingState().value_or(0));
}

double HighestIdleWatts(const PowerOptions& options, const NodeGroup& group) {
  double idle = group.power.states[WorkingState(options, group)].idle_watts;
  const bool starts_asleep = group.power.WorkingState() != group.power.initial_state;
  for (const PowerState& state : group.power.states) {
    if (state.role != PowerRole::kComputing && (options.idle_seconds || starts_asleep))
      idle = std::max(idle, state.idle_watts);
  }
  return idle;
}

namespace {

// The most that a node draws without a job, and with one.
std::pair<double, double> HighestWatts(const PowerOptions& options, const NodeGroup& group) {
  if (group.power.states.empty()) return {0, 0};
  const PowerState& working = group.power.states[WorkingState(options, group)];
  const double idle = HighestIdleWatts(options, group);
  const double busy = std::max({idle, working.least_busy_watts, working.full_watts});
  const PowerProfile& power = group.power;
  return {idle + group.gpus * power.gpu_idle_watts,
          busy + group.gpus * std::max(power.gpu_idle_watts, power.gpu_busy_watts)};
}

double IdleWatts(const PowerOptions& options, const MachineInfo& machine) {
  double watts = 0;
  for (const NodeGroup& group : machine.groups)
    watts += HighestWatts(options, group).first * group.nodes.size();
  return watts;
}

// The most that jobs on the group's lowest `count` nodes add to the power of the idle machine.
double AddedWatts(const PowerOptions& options, const NodeGroup& group, uint32_t count) {
  const auto [idle, busy] = HighestWatts(options, group);
  const uint32_t on_last_host = count % group.nodes_per_host;
  if (on_last_host == 0 || group.power.states.empty()) return count * (busy - idle);
  // One busy core brings the other cores of its host to the power of the slightest load.
  const double step = group.power.states[WorkingState(options, group)].least_busy_watts - idle;
  return count * (busy - idle) + (group.nodes_per_host - on_last_host) * std::max(0.0, step);
}

NodeSet AllowedNodes(const PowerOptions& options, const MachineInfo& machine) {
  if (!options.cap_watts) return NodeSet(NodeRange{0, machine.num_nodes});
  double room = *options.cap_watts - IdleWatts(options, machine);
  NodeSet allowed;
  for (const NodeGroup& group : machine.groups) {
    const auto [idle, busy] = HighestWatts(options, group);
    auto count = static_cast<uint32_t>(std::clamp<double>(
        busy > idle ? std::floor(room / (busy - idle)) : kNever, 0, group.nodes.size()));
    while (count % group.nodes_per_host != 0 && AddedWatts(options, group, count) > room) --count;
    allowed.Add(NodeSet(group.nodes.Lowest(count)));
    room -= AddedWatts(options, group, count);
  }
  return allowed;
}

}  // namespace

absl::Status PowerManager::Check(const PowerOptions& options, const MachineInfo& machine) {
  const auto any_has = [&machine](PowerRole role) {
    return std::any_of(
        machine.groups.begin(), machine.groups.end(),
        [role](const NodeGroup& group) { return group.power.First(role).has_value(); });
  };
  if ((options.cap_watts || options.state) && !any_has(PowerRole::kComputing))
    return BadInput("expected a platform with the host property wattage_per_state");
  if (options.idle_seconds && !any_has(PowerRole::kSleep))
    return BadInput(
        "idle-shutdown: expected a platform with the host properties wattage_per_state and "
        "sleep_pstates");
  for (const NodeGroup& group : machine.groups) {
    const std::vector<PowerState>& states = group.power.states;
    const uint32_t state = WorkingState(options, group);
    if (!states.empty() &&
        (state >= states.size() || states[state].role != PowerRole::kComputing)) {
      return BadInput("power-state: node {} cannot compute in state {}",
                      group.nodes.ranges().front().begin, state);
    }
  }
  if (options.cap_watts && (IdleWatts(options, machine) > *options.cap_watts ||
                            AllowedNodes(options, machine).empty())) {
    return BadInput(
        "power-cap: {} W leaves no room for a job; without one, the machine can draw {} W",
        *options.cap_watts, IdleWatts(options, machine));
  }
  return absl::OkStatus();
}

PowerManager::PowerManager(const PowerOptions& options, const MachineInfo& machine,
                           std::vector<Decision>& decisions)
    : options_(options), groups_(machine.groups), allowed_(AllowedNodes(options, machine)) {
  for (const NodeGroup& group : groups_) {
    if (group.power.states.empty()) continue;
    if (group.power.WorkingState() != group.power.initial_state) {
      asleep_.Add(group.nodes);
    } else if (options.state) {
      decisions.emplace_back(SetPowerState{group.nodes.Lowest(UINT32_MAX), *options.state});
    }
  }
}

void PowerManager::Wake(const NodeSet& nodes, std::vector<Decision>& decisions) {
  if (!asleep_.Overlaps(nodes)) return;
  for (const NodeGroup& group : groups_) {
    const NodeSet hosts = group.HostsAround(nodes.Intersection(asleep_));
    if (hosts.empty()) continue;
    asleep_.Remove(hosts);
    waking_.Add(hosts);
    decisions.emplace_back(SetPowerState{hosts.Lowest(UINT32_MAX), WorkingState(options_, group)});
  }
}

NodeSet PowerManager::SetState(const NodeSet& nodes, uint32_t state,
                               std::vector<Decision>& decisions) {
  decisions.emplace_back(SetPowerState{nodes.Lowest(UINT32_MAX), state});
  NodeSet sleepers;
  for (const NodeGroup& group : groups_) {
    const std::vector<PowerState>& states = group.power.states;
    if (state < states.size() && states[state].role != PowerRole::kComputing)
      sleepers.Add(group.nodes.Intersection(nodes));
  }
  waking_.Add(asleep_.Intersection(nodes));
  waking_.Remove(sleepers);
  asleep_.Remove(nodes);
  asleep_.Add(sleepers);
  // Idle shutdown must not put them to sleep a second time.
  for (auto& [time, timed] : timeouts_) timed.Remove(sleepers);
  timed_.Remove(sleepers);
  overdue_.Remove(sleepers);
  return sleepers;
}

void PowerManager::ShutDownIdle(double now, const NodeSet& idle, std::vector<Decision>& decisions) {
  if (const NodeSet taken = timed_.Without(idle); !taken.empty()) {
    for (auto& [time, nodes] : timeouts_) nodes.Remove(taken);
    timed_.Remove(taken);
    overdue_.Remove(taken);
  }
  for (; !timeouts_.empty() && !ComesBefore(now, timeouts_.front().first); timeouts_.pop_front())
    overdue_.Add(timeouts_.front().second);
  for (const NodeGroup& group : groups_) {
    const std::optional<uint32_t> sleep = group.power.First(PowerRole::kSleep);
    const NodeSet hosts = sleep && !overdue_.empty() ? group.WholeHostsIn(overdue_) : NodeSet();
    if (hosts.empty()) continue;
    decisions.emplace_back(SetPowerState{hosts.Lowest(UINT32_MAX), sleep.value_or(0)});
    asleep_.Add(hosts);
    waking_.Remove(hosts);
    overdue_.Remove(hosts);
    timed_.Remove(hosts);
  }
  NodeSet fresh = idle.Without(asleep_).Without(timed_);
  if (fresh.empty()) return;
  const double time =
      std::min(limits::kSeconds, WakeUpTimeFor(now + options_.idle_seconds.value_or(0)));
  timed_.Add(fresh);
  timeouts_.emplace_back(time, std::move(fresh));
  decisions.emplace_back(WakeAt{time});
}

}  // namespace batchloop
