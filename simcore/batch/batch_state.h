#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "simcore/batch/arrivals.h"
#include "simcore/batch/dependencies.h"
#include "simcore/batch/eligibilities.h"
#include "simcore/batch/job_table.h"
#include "simcore/execution/runtime.h"
#include "simcore/history/recorder.h"
#include "simcore/model/scenario.h"
#include "simcore/resources/outbox.h"
#include "simcore/resources/resources.h"

namespace batchloop {

// The machine and its jobs at one moment, as parts that each guard their own rules. A copy is
// independent, if the engine can be cloned. What changes several parts together stands in
// job_lifecycle.h, stops.h, decision_effects.h and timeline.h; none of those keeps any state.
struct BatchState {
  // `listed` are a part of the scenario's jobs.
  BatchState(std::shared_ptr<const Scenario> to_run, std::span<const Job> listed,
             std::shared_ptr<const Machine> to_run_on, std::unique_ptr<Engine> engine,
             uint64_t run_seed, const Recording& recording);

  // The clock counts from origin(), so that it is as precise in 2024 as in a log that starts at 0.
  double now() const { return runtime.engine->now(); }
  double origin() const { return recorder.history().origin; }
  double input_time() const { return origin() + now(); }

  // A time of the input, from now on, on the clock. A reply's time is rounded, and must still mean
  // "now" when it comes back.
  double ToClock(double time) const {
    return time == input_time() ? now() : std::max(now(), time - origin());
  }

  bool finished() const { return jobs.ended() == recorder.history().num_jobs; }
  Counts counts() const {
    Counts counts = jobs.counts();
    resources.FillCounts(counts);
    recorder.FillCounts(counts);
    return counts;
  }
  Throttle ThrottleOf(JobIndex job) const { return {jobs[job].bandwidth_share, link_shares}; }
  // As its execution tells it, and without one that of its checkpoint.
  double ProgressOf(JobIndex job) const;
  // When the job's walltime is over, on the clock of the input, if it runs from now on.
  double WalltimeEndOf(JobIndex job) const;

  RunContext Context() {
    return {.machine = *machine,
            .settings = *scenario,
            .runtime = runtime,
            .trees = resources.trees(),
            .recorder = recorder};
  }
  template <typename What>
  void Announce(What what) {
    outbox.Add(input_time(), std::move(what));
  }

  std::shared_ptr<const Scenario> scenario;
  std::shared_ptr<const Machine> machine;
  uint64_t seed;

  Arrivals arrivals;
  JobTable jobs;
  Dependencies dependencies;
  Eligibilities eligibilities;
  absl::btree_set<std::pair<double, JobIndex>> cancellations;  // by users, that are still to come
  Resources resources;
  LinkShares link_shares;
  Runtime runtime;
  Recorder recorder;
  Outbox outbox;

  // What is left to do before the clock may move.
  std::vector<Completion> completions;  // that no execution has been told of
  std::vector<JobIndex> to_follow;      // jobs that have stopped or finished as they began
  bool promise_may_be_clear = false;    // so a start or a resize that waits is to be tried again
};

}  // namespace batchloop
