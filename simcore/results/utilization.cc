#include "simcore/results/utilization.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <tuple>
#include <vector>

#include "simcore/base/ratio.h"
#include "simcore/results/held_nodes.h"
#include "simcore/results/period_shares.h"
#include "simcore/results/useful_work.h"

namespace batchloop {

namespace {

// The cores that are held include those that lie idle on a job's whole nodes.
enum Resource : uint8_t { kHeldCores, kCores, kGpus, kMemory, kNumResources };

// Of one node.
using Amounts = std::array<uint64_t, kNumResources>;
// Of many nodes. Held cores count here as parts of their nodes, so that all nodes weigh the same.
using Sums = std::array<double, kNumResources>;

Amounts CapacityOf(const HostKind& kind) {
  return {kind.cores, kind.cores, kind.gpus, kind.memory_bytes};
}

void AddTo(Sums& sums, const Amounts& each, const HostKind& kind, double weight) {
  sums[kHeldCores] += weight * (static_cast<double>(each[kHeldCores]) / kind.cores);
  for (const Resource resource : {kCores, kGpus, kMemory})
    sums[resource] += weight * static_cast<double>(each[resource]);
}

// The Sums, times the seconds for which they were in use.
struct SecondsOfUse {
  Sums in_run{};
  Sums in_window{};

  void Add(const TimeSpan& span, const TimeSpan& window, const Sums& each_second, double sign) {
    const double within = span.Within(window).seconds();
    for (size_t i = 0; i < kNumResources; ++i) {
      in_run[i] += sign * span.seconds() * each_second[i];
      in_window[i] += sign * within * each_second[i];
    }
  }
};

// So much of each of some equal nodes is in use from `start` up to `end`.
struct Use {
  double start = 0;
  double end = 0;
  NodeRange nodes;
  const HostKind* kind = nullptr;
  Amounts each{};
  uint32_t period = 0;  // unless it is the memory of a suspended job
};

template <typename Visitor>
void ForEachUse(const RunRecord& run, Visitor visit) {
  const auto visit_nodes = [&](double start, double end, const NodeSet& nodes,
                               const NodeShare& share, bool whole_nodes, uint32_t period) {
    ForEachKind(run.machine, nodes.ranges(), [&](NodeRange range, const HostKind& kind) {
      visit(Use{start,
                std::min(end, run.now),
                range,
                &kind,
                {whole_nodes ? kind.cores : share.cores, share.cores, share.gpus,
                 kind.memory_bytes > 0 ? share.memory : 0},
                period});
    });
  };
  HeldNodes held;
  PeriodShares shares(run);
  for (uint32_t index = 0; index < run.history.periods.size(); ++index) {
    const Period& period = run.history.periods[index];
    const bool whole_nodes = shares.HasWholeNodes(index);
    for (const HeldShare& part : shares.In(index, held.In(period)))
      visit_nodes(period.start, period.end, part.nodes, part.share, whole_nodes, index);
  }
  for (const SuspendedSpan& span : run.history.suspensions) {
    ForEachKeptMemory(span, [&](const NodeSet& nodes, uint64_t bytes) {
      visit_nodes(span.start, span.end, nodes, {.memory = bytes}, false, 0);
    });
  }
}

// Follows by how much the jobs together use more than their nodes have.
class Overload {
 public:
  const Sums& excess() const { return excess_; }

  void Apply(const Use& use, bool begins) {
    const auto first = SplitAt(use.nodes.begin);
    const auto last = SplitAt(use.nodes.end);
    for (auto stretch = first; stretch != last; ++stretch) {
      const double nodes = std::next(stretch)->first - stretch->first;
      Amounts& load = stretch->second;
      AddTo(excess_, Beyond(load, *use.kind), *use.kind, -nodes);
      for (size_t i = 0; i < kNumResources; ++i)
        load[i] = begins ? load[i] + use.each[i] : load[i] - use.each[i];
      AddTo(excess_, Beyond(load, *use.kind), *use.kind, nodes);
    }
    for (const auto edge : {last, first}) {
      if (edge != loads_.begin() && std::prev(edge)->second == edge->second) loads_.erase(edge);
    }
  }

 private:
  using Loads = std::map<uint32_t, Amounts>;

  static Amounts Beyond(Amounts load, const HostKind& kind) {
    const Amounts capacity = CapacityOf(kind);
    for (size_t i = 0; i < kNumResources; ++i) load[i] -= std::min(load[i], capacity[i]);
    return load;
  }

  Loads::iterator SplitAt(uint32_t node) {
    return loads_.try_emplace(node, std::prev(loads_.upper_bound(node))->second).first;
  }

