#pragma once

#include <absl/status/status.h>

namespace batchloop {

// Tells that memory has run out, which limit is in force, and what to do. Only the first call
// allocates, so make one early.
const absl::Status& OutOfMemoryError();

}  // namespace batchloop
