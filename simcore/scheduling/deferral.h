#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <optional>
#include <string>
#include <vector>

#include "simcore/scheduling/cluster_view.h"
#include "simcore/scheduling/grid_options.h"
#include "simcore/scheduling/load_forecast.h"
#include "simcore/scheduling/run_time_guess.h"

namespace batchloop {

// Keeps new jobs out of the queue until their cleanest or cheapest start, and never for longer than
// the parameter `defer` allows. A job then takes the place that it would have had, so any policy
// that reads the view's queue works as it is. docs/energy.md has the rules.
class Deferral {
 public:
  Deferral(const GridOptions& options, const SimulationInfo& info, const JobWatts& watts);
  // Its forecasts point to its slots.
  Deferral(const Deferral&) = delete;
  Deferral& operator=(const Deferral&) = delete;

  // Call it before the view takes in the reply, and forgets the jobs that have ended.
  void NoteEnds(const StepReply& reply, const ClusterView& view);
  // Call it before the policy's pass.
  void Update(const StepReply& reply, ClusterView& view);

  std::vector<std::string> Warnings() const;

 private:
  // A job that has been submitted and has not ended.
  struct Entry {
    uint32_t pool = 0;
    double nodes = 0;         // A share counts as its largest part of any resource of its node.
    double seconds = 0;       // as guessed
    double release = kNever;  // only while it is deferred
  };

  // The nodes that are eligible for some jobs. Pools may overlap.
  struct Pool {
    NodeSet nodes;
    std::vector<double> part_of;           // for each pool, the part of it that lies in this one
    std::optional<LoadForecast> forecast;  // made when it is first needed in a slot
  };

  Entry EntryOf(JobIndex index, const ClusterView& view);
  uint32_t PoolOf(JobIndex job, const ClusterView& view);
  const LoadForecast& ForecastOf(uint32_t index, const ClusterView& view);
  LoadForecast::Nodes CapacityOf(const NodeSet& nodes, const ClusterView& view) const;
  double ExpectedEnd(JobIndex index, const Entry& entry, const ClusterView& view) const;
  void DropForecasts();

  // Defers the job, which is in the queue but not among `entries_`, or leaves it there.
  void Place(JobIndex job, Entry entry, double latest_end, ClusterView& view);
  // The last slot in which the job may be released, and 0 if it must not be deferred.
  int LastSlotFor(JobIndex job, const Entry& entry, double latest_end,
                  const ClusterView& view) const;
  // The best of the open slots from `first` to `last`, if it saves enough against the first.
  int BestSlot(const Entry& entry, int first, int last, const LoadForecast::Openings* open,
               double now) const;
  void Release(JobIndex job, ClusterView& view);
  void ReleaseAllIn(uint32_t pool, ClusterView& view);
  void KeepRunFromGrowingAtALoss(ClusterView& view);

  GridOptions options_;
  uint64_t num_jobs_;
  double watts_at_rest_;
  double watts_per_node_;
  SignalSlots slots_;
  RunTimeGuess guess_;
  std::vector<Pool> pools_;
  absl::flat_hash_map<uint32_t, uint32_t> pool_of_family_;
  absl::btree_map<JobIndex, Entry> entries_;
  absl::btree_set<std::pair<double, JobIndex>> releases_;
  double asked_ = -kNever;
  bool has_deferred_any_ = false;
  bool has_spared_idle_power_ = false;
};

}  // namespace batchloop
