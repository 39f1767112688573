#pragma once

#include <absl/status/status.h>

#include <string>

namespace batchloop {

struct ReplayOptions {
  std::string journal;
  std::string out;
};

// `batchloop replay`, `check` and `policies`.
absl::Status RunReplay(const ReplayOptions& options);
absl::Status RunCheck(const std::string& folder);
absl::Status ListPolicies();

}  // namespace batchloop
