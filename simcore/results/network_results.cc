#include "simcore/results/network_results.h"

#include <algorithm>
#include <tuple>

#include "simcore/model/result_files.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/held_nodes.h"
#include "simcore/results/job_times.h"
#include "simcore/results/table_headers.h"

namespace batchloop {
namespace {

// Adds a job to `nodes` if `sign` is 1, and takes one off them if it is -1.
int64_t ChangeInBusyNodes(const NodeSet& nodes, int64_t sign, std::vector<int64_t>& jobs_on) {
  int64_t change = 0;
  ForEachNode(nodes, [&](uint32_t node) {
    const int64_t before = std::exchange(jobs_on[node], jobs_on[node] + sign);
    change += (jobs_on[node] > 0 ? 1 : 0) - (before > 0 ? 1 : 0);
  });
  return change;
}

// Of nodes that are idle in a group whose ports a job owns, and so can take only small jobs.
double StrandedNodeSeconds(const RunRecord& run) {
  const std::vector<NodeSet>& groups = run.machine.info().network_groups;
  const std::vector<Period>& periods = run.history.periods;
  std::vector<std::tuple<double, int64_t, uint32_t>> changes;
  std::vector<NodeSet> nodes_by_period;
  HeldNodes held;
  for (uint32_t period = 0; period < periods.size(); ++period) {
    nodes_by_period.push_back(held.In(periods[period]));
    changes.emplace_back(periods[period].start, 1, period);
    changes.emplace_back(std::min(periods[period].end, run.now), -1, period);
  }
  std::sort(changes.begin(), changes.end());

  struct Group {
    int64_t busy = 0;
    int64_t owners = 0;
    double since = 0;
  };
  std::vector<Group> states(groups.size());
  // Only where nodes are shared: the number of jobs on each.
  const bool shared = !run.history.shares.empty() || run.scenario.options.allow_oversubscription;
  std::vector<int64_t> jobs_on(shared ? run.machine.num_nodes() : 0);
  double stranded = 0;
  for (const auto& [time, sign, period] : changes) {
    const NodeSet& nodes = nodes_by_period[period];
    for (const uint32_t index : BlocksTouching(nodes, groups.front().size())) {
      Group& group = states[index];
      const double seconds = time - std::exchange(group.since, time);
      if (group.owners > 0)
        stranded +=
            seconds * static_cast<double>(std::max<int64_t>(0, groups[index].size() - group.busy));
      const NodeSet inside = nodes.Intersection(groups[index]);
      group.busy += shared ? ChangeInBusyNodes(inside, sign, jobs_on) : sign * inside.size();
      if (run.history.layouts.contains(period)) group.owners += sign;
    }
  }
  return stranded;
}

}  // namespace

double CommunicationSlowdown(const JobRecord& record, const NetworkUse& use) {
  const double run_time = ExecutionTime(record);
  const double unhindered = std::max(0.0, run_time - use.seconds) + use.ideal_seconds;
  return use.seconds > use.ideal_seconds && unhindered > 0 ? std::max(1.0, run_time / unhindered)
                                                           : 1;
}

void SummarizeNetwork(const RunRecord& run, Summary& summary) {
  const History& history = run.history;
  summary.offloaded_operations = CountOf(history.network_use.offloaded);
  summary.offload_fallbacks = CountOf(history.network_use.fallbacks);
  for (const auto& [job, network] : history.networks) summary.rewirings += network.rewirings;
  if (summary.makespan <= 0) return;

  double seconds = 0;
  double excess = 0;
  for (const auto& [job, network] : history.networks) {
    const JobRecord& record = history.jobs[Raw(job)];
    if (!CountsInMeans(run, record)) continue;
    seconds += network.last_attempt.seconds;
    excess += CommunicationSlowdown(record, network.last_attempt) - 1;
  }
  if (seconds > 0) {
    const auto jobs = static_cast<double>(std::ranges::count_if(
        history.jobs, [&run](const JobRecord& record) { return CountsInMeans(run, record); }));
    summary.mean_communication_time = seconds / jobs;
    summary.mean_communication_slowdown = 1 + excess / jobs;
  }
  const std::optional<Topology>& topology = run.machine.topology();
  if (topology && topology->is_dragonfly() && run.scenario.options.engine == EngineKind::kFast) {
    const double capacity =
        topology->link_bandwidth * topology->ports_per_group * topology->num_groups();
    summary.global_link_utilization =
        history.network_use.global_bytes / (capacity * summary.makespan);
  }
  if (run.machine.info().reconfigurable)
    summary.mean_stranded_nodes = StrandedNodeSeconds(run) / summary.makespan;
}

absl::Status WriteLayouts(const RunRecord& run, ResultSink& sink) {
  if (!run.machine.info().reconfigurable) return absl::OkStatus();
  CsvFile file(sink, kLinksFile);
  file.Cell(kLinksHeader).EndRow();
  for (const auto& [index, layout] : run.history.layouts) {
    const Period& period = run.history.periods[index];
    if (period.end == kNever) continue;
    for (const GroupLinks& links : layout) {
      file.Text(run.history.jobs[Raw(period.job)].job->request.id);
      file.Number(run.InputTime(period.start)).Number(run.InputTime(period.end));
      file.Count(links.group).Count(links.other_group).Count(links.count).EndRow();
    }
  }
  return file.Finish();
}

}  // namespace batchloop
