#pragma once

#include <string>

#include "simcore/local/loaded_scenario.h"
#include "tests/support/matchers.h"

namespace batchloop {

// As `workload inspect` reads it, with no machine.
inline absl::StatusOr<PreparedWorkload> TryLog(const std::string& text,
                                               const WorkloadOptions& options = {}) {
  const Bundle files = {{"log", text}};
  BundleSource source(files);
  return PrepareWorkload({.workload = "log", .shaping = options}, source);
}

inline std::vector<Job> JobsOfLog(const std::string& text, const WorkloadOptions& options = {}) {
  return Must(TryLog(text, options)).workload.jobs;
}

// Each as "line: reason".
inline std::vector<std::string> SkippedOfLog(const std::string& text) {
  std::vector<std::string> reasons;
  for (const SkippedRows& rows : Must(TryLog(text)).workload.skipped)
    reasons.push_back(fmt::format("{}: {}", rows.first_line, rows.reason));
  return reasons;
}

}  // namespace batchloop
