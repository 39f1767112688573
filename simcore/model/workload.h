#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "simcore/model/job.h"
#include "simcore/model/summary.h"
#include "simcore/model/time_span.h"

namespace batchloop {

// Ties a workload's clock to dates.
struct Calendar {
  double unix_start = 0;  // the Unix time at which the clock shows 0
  std::string zone;       // of a date that names none, such as "Europe/Paris"; empty for UTC
};

// All of a workload but its jobs. It is a struct of its own so that a few of the jobs can get a
// whole copy of it, without a copy of the other jobs.
struct WorkloadHeader {
  std::string file;  // for messages
  std::vector<SkippedRows> skipped;
  uint32_t machine_size = 0;          // as a log's header gives it, or 0
  bool counts_cpus = false;           // true for a log whose sizes are not yet nodes
  bool has_one_cpu_per_node = false;  // if the header says so, the sizes may as well be nodes
  std::optional<Calendar> calendar;   // if the file states one
  // In this time, a log has all the work that its machine had. Other workloads have no such time.
  std::optional<TimeSpan> logged;
  std::optional<TimeSpan> measured;  // the window of measurement, if the user has given one
};

struct Workload : WorkloadHeader {
  std::vector<Job> jobs;  // in the order of submission
};

// Ties keep their order.
inline void SortBySubmission(std::vector<Job>& jobs) {
  const auto earlier = [](const Job& a, const Job& b) {
    return a.request.submit_time < b.request.submit_time;
  };
  if (!std::is_sorted(jobs.begin(), jobs.end(), earlier)) {
    std::stable_sort(jobs.begin(), jobs.end(), earlier);
  }
}

}  // namespace batchloop
