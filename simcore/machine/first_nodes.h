#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "simcore/machine/machine.h"

namespace batchloop {

// The machine with only its first `count` nodes. The others remain as hosts that run no job, so
// the network stays as it is. It is for a SimGrid platform, which has no topology of ours.
absl::StatusOr<std::shared_ptr<const Machine>> FirstNodesOf(const Machine& machine, uint32_t count);

}  // namespace batchloop
