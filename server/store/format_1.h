#pragma once

#include <absl/status/statusor.h>

#include "server/store/stored_run.h"
#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// Format 1 kept a client's files as they came, and had no status and no jobs in its journal.

// Resolves such files to what they meant when they were stored. It runs in a worker. A correction
// that makes a reader or a transform give anything else for an input that format 1 accepted is
// undone here, and nowhere else; the folders in tests/data/stored fail until it is.
absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadFormat1(const ScenarioSpec& spec,
                                                                  const Bundle& files,
                                                                  const Limits& limits);

// Puts the resolved scenario into the folder, once a replay of all steps has borne it out. The
// client's files stay beside it. After a failure or a crash, the folder opens as before.
absl::Status MigrateFormat1(StoredRun& run, Upload& upload, RecordSource scenario,
                            RecordSource episode);

}  // namespace batchloop
