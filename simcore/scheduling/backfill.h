#pragma once

#include "simcore/model/instants.h"
#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// Whether a running job came after `blocked`, and has no planned end. A plan must not count on its
// nodes: they would be handed out as spare again and again, and `blocked` would never start.
bool HasOvertakenForGood(JobIndex running, JobIndex blocked, const ClusterView& view);

// Whether a job that starts now and takes `seconds` has ended at `time`.
inline bool EndsBy(double time, double seconds, const ClusterView& view) {
  return seconds != kNever && !ComesBefore(time, view.now() + seconds);
}

// EASY's promise to a job that is blocked: no other start will delay it.
class Reservation {
 public:
  Reservation(JobIndex blocked, const ClusterView& view);

  // A mixed view has these two in its NodePromise.
  double shadow_time() const { return shadow_time_; }
  uint32_t spare_nodes() const { return static_cast<uint32_t>(spare_nodes_); }

  // Whether a job that needs so much might start. If one does, so does any smaller.
  bool Admits(JobQueue::Need need, const ClusterView& view) const {
    if (view.is_mixed()) return need.nodes <= view.MostNodes();
    return need.nodes <= view.FreeNodes() &&
           (EndsBy(shadow_time_, need.walltime, view) || need.nodes <= spare_nodes_) &&
           (!view.is_capped() || view.MayHavePowerFor(need));
  }

  // Starts the job at its least size, if that keeps the promise.
  bool Backfill(JobIndex job, ClusterView& view);

 private:
  bool BackfillOnMixedNodes(JobIndex job, ClusterView& view) const;

  JobIndex blocked_;
  double shadow_time_;        // when the blocked job can start at the latest
  uint64_t spare_nodes_ = 0;  // those that it leaves over then
};

// Under a power cap, call it before a Reservation is made. It promises the job its power, from when
// it can have its nodes.
void PromisePowerTo(JobIndex blocked, ClusterView& view);

// Starts the other jobs, in the order of submission, that do not delay `blocked`.
void BackfillAround(JobIndex blocked, ClusterView& view);
// The same for the head of the queue, if there is one.
void BackfillInOrder(ClusterView& view);

}  // namespace batchloop
