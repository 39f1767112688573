#pragma once

#include <algorithm>

#include "simcore/results/run_record.h"

// The times of one job that has run. docs/results.md defines them.

namespace batchloop {

// Its last attempt, less the time for which it was suspended.
inline double ExecutionTime(const JobRecord& record) {
  return std::max(0.0, record.end - record.start - record.suspended_seconds);
}

inline double EarlierAttemptsTime(const JobRecord& record) {
  return record.earlier_execution_seconds + record.earlier_suspended_seconds;
}

// All its stays in the queue.
inline double WaitingTime(const RunRecord& run, const JobRecord& record) {
  const double until_last_start = record.start - run.SubmissionOf(record);
  const double waited = until_last_start - EarlierAttemptsTime(record);
  // What rounding leaves of a job that never waited is no wait.
  return record.requeues > 0 && waited < 1e-14 * record.start ? 0 : waited;
}

inline double TurnaroundTime(const RunRecord& run, const JobRecord& record) {
  return record.end - run.SubmissionOf(record);
}

// What its turnaround is measured against. No choice of a size, and no loss of work, lengthens it.
inline double WorkTime(const RunRecord& run, const JobRecord& record) {
  const double unrepeated =
      record.earlier_execution_seconds - record.repeated_seconds + ExecutionTime(record);
  if (record.job->request.type == JobType::kRigid) return unrepeated;
  const double alone = run.seconds_alone(*record.job);
  return record.cut_short || alone == kNever ? std::min(alone, unrepeated) : alone;
}

// The work counts as at least 10 s, and the result is never below 1.
inline double BoundedSlowdown(double turnaround, double work_time) {
  return std::max(1.0, turnaround / std::max(work_time, kShortestRunForSlowdown));
}

}  // namespace batchloop
