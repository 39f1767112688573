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

Draw SteadyDraw(const EnergyMeter::Subject& subject, const NodeSet& nodes, double load) {
  const MachineState& state = subject.state;
  Draw draw{.version = state.version()};
  state.power().ForEachPart(
      nodes, [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const uint32_t down = part.Intersection(state.outages().down()).size();
        const PowerState& power = group.power.states[index];
        draw.watts += (part.size() - down) * power.WattsAt(load) + down * group.power.off_watts;
        draw.idle_watts += (part.size() - down) * power.idle_watts;
        if (load == 0) return;
        for (const NodeRange range : part.ranges())
          NoteBusyCores(subject.machine, power, range, 1, draw.partly_used_hosts);
      });
  return draw;
}

}  // namespace

void EnergyMeter::MeterUntil(double end, const Subject& subject, History& history) {
  const double seconds = end - std::exchange(metered_until_, end);
  if (seconds <= 0 || history.jobs.empty()) return;
  const MachineState& state = subject.state;
  if (std::exchange(version_, state.version()) != state.version()) {
    idle_watts_ = SteadyDraw(subject, NodeSet(NodeRange{0, subject.machine.num_nodes()}), 0).watts;
  }
  double watts = idle_watts_;
  bool measured = false;
  bool any_host_partly_used = false;
  subject.jobs.ForEach([&](ActiveJob& job) {
    if (job.held.nodes.empty()) return;
    JobRecord& record = history.jobs[Raw(job.job)];
    if (job.run || subject.ledger.shared()) {
      if (!std::exchange(measured, true)) MeasureLoad(end - seconds / 2, subject, history);
      job.draw = DrawByLoad(subject, job);
    } else if (job.draw.version != state.version()) {
      job.draw = SteadyDraw(subject, NodeSet(job.held.nodes), record.job->busy ? 1 : 0);
    }
    record.joules += job.draw.watts * seconds;
    watts += job.draw.watts - job.draw.idle_watts;
    any_host_partly_used |= !job.draw.partly_used_hosts.empty();
  });
  if (any_host_partly_used) watts += ChargeForIdleCores(seconds, subject, history);
  watts_ = watts;
  history.energy.joules += watts * seconds;
  history.energy.peak_watts = std::max(history.energy.peak_watts, watts);
  if (!subject.ledger.all_idle()) history.energy_at_last_end = history.energy;
}

// One busy core takes its whole host from idle to the slightest load, but a job's draw holds that
// step only for its own busy cores. They pay for the host's other cores in equal parts.
double EnergyMeter::ChargeForIdleCores(double seconds, const Subject& subject, History& history) {
  const auto for_each_part = [&subject](auto visit) {
    subject.jobs.ForEach([&visit](const ActiveJob& job) {
      if (job.held.nodes.empty()) return;
      for (const BusyCores& cores : job.draw.partly_used_hosts) visit(job.job, cores);
    });
  };
  busy_cores_of_host_.resize(subject.machine.num_hosts());
  for_each_part([this](JobIndex, const BusyCores& cores) { busy_cores_of_host_[cores.host] = 0; });
  for_each_part(
      [this](JobIndex, const BusyCores& cores) { busy_cores_of_host_[cores.host] += cores.count; });
  double total_watts = 0;
  for_each_part([&](JobIndex job, const BusyCores& cores) {
    const double busy = busy_cores_of_host_[cores.host];
    const double watts = (cores.cores_of_host - busy) * cores.step_watts * cores.count / busy;
    history.jobs[Raw(job)].joules += watts * seconds;
    total_watts += watts;
  });
  return total_watts;
}

void EnergyMeter::MeasureLoad(double time, const Subject& subject, const History& history) {
  load_.busy_cores.assign(subject.machine.num_nodes(), 0);
  subject.engine.AddLoad(load_);
  subject.memory.AddLoad(time, load_);
  if (!subject.ledger.shared()) return;
  subject.jobs.ForEach([&](const ActiveJob& job) {
    if (job.run || !history.jobs[Raw(job.job)].job->busy) return;
    for (const NodeRange range : job.held.nodes.ranges()) {
      std::fill(load_.busy_cores.begin() + range.begin, load_.busy_cores.begin() + range.end,
                kNever);
    }
  });
}

Draw EnergyMeter::DrawByLoad(const Subject& subject, const ActiveJob& job) const {
  Draw draw;
  subject.state.power().ForEachPart(
      NodeSet(job.held.nodes), [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const PowerState& power = group.power.states[index];
        for (const NodeRange range : part.ranges()) {
          for (uint32_t node = range.begin; node < range.end; ++node) {
            const double holders = subject.ledger.HoldersOf(node);
            draw.watts +=
                power.WattsAt(std::min(1.0, load_.busy_cores[node] / group.cores)) / holders;
            draw.idle_watts += power.idle_watts / holders;
            if (load_.busy_cores[node] > 0)
              NoteBusyCores(subject.machine, power, {node, node + 1}, 1 / holders,
                            draw.partly_used_hosts);
          }
        }
      });
  return draw;
}

}  // namespace batchloop
