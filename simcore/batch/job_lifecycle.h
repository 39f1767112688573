#pragma once

#include "simcore/batch/batch_state.h"

namespace batchloop {

// The transitions of a job, with all that each entails for the resources, the job's execution, the
// history and the scheduler's events. They refuse nothing: decisions have been checked before.

// Adds a job to the arrivals, for its submission time or for now.
void AddJob(BatchState& state, Job job);
// Queues the next of the arrivals.
void SubmitNextJob(BatchState& state);

// These two only give a promise. KeepClearPromises() must follow the last of a step.
void PromiseStart(BatchState& state, const StartJob& start);
void PromiseResize(BatchState& state, JobIndex job, Allocation next);
// Resizes each stopped job, and launches each starting one, whose promise is clear.
void KeepClearPromises(BatchState& state);

// The job keeps its arguments, its throttle and the work up to its last checkpoint.
void RequeueAttempt(BatchState& state, JobIndex job);
// A job that has ended already stays as it is.
void EndJob(BatchState& state, JobIndex job, JobOutcome outcome);
// For a running job whose end timer is due: it completes, or is killed at its walltime.
void EndJobByTimer(BatchState& state, JobIndex job);
// Requeues or fails each job that holds, or is promised, a node that is down.
void EvictFromDownNodes(BatchState& state);

}  // namespace batchloop
