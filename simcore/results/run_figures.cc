#include "simcore/results/run_figures.h"

#include <algorithm>

#include "simcore/results/grid_figures.h"
#include "simcore/results/network_results.h"

namespace batchloop {

namespace {

void SummarizeResizes(const RunRecord& run, Summary& summary) {
  if (!run.has_resizable_jobs()) return;
  double cost = 0;
  double lost = 0;
  for (const JobRecord& record : run.history.jobs) {
    cost = std::max(cost, record.job->hidden->resize_cost);
    lost += record.resize_seconds;
  }
  double node_seconds = 0;
  for (const Period& period : run.history.periods)
    node_seconds += (std::min(period.end, run.now) - period.start) * period.num_nodes;
  summary.resize_cost = cost;
  summary.resize_time = lost;
  summary.resize_share = node_seconds > 0 ? run.history.resize_node_seconds / node_seconds : 0;
}

Summary CountJobs(const RunRecord& run) {
  const Workload& workload = run.scenario.workload;
  Summary summary{.jobs = run.history.num_jobs, .skipped_rows = workload.skipped};
  for (const SkippedRows& rows : workload.skipped) summary.skipped += rows.count;

  Counts counts;
  double job_joules = 0;
  double recorded_waits = 0;
  double jobs_recorded = 0;
  for (const JobRecord& record : run.history.jobs) {
    summary.reconfigurations += record.reconfigurations;
    summary.requeues += record.requeues;
    job_joules += record.joules;
    if (record.ended()) ++counts.OfOutcome(record.outcome);
    if (CountsInMeans(run, record) && record.job->recorded_wait >= 0) {
      recorded_waits += record.job->recorded_wait;
      ++jobs_recorded;
    }
  }
  if (jobs_recorded > 0) summary.mean_recorded_waiting_time = recorded_waits / jobs_recorded;
  if (run.machine.has_power()) {
    AddGridFigures(run, summary);
    const Energy& energy = run.history.energy_at_last_end;
    summary.energy_joules = energy.joules;
    summary.idle_energy_joules = std::max(0.0, energy.joules - job_joules);
    summary.peak_watts = energy.peak_watts;
  }
  if (run.machine.has_power() && !run.scenario.grid.power_cap.empty()) {
    summary.seconds_over_power_cap = run.history.cap_excess.seconds;
    summary.watts_over_power_cap = run.history.cap_excess.most_watts;
  }
  summary.completed = counts.completed;
  summary.killed = counts.killed;
  summary.rejected = counts.rejected;
  summary.failed = counts.failed;
  summary.unfinished = summary.jobs - counts.ended();
  summary.suspensions = run.history.suspensions.size();
  return summary;
}

}  // namespace

RunFigures FiguresOf(const RunRecord& run) {
  RunFigures figures{CountJobs(run), WindowOf(run), DelaysOf(run)};
  SummarizeDelays(figures.delays, figures.summary);
  figures.node_times = SummarizeUtilization(run, figures.window, figures.summary);
  SummarizeNetwork(run, figures.summary);
  SummarizeResizes(run, figures.summary);
  return figures;
}

}  // namespace batchloop
