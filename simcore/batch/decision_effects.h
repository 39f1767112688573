#pragma once

#include <span>
#include <vector>

#include "simcore/batch/batch_state.h"
#include "simcore/batch/call_clock.h"
#include "simcore/model/decisions.h"

namespace batchloop {

// Carries out decisions that have passed CheckDecisions together. `submitted` is from its verdict.
void ApplyDecisions(BatchState& state, CallClock& calls, std::span<const Decision> decisions,
                    std::vector<Job> submitted);

}  // namespace batchloop
