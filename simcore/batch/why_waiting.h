#pragma once

#include "absl/status/statusor.h"
#include "simcore/batch/batch_state.h"
#include "simcore/model/wait_reason.h"

namespace batchloop {

// What keeps a queued, starting or suspended job from running now. It looks at each eligible node.
absl::StatusOr<WaitReason> ExplainWait(const BatchState& state, JobIndex job);

}  // namespace batchloop
