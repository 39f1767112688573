#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "simcore/formats/text/input_source.h"

namespace batchloop {

struct Audit {
  uint64_t jobs = 0;
  uint64_t allocations = 0;
  uint64_t violations = 0;
  std::vector<std::string> examples;  // the first violations
  bool partial = false;               // the run has not come to its end
  uint64_t unfinished = 0;
  std::vector<std::string> resaved;  // files that only their content speaks for

  void Add(std::string violation);
};

// Checks that the result files in `folder` are whole, agree with each other, and keep the rules
// that every schedule must keep. It shares no code with the simulator's own checks.
absl::StatusOr<Audit> AuditResults(const std::string& folder, InputSource& source);

}  // namespace batchloop
