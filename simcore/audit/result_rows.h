#pragma once

#include <absl/status/statusor.h>

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/node_set.h"

namespace batchloop {

// A row of jobs.csv or allocations.csv. A number that it lacks is not a number.
struct ResultRow {
  enum class State : uint8_t { kUnknown, kCompleted, kKilled, kRejected, kFailed };

  std::string id;
  double start = 0;
  double finish = 0;
  NodeSet nodes;
  double submission = 0;
  double walltime = 0;
  double least_nodes = 0;
  double max_nodes = 0;
  std::string dependencies;
  State state = State::kUnknown;
  double size = 0;
  double reconfigurations = 0;
  double requeues = 0;
  double suspensions = 0;  // These three are 0 in a table that lacks them.
  double suspended_time = 0;
  double resize_time = 0;
  double earlier_attempts_time = 0;
  double execution_time = 0;
  double wait = 0;
  double turnaround = 0;
  double bounded_slowdown = 0;
  double work_time = 0;
  double recorded_wait = 0;
  double communication_time = 0;
  double communication_slowdown = 0;
  bool ran_at_start = false;
  bool waited_at_start = false;
  bool is_after_window = false;

  bool has_run() const { return !std::isnan(start); }
};

absl::StatusOr<std::vector<ResultRow>> ReadResultRows(const InputFile& file);

}  // namespace batchloop
