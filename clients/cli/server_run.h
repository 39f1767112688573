#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

#include "clients/cli/run_command.h"

namespace batchloop {

// `token_file` may be empty.
absl::StatusOr<Client> ConnectTo(const std::string& address, ClientOptions options,
                                 const std::string& token_file);

// Gives `run` a simulation on `options.server`, and deletes it afterwards unless it is to be kept
// or can be resumed. Only a run that resumes has no `files`.
absl::Status RunOnServer(const RunOptions& options, const std::optional<Bundle>& files,
                         absl::FunctionRef<absl::Status(Simulation&)> run);

}  // namespace batchloop
