#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "simcore/history/history.h"
#include "simcore/machine/machine.h"
#include "simcore/model/resize_cost.h"
#include "simcore/model/scenario.h"
#include "simcore/model/summary.h"
#include "simcore/output/elastisim_files.h"

namespace batchloop {

// All that results are made from.
struct RunRecord {
  const Scenario& scenario;
  const ElastiSimFiles& elastisim_files;
  const Episode& episode;
  const Machine& machine;
  const History& history;
  double now = 0;  // on the history's clock
  // Of a flexible job at its preferred size, or kNever if that cannot be told.
  std::function<double(const Job&)> seconds_alone;
  std::optional<Calendar> calendar;  // of the input's clock

  // Whether the results have the columns, tables and figures for cores, memory and GPUs.
  bool has_resources() const {
    return history.names_resources || scenario.options.machine.allocate == Allocate::kShares ||
           !machine.info().partitions.empty() || !history.suspensions.empty();
  }
  // Whether they have the column and the figures for resizes. It looks at all jobs.
  bool has_resizable_jobs() const {
    return std::ranges::any_of(history.jobs, [](const JobRecord& record) {
      return CanBeResized(record.job->request.type);
    });
  }
  // Whether a resource id stands for a core, and not for a node.
  bool counts_cores() const { return scenario.options.machine.allocate == Allocate::kCores; }
  double InputTime(double time) const { return history.origin + time; }
  double SubmissionOf(const JobRecord& record) const {
    return record.job->request.submit_time - history.origin;
  }
};

inline bool HasRun(const JobRecord& record) { return record.ended() && record.start != kNever; }

// The means leave out the jobs whose waits are not the run's own doing, and those submitted outside
// a window of measurement that the user has given.
inline bool IsMeasured(const RunRecord& run, const JobRecord& record) {
  const std::optional<WarmStart>& warm = run.scenario.warm_start;
  const std::optional<TimeSpan>& window = run.scenario.workload.measured;
  if (window && !window->Contains(record.job->request.submit_time)) return false;
  const AtStart at_start = record.job->at_start;
  return at_start == AtStart::kNotSubmitted ||
         (at_start == AtStart::kWaiting && warm && warm->queue_counts);
}

inline bool CountsInMeans(const RunRecord& run, const JobRecord& record) {
  return HasRun(record) && IsMeasured(run, record);
}

}  // namespace batchloop
