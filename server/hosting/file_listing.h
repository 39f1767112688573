#pragma once

#include <absl/status/status.h>

#include "server/hosting/deadline.h"
#include "server/hosting/shared_state.h"

namespace batchloop {

// Has a worker list the files that one input names. `file` has the whole of that input.
absl::Status ListNamedFiles(SharedState& shared, const Account& caller,
                            v1::ListNamedFilesRequest file, Deadline deadline,
                            v1::ListNamedFilesResponse& response);

}  // namespace batchloop
