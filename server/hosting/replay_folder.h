#pragma once

#include <absl/status/statusor.h>

#include <filesystem>

#include "simcore/model/simulation.h"

namespace batchloop {

struct Replayed {
  Summary summary;
  uint64_t steps = 0;
};

// Repeats the run of a journal, checks it against that, and writes its results. `path` is the
// journal or its folder, which stays as it is.
absl::StatusOr<Replayed> ReplayFolder(const std::filesystem::path& path, ResultSink& sink);

}  // namespace batchloop
