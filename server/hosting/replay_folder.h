#pragma once

#include <absl/status/statusor.h>

#include <filesystem>

#include "simcore/model/simulation.h"

namespace batchloop {

struct Replayed {
  Summary summary;
  uint64_t steps = 0;
  // Why the results are the stored ones, and not those of a replay; OK if they are.
  absl::Status obstacle;
};

// Repeats the run of a journal, checks it against that, and writes its results; if it cannot be
// repeated, the stored ones. `path` is the journal or its folder, which stays as it is.
absl::StatusOr<Replayed> ReplayFolder(const std::filesystem::path& path, ResultSink& sink);

}  // namespace batchloop
