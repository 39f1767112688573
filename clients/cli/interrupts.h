#pragma once

#include <absl/status/status.h>

namespace batchloop {

// From now on the first Ctrl-C or SIGTERM only asks for an end in good order. A second ends the
// process.
void CatchInterrupts();
// From now on none ends the process. This is for a commit, which must not stop half way.
void IgnoreInterrupts();

bool IsInterrupted();
// CANCELLED once it is.
absl::Status CheckInterrupt();

}  // namespace batchloop
