#pragma once

#include <absl/status/statusor.h>

#include <filesystem>

#include "simcore/model/simulation.h"

namespace batchloop {

struct Replayed {
  Summary summary;
  uint64_t steps = 0;
  // Why the run could not be replayed, so that the results are the stored ones. OK after a replay.
  absl::Status obstacle;
};

// Repeats a run from its journal, checks each step against the journal, and writes the results. If
// the run cannot be repeated, writes the stored results. `path` is the journal or its folder, which
// is not changed.
absl::StatusOr<Replayed> ReplayFolder(const std::filesystem::path& path, ResultSink& sink);

}  // namespace batchloop
