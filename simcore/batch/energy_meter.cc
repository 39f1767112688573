#include "simcore/batch/energy_meter.h"

namespace batchloop {

namespace {

Draw SteadyDraw(const MachineState& state, const NodeSet& nodes, double load) {
  Draw draw{.version = state.version()};
  state.power().ForEachPart(
      nodes, [&](const NodeSet& part, const NodeGroup& group, uint32_t index) {
        const uint32_t down = part.Intersection(state.outages().down()).size();
        const PowerState& power = group.power.states[index];
        draw.watts += (part.size() - down) * power.WattsAt(load) + down * group.power.off_watts;
        draw.idle_watts += (part.size() - down) * power.idle_watts;
      });
  return draw;
}

}  // namespace

void EnergyMeter::MeterUntil(double end, const Subject& subject, History& history) {
  const double seconds = end - std::exchange(metered_until_, end);
  if (seconds <= 0 || history.jobs.empty()) return;
  const MachineState& state = subject.state;
  if (std::exchange(version_, state.version()) != state.version()) {
    idle_watts_ = SteadyDraw(state, NodeSet(NodeRange{0, subject.machine.num_nodes()}), 0).watts;
  }
  double watts = idle_watts_;
  bool measured = false;
  subject.jobs.ForEach([&](ActiveJob& job) {
    if (job.held.nodes.empty()) return;
    JobRecord& record = history.jobs[Raw(job.job)];
    if (job.run || subject.ledger.shared()) {
      if (!std::exchange(measured, true)) MeasureLoad(end - seconds / 2, subject, history);
      job.draw = DrawByLoad(subject, job);
    } else if (job.draw.version != state.version()) {
      job.draw = SteadyDraw(state, NodeSet(job.held.nodes), record.job->busy ? 1 : 0);
    }
    record.joules += job.draw.watts * seconds;
    watts += job.draw.watts - job.draw.idle_watts;
  });
  watts_ = watts;
  history.energy.joules += watts * seconds;
  history.energy.peak_watts = std::max(history.energy.peak_watts, watts);
  if (!subject.ledger.all_idle()) history.energy_at_last_end = history.energy;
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
          }
        }
      });
  return draw;
}

}  // namespace batchloop
