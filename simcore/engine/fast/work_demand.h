#pragma once

#include "simcore/engine/engine.h"

namespace batchloop {

// The Demand of `work`. Its cost follows the runs of interchangeable hosts in the allocation, not
// the pairs of ranks.
absl::StatusOr<WorkHandle> DemandOf(const Machine& machine,
                                    const std::shared_ptr<const Placement>& placement,
                                    const Work& work);

}  // namespace batchloop
