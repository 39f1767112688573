#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace batchloop {

// SimGrid reports many faults of a platform by aborting, after which the process cannot go on.
// `handler` then gets the fault as INVALID_ARGUMENT, and must end the process. The default one
// prints the message and exits with status 2.
void SetSimGridAbortHandler(std::function<void(const absl::Status&)> handler);

// Turns SimGrid's own words into a message for the user.
using FaultDescriber = absl::FunctionRef<std::string(const std::string&)>;

// Runs `call`, which uses SimGrid. An exception comes back as INVALID_ARGUMENT; an abort or a crash
// goes to the handler.
absl::Status GuardSimGrid(FaultDescriber describe, absl::FunctionRef<void()> call);

// Starts SimGrid with its log diverted, so that its last words can be read. Call it once.
void StartSimGrid();

}  // namespace batchloop
