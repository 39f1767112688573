#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "simcore/formats/snapshots/snapshot.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/model/options.h"

namespace batchloop {

// Reads the files of a snapshot, and tells their formats by their content.
//
// `later` has the jobs that are to follow, and comes to share the snapshot's clock. If its own has
// no dates, its times count from the snapshot. Otherwise it loses the jobs that were submitted
// before, and those that the snapshot has take their run times from it.
absl::StatusOr<Snapshot> ReadSnapshot(std::span<const InputFile> files, const ScenarioSpec& options,
                                      Workload& later, Findings& findings);

}  // namespace batchloop
