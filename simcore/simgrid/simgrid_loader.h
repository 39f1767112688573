#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "simcore/model/platform_spec.h"

namespace batchloop {

// Starts SimGrid, has it parse the platform from memory, and runs `then` under the same guard. A
// fault names the user's file and line. Call it once in a process.
absl::Status LoadIntoSimGrid(const PlatformSpec& spec, absl::FunctionRef<void()> then);

}  // namespace batchloop
