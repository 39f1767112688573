#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

namespace batchloop {

// Asked now and then during a long call. It returns an error once the caller's deadline has passed
// or the caller has cancelled, and the call then gives up with that error.
using Deadline = absl::FunctionRef<absl::Status()>;

inline absl::Status NoDeadline() { return absl::OkStatus(); }

}  // namespace batchloop
