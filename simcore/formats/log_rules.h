#pragma once

#include <algorithm>
#include <string_view>

#include "simcore/model/scenario.h"

namespace batchloop {

// What the readers of logs have in common.

// No logged work is lost to a walltime, unless `kill_at_request`. A request of 0 or less is none.
inline Job LoggedJob(double submit_time, double run_time, double request, uint32_t size,
                     bool kill_at_request) {
  return {.request = {.submit_time = submit_time,
                      .walltime =
                          kill_at_request && request > 0 ? request : std::max(request, run_time),
                      .nodes = {size, size}},
          .run_time = run_time,
          .busy = true};
}

inline void CountSkippedRow(std::string_view reason, uint64_t line, Workload& workload) {
  std::vector<SkippedRows>& skipped = workload.skipped;
  auto rows = std::find_if(skipped.begin(), skipped.end(),
                           [reason](const SkippedRows& known) { return known.reason == reason; });
  if (rows == skipped.end()) rows = skipped.insert(rows, {std::string(reason), 0, line});
  ++rows->count;
}

}  // namespace batchloop
