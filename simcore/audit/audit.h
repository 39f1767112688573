#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/formats/input_source.h"

namespace batchloop {

struct Audit {
  uint64_t jobs = 0;
  uint64_t allocations = 0;
  uint64_t violations = 0;
  std::vector<std::string> examples;  // the first violations
};

// Checks the result files in `folder` against the rules that every schedule must keep. It shares no
// code with the simulator's own checks.
absl::StatusOr<Audit> AuditResults(const std::string& folder, InputSource& source);

}  // namespace batchloop
