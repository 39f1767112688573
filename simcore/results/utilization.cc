#include "simcore/results/utilization.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <vector>

#include "simcore/results/held_nodes.h"
#include "simcore/results/period_shares.h"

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

// So much of each of some equal nodes is in use from `start` up to `end`.
struct Use {
  double start = 0;
  double end = 0;
  NodeRange nodes;
  const HostKind* kind = nullptr;
  Amounts each{};
};

template <typename Visitor>
void ForEachUse(const RunRecord& run, Visitor visit) {
  const auto visit_nodes = [&](double start, double end, const NodeSet& nodes,
                               const NodeShare& share, bool whole_nodes) {
    ForEachKind(run.machine, nodes.ranges(), [&](NodeRange range, const HostKind& kind) {
      visit(Use{start,
                std::min(end, run.now),
                range,
                &kind,
                {whole_nodes ? kind.cores : share.cores, share.cores, share.gpus,
                 kind.memory_bytes > 0 ? share.memory : 0}});
    });
  };
  HeldNodes held;
  PeriodShares shares(run);
  for (uint32_t index = 0; index < run.history.periods.size(); ++index) {
    const Period& period = run.history.periods[index];
    const bool whole_nodes = shares.HasWholeNodes(index);
    for (const HeldShare& part : shares.In(index, held.In(period)))
      visit_nodes(period.start, period.end, part.nodes, part.share, whole_nodes);
  }
  for (const SuspendedSpan& span : run.history.suspensions) {
    ForEachKeptMemory(span, [&](const NodeSet& nodes, uint64_t bytes) {
      visit_nodes(span.start, span.end, nodes, {.memory = bytes}, false);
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
void SubtractOverload(const RunRecord& run, Sums& seconds) {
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
    for (size_t i = 0; i < kNumResources; ++i)
      seconds[i] -= (change.time - since) * overload.excess()[i];
    since = change.time;
    overload.Apply(uses[change.use], change.begins);
  }
}

}  // namespace

void SummarizeUtilization(const RunRecord& run, Summary& summary) {
  const History& history = run.history;
  const auto extend_makespan = [&](double end) {
    // After a warm start, the first submission lies before the run.
    const double first = std::max(0.0, run.SubmissionOf(history.jobs.front()));
    summary.makespan = std::max(summary.makespan, end - first);
  };
  double node_seconds = 0;
  for (const Period& period : history.periods) {
    const double end = std::min(period.end, run.now);
    node_seconds += (end - period.start) * period.num_nodes;
    extend_makespan(end);
  }
  for (const SuspendedSpan& span : history.suspensions)
    extend_makespan(std::min(span.end, run.now));

  Sums seconds{};
  if (run.has_resources()) {
    ForEachUse(run, [&seconds](const Use& use) {
      AddTo(seconds, use.each, *use.kind, (use.end - use.start) * use.nodes.size());
    });
  }
  // The plain sum does not depend on how the nodes of a period are split up, to the last bit.
  if (history.shares.empty()) seconds[kHeldCores] = node_seconds;
  if (run.scenario.options.allow_oversubscription) SubtractOverload(run, seconds);

  const auto part_of = [&](Resource resource, double capacity) {
    // Rounding can lift a machine that is always full just above 1.
    return summary.makespan > 0
               ? std::clamp(seconds[resource] / (summary.makespan * capacity), 0.0, 1.0)
               : 0;
  };
  summary.utilization = part_of(kHeldCores, run.machine.num_nodes());
  if (!run.has_resources()) return;
  Sums capacity{};
  const NodeRange all{0, run.machine.num_nodes()};
  ForEachKind(run.machine, {&all, 1}, [&capacity](NodeRange range, const HostKind& kind) {
    AddTo(capacity, CapacityOf(kind), kind, range.size());
  });
  summary.core_utilization = part_of(kCores, capacity[kCores]);
  if (run.counts_cores()) return;
  if (capacity[kGpus] > 0) summary.gpu_utilization = part_of(kGpus, capacity[kGpus]);
  if (capacity[kMemory] > 0) summary.memory_utilization = part_of(kMemory, capacity[kMemory]);
}

}  // namespace batchloop
