#pragma once

#include <absl/status/status.h>

#include <string>

#include "simcore/results/result_directory.h"

namespace batchloop {

struct ReplayOptions {
  std::string journal;
  std::string out;
};

// Commits and prints the results of a stored run. If that is unfinished, they spare whole ones.
absl::Status PublishStoredResults(ResultDirectory& results, const Summary& summary,
                                  const std::string& out);

// `batchloop replay`, `check` and `policies`.
absl::Status RunReplay(const ReplayOptions& options);
absl::Status RunCheck(const std::string& folder);
absl::Status ListPolicies();

}  // namespace batchloop