  Loads loads_ = {{0, Amounts{}}};  // each holds from its node up to the next one's
  Sums excess_{};
};

// With oversubscription, what is in use several times at once is to count once.
void SubtractOverload(const RunRecord& run, const TimeSpan& window, SecondsOfUse& seconds) {
  struct Change {
    double time;
    bool begins;
    size_t use;
    auto operator<=>(const Change&) const = default;
  };
  std::vector<Use> uses;
  std::vector<Change> changes;
  ForEachUse(run, [&](const Use& use) {
    if (use.end <= use.start) return;
    changes.push_back({use.start, true, uses.size()});
    changes.push_back({use.end, false, uses.size()});
    uses.push_back(use);
  });
  std::sort(changes.begin(), changes.end());
  Overload overload;
  double since = 0;
  for (const Change& change : changes) {
    seconds.Add({since, change.time}, window, overload.excess(), -1);
    since = change.time;
    overload.Apply(uses[change.use], change.begins);
  }
}

Sums CapacityOfMachine(const Machine& machine) {
  Sums capacity{};
  const NodeRange all{0, machine.num_nodes()};
  ForEachKind(machine, {&all, 1}, [&capacity](NodeRange range, const HostKind& kind) {
    AddTo(capacity, CapacityOf(kind), kind, range.size());
  });
  return capacity;
}

}  // namespace

double PartOfNodes(double node_seconds, double nodes, const TimeSpan& span) {
  // Rounding can lift a machine that is always full just above 1.
  return std::clamp(Ratio(node_seconds, span.seconds() * nodes), 0.0, 1.0);
}

std::vector<NodeTime> SummarizeUtilization(const RunRecord& run, const MeasurementWindow& window,
                                           Summary& summary) {
  const History& history = run.history;
  SecondsOfUse seconds;
  std::vector<double> shared_nodes(history.shares.empty() ? 0 : history.periods.size());
  if (run.has_resources()) {
    ForEachUse(run, [&](const Use& use) {
      Sums each_second{};
      AddTo(each_second, use.each, *use.kind, use.nodes.size());
      seconds.Add({use.start, use.end}, window.span, each_second, 1);
      if (!shared_nodes.empty() && use.each[kHeldCores] > 0)
        shared_nodes[use.period] += each_second[kHeldCores];
    });
  }

  const UsefulWork work(run);
  std::vector<NodeTime> of_jobs(history.jobs.size());
  NodeTime all;
  for (uint32_t index = 0; index < history.periods.size(); ++index) {
    const Period& period = history.periods[index];
    const double nodes = shared_nodes.empty() ? period.num_nodes : shared_nodes[index];
    const TimeSpan held{period.start, std::min(period.end, run.now)};
    const TimeSpan kept = work.KeptIn(index);
    const NodeTime time{
        held.seconds() * nodes, kept.seconds() * nodes, held.Within(window.span).seconds() * nodes,
        kept.Within(window.span).seconds() * nodes, work.SecondsLostIn(index) * nodes};
    of_jobs[Raw(period.job)].Add(time);
    all.Add(time);
  }
  seconds.in_run[kHeldCores] = all.held;
  seconds.in_window[kHeldCores] = all.held_in_window;
  if (run.scenario.options.allow_oversubscription) {
    SubtractOverload(run, window.span, seconds);
    const double in_run = Ratio(seconds.in_run[kHeldCores], all.held);
    const double in_window = Ratio(seconds.in_window[kHeldCores], all.held_in_window);
    const auto scale = [=](NodeTime& time) {
      time = {time.held * in_run, time.useful * in_run, time.held_in_window * in_window,
              time.useful_in_window * in_window, time.lost * in_run};
    };
    std::ranges::for_each(of_jobs, scale);
    scale(all);
  }

  const double nodes = run.machine.num_nodes();
  summary.makespan = window.run.seconds();
  summary.utilization = PartOfNodes(seconds.in_run[kHeldCores], nodes, window.run);
  summary.useful_utilization = PartOfNodes(all.useful, nodes, window.run);
  summary.lost_node_seconds = all.lost;
  summary.window_utilization = PartOfNodes(seconds.in_window[kHeldCores], nodes, window.span);
  summary.window_useful_utilization = PartOfNodes(all.useful_in_window, nodes, window.span);
  if (!run.has_resources()) return of_jobs;
  const Sums capacity = CapacityOfMachine(run.machine);
  for (const auto& [resource, in_run, in_window] :
       {std::tuple{kCores, &summary.core_utilization, &summary.window_core_utilization},
        {kGpus, &summary.gpu_utilization, &summary.window_gpu_utilization},
        {kMemory, &summary.memory_utilization, &summary.window_memory_utilization}}) {
    if (resource != kCores && (run.counts_cores() || capacity[resource] == 0)) continue;
    *in_run = PartOfNodes(seconds.in_run[resource], capacity[resource], window.run);
    *in_window = PartOfNodes(seconds.in_window[resource], capacity[resource], window.span);
  }
  return of_jobs;
}

}  // namespace batchloop
