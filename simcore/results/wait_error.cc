#include "simcore/results/wait_error.h"

#include <algorithm>

#include "simcore/results/job_times.h"
#include "simcore/results/wait_comparison.h"

namespace batchloop {

nlohmann::ordered_json WaitErrorOf(const RunRecord& run) {
  std::vector<WaitPair> pairs;
  uint64_t not_run = 0;
  double first = kNever;
  double last = -kNever;
  for (const JobRecord& record : run.history.jobs) {
    const Job& job = *record.job;
    if (job.recorded_wait < 0) continue;
    first = std::min(first, job.request.submit_time);
    last = std::max(last, job.request.submit_time);
    if (CountsInMeans(run, record)) {
      pairs.push_back({&job.request, job.recorded_wait, WaitingTime(run, record)});
    } else if (record.ended() && !HasRun(record) && IsMeasured(run, record)) {
      ++not_run;
    }
  }
  if (pairs.empty()) return nullptr;

  const double period = PeriodFor(first, last);
  const WaitComparison comparison = CompareWaits(pairs, period);
  nlohmann::ordered_json error = {{"jobs", pairs.size()},
                                  {"jobs_not_run", not_run},
                                  {"recorded", comparison.mean_reference},
                                  {"simulated", comparison.mean_wait},
                                  {"period_seconds", period}};
  for (const auto& [key, seconds] : comparison.gaps) error["gaps"][key] = seconds;
  for (size_t i = 0; i < kWaitPercentiles.size(); ++i) {
    error["percentiles"].push_back({{"group", kWaitPercentiles[i]},
                                    {"recorded", comparison.reference_percentiles[i]},
                                    {"simulated", comparison.wait_percentiles[i]}});
  }
  for (const auto& [key, groups] : comparison.breakdowns) {
    for (const WaitGroup& group : groups) {
      error[key].push_back({{"group", group.name},
                            {"jobs", group.jobs},
                            {"recorded", group.reference},
                            {"simulated", group.wait}});
    }
  }
  return error;
}

}  // namespace batchloop
