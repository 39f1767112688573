#pragma once

#include "simcore/history/history.h"
#include "simcore/machine/machine.h"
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

  double InputTime(double time) const { return history.origin + time; }
  double SubmissionOf(const JobRecord& record) const {
    return record.job->request.submit_time - history.origin;
  }
};

inline bool HasRun(const JobRecord& record) { return record.ended() && record.start != kNever; }

// The turnaround over the run time, where a run counts as at least 10 s; never below 1.
inline double BoundedSlowdown(double turnaround, double run_time) {
  return std::max(1.0, turnaround / std::max(run_time, kShortestRunForSlowdown));
}

}  // namespace batchloop
