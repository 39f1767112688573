#include "clients/bridges/slurm/power_saver.h"

#include <map>
#include <numeric>

#include "clients/bridges/common/hosts.h"

namespace batchloop {

namespace {

// On top of the host's own. Slurm 22.05 minds only the lowest 24 bits of a weight.
constexpr uint32_t kWeightWhileDown = 1U << 23;

// How long the host takes to fall asleep or to wake. Nothing if it has no state to sleep in.
std::optional<double> TransitionTime(const PowerProfile& power, uint32_t PowerState::*transition) {
  const std::optional<uint32_t> sleep = power.First(PowerRole::kSleep);
  if (!sleep) return std::nullopt;
  const double speed = power.states[power.states[*sleep].*transition].flops_per_second;
  return speed > 0 ? 1 / speed : 0;
}

}  // namespace

PowerSaver::PowerSaver(Controller& controller, const Machine& machine,
                       const std::vector<NodeRange>& hosts, double resume_seconds,
                       TimedCalls& agenda, std::vector<Decision>& due)
    : controller_(controller),
      rules_(controller.conf().power),
      machine_(machine),
      hosts_(hosts),
      resume_seconds_(resume_seconds),
      agenda_(agenda),
      due_(due),
      states_(rules_.hosts.size()) {}

const PowerProfile& PowerSaver::ProfileOf(uint32_t host) const {
  return machine_.KindOf(HostId{hosts_[host].begin}).power;
}

void PowerSaver::Begin(double now) {
  std::vector<uint32_t> up;
  std::vector<uint32_t> down;
  for (uint32_t host = 0; host < states_.size(); ++host) {
    if (states_[host].holds > 0) continue;
    (rules_.hosts[host].starts_down ? down : up).push_back(host);
  }
  PlanPowerDown(up, now);
  for (const uint32_t host : down) states_[host].idle_since = -kNever;
  agenda_.Add(now, [this, down, now] { return PowerDown(down, now); });
}

void PowerSaver::Hold(const NodeSet& nodes) {
  if (states_.empty()) return;
  for (const uint32_t host : HostsTouching(hosts_, nodes)) ++states_[host].holds;
}

void PowerSaver::LetGo(const NodeSet& nodes, double now) {
  if (states_.empty()) return;
  std::vector<uint32_t> idle;
  for (const uint32_t host : HostsTouching(hosts_, nodes)) {
    if (states_[host].holds == 0) continue;
    if (--states_[host].holds == 0) idle.push_back(host);
  }
  PlanPowerDown(idle, now);
}

void PowerSaver::PlanPowerDown(const std::vector<uint32_t>& hosts, double now) {
  std::map<double, std::vector<uint32_t>> by_time;
  for (const uint32_t host : hosts) {
    HostState& state = states_[host];
    state.idle_since = state.is_down ? now : std::max(now, state.settles_at);
    by_time[state.idle_since + rules_.hosts[host].idle_time].push_back(host);
  }
  by_time.erase(kNever);
  for (auto& [time, due] : by_time)
    agenda_.Add(time, [this, time = time, due = std::move(due)] { return PowerDown(due, time); });
}

absl::Status PowerSaver::PowerDown(const std::vector<uint32_t>& hosts, double now) {
  std::vector<uint32_t> changed;
  for (const uint32_t host : hosts) {
    HostState& state = states_[host];
    const bool was_never_up = state.idle_since == -kNever;
    if (state.holds > 0 || state.is_down ||
        (!was_never_up && state.idle_since + rules_.hosts[host].idle_time > now))
      continue;
    state.is_down = true;
    // Slurm gives no job a host before SuspendTimeout is over.
    state.settles_at =
        now + std::max(was_never_up ? 0 : rules_.suspend_timeout,
                       TransitionTime(ProfileOf(host), &PowerState::going_off).value_or(0));
    changed.push_back(host);
  }
  return Announce(changed, due_);
}

absl::StatusOr<double> PowerSaver::Wake(const NodeSet& nodes, double now,
                                        std::vector<Decision>& decisions) {
  double ready = now;
  if (states_.empty()) return ready;
  std::vector<uint32_t> changed;
  for (const uint32_t host : HostsTouching(hosts_, nodes)) {
    HostState& state = states_[host];
    if (std::exchange(state.is_down, false)) {
      state.settles_at =
          std::max(now, state.settles_at) +
          TransitionTime(ProfileOf(host), &PowerState::going_on).value_or(resume_seconds_);
      changed.push_back(host);
    }
    ready = std::max(ready, state.settles_at);
  }
  RETURN_IF_ERROR(Announce(changed, decisions));
  return ready;
}

absl::Status PowerSaver::Announce(const std::vector<uint32_t>& hosts,
                                  std::vector<Decision>& decisions) {
  std::map<uint32_t, NodeSet> by_weight;
  std::map<uint32_t, NodeList> by_state;
  for (const uint32_t host : hosts) {
    const bool is_down = states_[host].is_down;
    const uint32_t own = rules_.hosts[host].weight;
    by_weight[is_down ? kWeightWhileDown + std::min(own, kWeightWhileDown - 1) : own].Add(
        NodeSet(hosts_[host]));
    const PowerProfile& power = ProfileOf(host);
    const std::optional<uint32_t> sleep = power.First(PowerRole::kSleep);
    const std::optional<uint32_t> working = power.WorkingState();
    if (sleep && working) by_state[is_down ? *sleep : *working].Append(hosts_[host]);
  }
  for (const auto& [state, nodes] : by_state) decisions.emplace_back(SetPowerState{nodes, state});
  for (const auto& [weight, nodes] : by_weight) {
    RETURN_IF_ERROR(controller_.Demand({{"call", "weigh"},
                                        {"nodes", controller_.conf().NamesOf(hosts_, nodes)},
                                        {"weight", weight}}));
  }
  return absl::OkStatus();
}

}  // namespace batchloop
