#pragma once

#include <cstdint>

#include "simcore/batch/batch_state.h"

namespace batchloop {

// A job that reaches a scheduling point or makes an evolving request stops until the end of the
// instant, so that the scheduler can resize it there.

// To be called after each call that has run the job's execution: ends the job if it is done, and
// marks it if it has stopped.
void FollowExecution(BatchState& state, JobIndex job);

// Whether a job has made a stop that the scheduler is to hear of, and has not heard of yet.
bool HasStopToAnnounce(const BatchState& state);
void AnnounceStops(BatchState& state);

enum class Stops : uint8_t {
  kUnwatched,  // those that the scheduler is not to hear of
  kSettled,    // those, and those that it has heard of
  kAll
};
// Lets the jobs go on from such stops. Returns whether there were any.
bool ResumeStopped(BatchState& state, Stops which);

}  // namespace batchloop
