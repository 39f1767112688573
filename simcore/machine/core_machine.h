#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "simcore/machine/machine.h"

namespace batchloop {

// The same machine with each core as a node of its own, numbered host by host. The cores of a host
// share its links, talk to each other at no cost, and each draw their part of its power. They have
// no GPUs, no memory and no burst buffer, but keep their host's features and partitions.
absl::StatusOr<std::shared_ptr<const Machine>> SplitIntoCores(
    const std::shared_ptr<const Machine>& hosts, uint32_t max_cores);

}  // namespace batchloop
