#pragma once

#include "simcore/policy/cluster_view.h"

namespace batchloop {

// EASY's promise to a job that is blocked: no other start will delay it.
class Reservation {
 public:
  Reservation(JobIndex blocked, const ClusterView& view);

  // Whether a job that needs so much might start. If one does, so does any smaller.
  bool Admits(JobQueue::Need need, const ClusterView& view) const {
    return need.nodes <= view.FreeNodes() &&
           (EndsInTime(need.walltime, view) || need.nodes <= spare_nodes_);
  }

  // Starts the job at its least size, if that keeps the promise.
  bool Backfill(JobIndex job, ClusterView& view);

 private:
  bool EndsInTime(double seconds, const ClusterView& view) const {
    return seconds != kNever && view.now() + seconds <= shadow_time_;
  }

  double shadow_time_;        // when the blocked job can start at the latest
  uint64_t spare_nodes_ = 0;  // those that it leaves over then
};

// Starts the other jobs, in the order of submission, that do not delay `blocked`.
void BackfillAround(JobIndex blocked, ClusterView& view);
// The same for the head of the queue, if there is one.
void BackfillInOrder(ClusterView& view);

}  // namespace batchloop
