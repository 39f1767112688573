#pragma once

#include <cstdint>

#include "simcore/slurm_model/controller.h"

// What the model decides. The queue must have been refreshed.

namespace batchloop::slurm_model {

// Whether a waiting job is old and urgent enough to keep nodes from those behind it.
inline bool MayReserve(const Job& job, const Choice& choice, const PassRules& rules, double now) {
  return choice.priority >= rules.least_priority_to_reserve &&
         (rules.least_age_to_reserve == 0 ||
          now - std::max(job.request->submit_time, job.earliest_start) >=
              rules.least_age_to_reserve);
}

// Starts jobs in the order of the queue. The first job of a partition that has to wait for nodes
// keeps all its nodes from the jobs behind. Returns false if a limit on its depth has cut it short.
bool RunMainPass(Controller& controller, bool whole_queue);

// Starts the jobs that delay none ahead of them. Each pass of a run needs a new `number`.
void RunBackfillPass(Controller& controller, uint64_t number);

// Slurm itself resizes nothing, so this is an addition. A malleable job gives up nodes if that lets
// the first waiting job start, and grows into the nodes that no waiting job could use. An evolving
// job's request is granted on the same terms.
void ResizeStoppedJobs(Controller& controller, const StepReply& reply);

}  // namespace batchloop::slurm_model
