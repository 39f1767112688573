#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "simcore/base/limits.h"
#include "simcore/model/workload.h"

namespace batchloop {

// What the readers of logs have in common.

// Each is 0 where the log does not tell it.
struct LoggedSize {
  double cpus = 0;
  double hosts = 0;
  double gpus = 0;
};

// One of the three must be above 0, and none above INT32_MAX.
void SetLoggedSize(const LoggedSize& size, Job& job);
LoggedSize LoggedSizeOf(const Job& job);

// For a job that has its run time. No logged work is lost to the walltime. Without a `limit` above
// 0, the run time stands in for it.
void SetLoggedLimit(double limit, Job& job);

// When it ended on the real machine. A wait that is not recorded counts as none.
double RecordedEnd(const Job& job);

// The nodes on which a job ran, as a host list. It is there only until --warm has used it.
inline constexpr const char* kLoggedNodesAttribute = "logged_nodes";

void CountSkippedRow(std::string_view reason, uint64_t line, Workload& workload);
// Such as "3: it never started (first on line 7)".
std::string Describe(const SkippedRows& rows);

// Fails if the workload has as many jobs as it may.
absl::Status ExpectRoomForJob(const Workload& workload, const Limits& limits);
// Fails if it has none, and says why its rows were skipped.
absl::Status ExpectJobs(const Workload& workload);

}  // namespace batchloop
