#pragma once

#include "simcore/batch/batch_state.h"

namespace batchloop {

// What happens without a decision, as time passes.

// The next submission, timer, cancellation or change of the machine. The engine may have something
// sooner.
double NextDue(const BatchState& state);

// Moves the clock to the engine's next change or to `limit`, whichever is first. `observer` is as
// in Engine::Advance. Returns false if nothing will ever happen, or after a fault.
bool AdvanceClock(BatchState& state, double limit, Engine::PeriodObserver observer);

// Handles all that is due now, and all that follows from it at the same instant.
void HandleDue(BatchState& state);

}  // namespace batchloop
