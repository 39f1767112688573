#pragma once

#include <absl/functional/function_ref.h>

#include "simcore/model/ids.h"

namespace batchloop {

// Where a step is to pause. It pauses only between instants, so that the place is known by its
// time alone, and pausing changes no result.
struct Pause {
  absl::FunctionRef<bool()> wanted;  // asked once for each instant
  double at = kNever;                // at the latest; in seconds since the start of the simulation
};

}  // namespace batchloop
