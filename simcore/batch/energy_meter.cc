#include "simcore/batch/energy_meter.h"

#include <algorithm>

namespace batchloop {

namespace {

// Notes that a job keeps `cores` busy, and has `share` of each. Calls come in the order of the ids.
void NoteBusyCores(const Machine& machine, const PowerState& power, NodeRange cores, double share,
                   std::vector<BusyCores>& hosts) {
  const std::vector<uint32_t>& ends = machine.parts().host_ends;
  const double step_watts = power.least_busy_watts - power.idle_watts;
  if (ends.empty() || step_watts == 0) return;
  uint32_t host = std::upper_bound(ends.begin(), ends.end(), cores.begin) - ends.begin();
  for (; cores.begin < cores.end; cores.begin = ends[host++]) {
    if (hosts.empty() || hosts.back().host != host)
      hosts.push_back({host, ends[host] - (host > 0 ? ends[host - 1] : 0), 0, step_watts});
    hosts.back().count += share * (std::min(cores.end, ends[host]) - cores.begin);
    if (hosts.back().count == hosts.back().cores_of_host) hosts.pop_back();
  }
}

Draw SteadyDraw(const BatchState& state, const NodeSet& nodes, double load) {
  const MachineState& machine_state = state.resources.machine_state();
  Draw draw{.version = machine_state.version()};
  machine_state.power().ForEachPart(
      nodes, [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const uint32_t down = part.Intersection(machine_state.outages().down()).size();
        const PowerState& power = group.power.states[index];
        draw.watts += (part.size() - down) * power.WattsAt(load) + down * group.power.off_watts;
        draw.idle_watts += (part.size() - down) * power.idle_watts;
        if (load == 0) return;
        for (const NodeRange range : part.ranges())
          NoteBusyCores(*state.machine, power, range, 1, draw.partly_used_hosts);
      });
  return draw;
}

}  // namespace

void EnergyMeter::MeterUntil(double end, BatchState& state) {
  const double seconds = end - std::exchange(metered_until_, end);
  if (seconds <= 0 || state.jobs.submitted() == 0) return;
  const uint64_t version = state.resources.machine_state().version();
  if (std::exchange(version_, version) != version) {
    idle_watts_ = SteadyDraw(state, NodeSet(NodeRange{0, state.machine->num_nodes()}), 0).watts;
  }
  double watts = idle_watts_;
  bool measured = false;
  bool any_host_partly_used = false;
  state.jobs.ForEachAttempt([&](Attempt& attempt) {
    if (!attempt.execution) return;
    Draw& draw = attempt.draw;
    // A draw that was measured has no version, and so is measured anew each time.
    if (draw.version != version) {
      const std::optional<double> constant_load = attempt.execution->ConstantCpuLoad();
      if (constant_load && !state.resources.nodes().shared()) {
        draw = SteadyDraw(state, NodeSet(attempt.held.nodes), *constant_load);
      } else {
        if (!std::exchange(measured, true)) MeasureLoad(end - seconds / 2, state);
        draw = DrawByLoad(state, attempt);
      }
    }
    state.recorder.Charge(attempt.job, draw.watts * seconds);
    watts += draw.watts - draw.idle_watts;
    any_host_partly_used |= !draw.partly_used_hosts.empty();
  });
  if (any_host_partly_used) watts += ChargeForIdleCores(seconds, state);
  watts_ = watts;
  state.recorder.AddEnergy(watts, seconds);
}

// One busy core takes its whole host from idle to the slightest load, but a job's draw holds that
// step only for its own busy cores. They pay for the host's other cores in equal parts.
double EnergyMeter::ChargeForIdleCores(double seconds, BatchState& state) {
  const auto for_each_part = [&state](auto visit) {
    state.jobs.ForEachAttempt([&visit](const Attempt& attempt) {
      for (const BusyCores& cores : attempt.draw.partly_used_hosts) visit(attempt.job, cores);
    });
  };
  busy_cores_of_host_.resize(state.machine->num_hosts());
  for_each_part([this](JobIndex, const BusyCores& cores) { busy_cores_of_host_[cores.host] = 0; });
  for_each_part(
      [this](JobIndex, const BusyCores& cores) { busy_cores_of_host_[cores.host] += cores.count; });
  double total_watts = 0;
  for_each_part([&](JobIndex job, const BusyCores& cores) {
    const double busy = busy_cores_of_host_[cores.host];
    const double watts = (cores.cores_of_host - busy) * cores.step_watts * cores.count / busy;
    state.recorder.Charge(job, watts * seconds);
    total_watts += watts;
  });
  return total_watts;
}

void EnergyMeter::MeasureLoad(double time, BatchState& state) {
  load_.busy_cores.assign(state.machine->num_nodes(), 0);
  state.runtime.engine->AddLoad(time, load_);
  if (!state.resources.nodes().shared()) return;
  state.jobs.ForEachAttempt([&](const Attempt& attempt) {
    if (!attempt.execution || attempt.execution->ConstantCpuLoad().value_or(0) == 0) return;
    for (const NodeRange range : attempt.held.nodes.ranges()) {
      std::fill(load_.busy_cores.begin() + range.begin, load_.busy_cores.begin() + range.end,
                kNever);
    }
  });
}

Draw EnergyMeter::DrawByLoad(const BatchState& state, const Attempt& attempt) const {
  Draw draw;
  state.resources.machine_state().power().ForEachPart(
      NodeSet(attempt.held.nodes),
      [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const PowerState& power = group.power.states[index];
        for (const NodeRange range : part.ranges()) {
          for (uint32_t node = range.begin; node < range.end; ++node) {
            const double holders = state.resources.nodes().HoldersOf(node);
            draw.watts +=
                power.WattsAt(std::min(1.0, load_.busy_cores[node] / group.cores)) / holders;
            draw.idle_watts += power.idle_watts / holders;
            if (load_.busy_cores[node] > 0)
              NoteBusyCores(*state.machine, power, {node, node + 1}, 1 / holders,
                            draw.partly_used_hosts);
          }
        }
      });
  return draw;
}

}  // namespace batchloop
