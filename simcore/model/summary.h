#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "simcore/model/scenario.h"

namespace batchloop {

inline constexpr double kShortestRunForSlowdown = 10;

// The figures of summary.json; docs/results.md defines them.
struct Summary {
  uint64_t jobs = 0;
  uint64_t completed = 0;
  uint64_t killed = 0;
  uint64_t rejected = 0;
  uint64_t failed = 0;
  uint64_t unfinished = 0;
  uint64_t skipped = 0;
  std::vector<SkippedRows> skipped_rows;
  double makespan = 0;
  double mean_waiting_time = 0;
  double mean_turnaround_time = 0;
  double mean_bounded_slowdown = 0;
  double utilization = 0;
  uint64_t reconfigurations = 0;
  uint64_t requeues = 0;
  // With power data.
  std::optional<double> energy_joules;
  std::optional<double> idle_energy_joules;
  std::optional<double> peak_watts;
  // If the log has them.
  std::optional<double> mean_recorded_waiting_time;

  bool operator==(const Summary&) const = default;
};

}  // namespace batchloop
