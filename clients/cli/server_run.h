#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

#include "clients/cli/run_command.h"

namespace batchloop {

// Gives `run` a simulation on `options.server`, and clears it away afterwards. Without `files`, the
// inputs are read from the disk.
absl::Status RunOnServer(const RunOptions& options, const std::optional<Bundle>& files,
                         absl::FunctionRef<absl::Status(Simulation&)> run);

}  // namespace batchloop
