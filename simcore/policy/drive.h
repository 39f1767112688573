#pragma once

#include "absl/functional/function_ref.h"
#include "simcore/model/scheduler.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Steps `simulation` with the decisions of `scheduler` until every job has ended, and shows each
// reply to `on_reply`. A run that stalls and gets no decision is FAILED_PRECONDITION. An error from
// `on_reply` ends the run too.
absl::Status Drive(Simulation& simulation, Scheduler& scheduler,
                   absl::FunctionRef<absl::Status(const StepReply&)> on_reply);

absl::Status Drive(Simulation& simulation, Scheduler& scheduler);

}  // namespace batchloop
