#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "simcore/model/job.h"

namespace batchloop {

// Two waits of one job: the recorded one and the simulated one, or those of two runs.
struct WaitPair {
  const JobRequest* request = nullptr;
  double reference = 0;
  double wait = 0;
};

// The mean waits of the jobs of one period, partition, QOS or class of sizes.
struct WaitGroup {
  nlohmann::ordered_json name;  // For a period, its start. Null for all the smallest groups.
  uint64_t jobs = 0;
  double reference = 0;
  double wait = 0;
};

struct WaitBreakdown {
  const char* key = "";  // in summary.json
  std::vector<WaitGroup> groups;
};

inline constexpr std::array kWaitPercentiles = {10, 25, 50, 75, 90, 95, 99};

// How far the waits of the same jobs lie apart. docs/results.md defines the figures.
struct WaitComparison {
  double mean_reference = 0;
  double mean_wait = 0;
  // In seconds, by their keys in summary.json. A breakdown has one only with two groups or more.
  Named<double> gaps;
  std::array<double, kWaitPercentiles.size()> reference_percentiles{};
  std::array<double, kWaitPercentiles.size()> wait_percentiles{};
  std::vector<WaitBreakdown> breakdowns;
};

// A round length of time that cuts the span of the submissions into a few dozen periods.
double PeriodFor(double first_submission, double last_submission);

// `pairs` must not be empty.
WaitComparison CompareWaits(std::span<const WaitPair> pairs, double period_seconds);

}  // namespace batchloop
