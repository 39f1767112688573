#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "simcore/results/run_record.h"

namespace batchloop {

// Of a job that counts in the means.
struct Delay {
  uint32_t job = 0;
  uint32_t user = 0;  // counted from 1 in the order of their first jobs; 0 for none
  double wait = 0;
  double turnaround = 0;
  double slowdown = 0;
};

// In the order of the jobs.
std::vector<Delay> DelaysOf(const RunRecord& run);

// Sets the means, the percentiles and the fairness.
void SummarizeDelays(std::span<const Delay> delays, Summary& summary);

// Over all attempts. A scheduler that suspends jobs can make their waits look short.
double MeanSuspendedTime(const RunRecord& run, std::span<const Delay> delays);

}  // namespace batchloop
