#include "simcore/batch/energy_meter.h"

#include <algorithm>
#include <optional>

#include "simcore/resources/footprint.h"

namespace batchloop {

namespace {

// What one node's GPUs draw while they are idle.
double IdleGpuWatts(const NodeGroup& group, const PowerState& power) {
  return power.role == PowerRole::kComputing ? group.gpus * group.power.gpu_idle_watts : 0;
}

// What `busy` GPUs of one node draw on top of that.
double BusyGpuWatts(const NodeGroup& group, double busy) {
  return std::min<double>(busy, group.gpus) *
         (group.power.gpu_busy_watts - group.power.gpu_idle_watts);
}

bool UsesGpus(const Attempt& attempt) {
  return attempt.execution && attempt.spec->application && attempt.spec->application->traits.gpus;
}

// A suspended job holds only memory, which draws nothing.
bool HoldsCores(const Attempt& attempt) { return !NodesInUse(attempt.held).empty(); }

// A job whose state is still moving to its nodes keeps nothing busy.
std::optional<double> ConstantLoadOf(const Attempt& attempt) {
  return attempt.execution ? attempt.execution->ConstantCpuLoad() : 0;
}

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

// Of whole nodes, on each of which a job keeps `load` of the cores and of its `gpus` busy.
Draw SteadyDraw(const BatchState& state, const NodeSet& nodes, double load, uint32_t gpus) {
  const MachineState& machine_state = state.resources.machine_state();
  Draw draw;
  machine_state.power().ForEachPart(
      nodes, [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const uint32_t down = part.Intersection(machine_state.outages().down()).size();
        const PowerState& power = group.power.states[index];
        const double idle_gpus = IdleGpuWatts(group, power);
        const double each = power.WattsAt(load) + idle_gpus + BusyGpuWatts(group, load * gpus);
        draw.watts += (part.size() - down) * each + down * group.power.off_watts;
        draw.idle_watts += (part.size() - down) * (power.idle_watts + idle_gpus);
        if (load == 0) return;
        for (const NodeRange range : part.ranges())
          NoteBusyCores(*state.machine, power, range, 1, draw.partly_used_hosts);
      });
  return draw;
}

struct Busy {
  double cores = 0;
  double gpus = 0;
};

// `busy_on(node, share)` tells what the job keeps busy there. Each core has an equal part of its
// node's idle power, and a busy one of the rise from there to full power.
template <typename BusyOn>
Draw DrawOfShares(const BatchState& state, const Allocation& held, BusyOn busy_on) {
  Draw draw;
  ForEachShare(held.nodes, held.shares, [&](NodeRange range, const NodeShare& share) {
    state.resources.machine_state().power().ForEachPart(
        NodeSet(range), [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
          const PowerState& power = group.power.states[index];
          const double idle = share.cores * power.idle_watts / group.cores +
                              share.gpus * group.power.gpu_idle_watts;
          const double step_watts = (power.least_busy_watts - power.idle_watts) / group.cores;
          ForEachNode(part, [&](uint32_t node) {
            const Busy busy = busy_on(node, share);
            draw.idle_watts += idle;
            draw.watts += idle + busy.cores * (power.full_watts - power.idle_watts) / group.cores +
                          BusyGpuWatts(group, busy.gpus);
            if (busy.cores > 0 && step_watts != 0)
              draw.partly_used_hosts.push_back({node, group.cores, busy.cores, step_watts});
          });
        });
  });
  return draw;
}

// How much less than their idle power the nodes draw that a shutdown has switched off. A host stays
// on while any job holds a part of it, be that only the memory of a suspended one.
double SavedByShutdown(BatchState& state) {
  const MachineState& machine_state = state.resources.machine_state();
  std::vector<NodeRange> held;
  state.jobs.ForEachAttempt([&held](const Attempt& attempt) {
    const auto ranges = attempt.held.nodes.ranges();
    held.insert(held.end(), ranges.begin(), ranges.end());
  });
  const NodeSet off = machine_state.outages().switched_off().Without(NodeSet(held));
  double watts = 0;
  machine_state.power().ForEachPart(
      off, [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const PowerState& power = group.power.states[index];
        watts += part.Intersection(group.WholeHostsIn(off)).size() *
                 (power.idle_watts + IdleGpuWatts(group, power) - group.power.off_watts);
      });
  return watts;
}

// The draw is constant in a period, so the mean of a series over it gives the exact integral.
void SetTariff(double from, double to, BatchState& state) {
  constexpr double kJoulesInAKilowattHour = 3.6e6;
  const Grid& grid = state.scenario->grid;
  const auto per_joule = [&](const TimeSeries& series) {
    if (series.empty()) return 0.0;
    return series.Mean(state.origin() + from, state.origin() + to) * grid.pue /
           kJoulesInAKilowattHour;
  };
  state.recorder.SetTariff(per_joule(grid.carbon), per_joule(grid.price));
}

}  // namespace

void EnergyMeter::MeterUntil(double end, BatchState& state) {
  const double seconds = end - std::exchange(metered_until_, end);
  if (seconds <= 0 || state.jobs.submitted() == 0) return;
  SetTariff(end - seconds, end, state);
  const MachineState& machine_state = state.resources.machine_state();
  if (std::exchange(version_, machine_state.version()) != machine_state.version()) {
    idle_watts_ = SteadyDraw(state, NodeSet(NodeRange{0, state.machine->num_nodes()}), 0, 0).watts;
  }
  double watts = idle_watts_;
  has_load_ = has_busy_cores_ = false;
  bool any_host_partly_used = false;
  state.jobs.ForEachAttempt([&](Attempt& attempt) {
    if (!HoldsCores(attempt)) return;
    const Draw& draw = attempt.draw;
    Update(end - seconds / 2, state, attempt);
    state.recorder.Charge(attempt.job, draw.watts * seconds);
    watts += draw.watts - draw.idle_watts;
    any_host_partly_used |= !draw.partly_used_hosts.empty();
  });
  if (any_host_partly_used) watts += ChargeForIdleCores(seconds, state);
  if (!machine_state.outages().switched_off().empty()) watts -= SavedByShutdown(state);
  watts_ = watts;
  state.recorder.AddEnergy(watts, seconds);
}

void EnergyMeter::Update(double time, BatchState& state, Attempt& attempt) {
  const Allocation& held = attempt.held;
  const std::optional<double> load = ConstantLoadOf(attempt);
  Draw& draw = attempt.draw;
  if (load && !state.resources.nodes().shared()) {
    if (draw.version == version_ && draw.load == *load) return;
    draw = held.shares.empty()
               ? SteadyDraw(state, NodeSet(held.nodes), *load, held.gpus_per_node)
               : DrawOfShares(state, held, [&load](uint32_t /*node*/, const NodeShare& share) {
                   return Busy{*load * share.cores, *load * share.gpus};
                 });
    draw.version = version_;
    draw.load = *load;
  } else if (!held.shares.empty()) {
    draw = MeasuredDrawOfShares(time, state, attempt);
  } else {
    if (!std::exchange(has_load_, true)) MeasureLoad(time, state);
    if (UsesGpus(attempt)) attempt.execution->AddLoad(time, load_);
    draw = DrawByLoad(state, attempt);
  }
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
  const Machine& machine = *state.machine;
  load_.busy_cores.assign(machine.num_nodes(), 0);
  if (GpusChangePower(machine)) load_.busy_gpus.assign(machine.num_nodes(), 0);
  state.runtime.engine->AddLoad(time, load_);
  if (!state.resources.nodes().shared()) return;
  state.jobs.ForEachAttempt([&](const Attempt& attempt) {
    if (ConstantLoadOf(attempt).value_or(0) == 0) return;
    ForEachNode(attempt.held.nodes, [&](uint32_t node) {
      load_.busy_cores[node] = kNever;
      if (!load_.busy_gpus.empty()) load_.busy_gpus[node] += attempt.held.gpus_per_node;
    });
  });
}

Draw EnergyMeter::DrawByLoad(const BatchState& state, const Attempt& attempt) const {
  Draw draw;
  state.resources.machine_state().power().ForEachPart(
      NodeSet(attempt.held.nodes),
      [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const PowerState& power = group.power.states[index];
        const double idle_gpus = IdleGpuWatts(group, power);
        ForEachNode(part, [&](uint32_t node) {
          const double holders = state.resources.nodes().HoldersOf(node);
          const double gpus =
              idle_gpus +
              (load_.busy_gpus.empty() ? 0 : BusyGpuWatts(group, load_.busy_gpus[node]));
          draw.watts +=
              (power.WattsAt(std::min(1.0, load_.busy_cores[node] / group.cores)) + gpus) / holders;
          draw.idle_watts += (power.idle_watts + idle_gpus) / holders;
          if (load_.busy_cores[node] > 0)
            NoteBusyCores(*state.machine, power, {node, node + 1}, 1 / holders,
                          draw.partly_used_hosts);
        });
      });
  return draw;
}

Draw EnergyMeter::MeasuredDrawOfShares(double time, const BatchState& state,
                                       const Attempt& attempt) {
  if (!std::exchange(has_busy_cores_, true)) {
    busy_cores_.clear();
    state.runtime.engine->AddBusyCores(time, busy_cores_);
  }
  const bool on_gpus = GpusChangePower(*state.machine) && UsesGpus(attempt);
  if (on_gpus) {
    // No job on whole nodes reads the entries of these nodes.
    load_.busy_cores.resize(state.machine->num_nodes());
    load_.busy_gpus.resize(state.machine->num_nodes());
    ForEachNode(attempt.held.nodes, [this](uint32_t node) { load_.busy_gpus[node] = 0; });
    attempt.execution->AddLoad(time, load_);
  }
  return DrawOfShares(state, attempt.held, [&](uint32_t node, const NodeShare& share) {
    const auto cores = busy_cores_.find({attempt.job, ResourceId{node}});
    return Busy{cores != busy_cores_.end() ? std::min<double>(cores->second, share.cores) : 0,
                on_gpus ? load_.busy_gpus[node] : 0};
  });
}

}  // namespace batchloop
