#pragma once

#include <span>

#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// What happens to a running job whose room a more urgent one needs.
enum class Preemption : uint8_t { kNone, kSuspend, kRequeue };

// The points at which a policy has a say in preemption.
class PreemptionRules {
 public:
  virtual ~PreemptionRules() = default;

  // A job preempts only those that are less urgent. By default this is its priority.
  virtual double UrgencyOf(const ClusterView::Job& job, double /*now*/) const {
    return job.request->priority;
  }
  // Orders waiting jobs that are equally urgent: the lowest first, and ties by submission.
  virtual double KeyOf(const ClusterView::Job& /*job*/, double /*now*/) const { return 0; }
  // For a waiting or suspended job that has room on the nodes once the `victims` are gone: whether
  // it then has all else that it needs.
  virtual bool CanRunWithout(JobIndex /*job*/, std::span<const JobIndex> /*victims*/,
                             const ClusterView& /*view*/) {
    return true;
  }
  virtual void StartUrgent(JobIndex job, ClusterView& view) { view.StartAtLargest(job); }
};

// Serves the suspended jobs, and the waiting ones that are more urgent than some other job, as
// docs/policies.md describes. Returns the nodes that it has withheld for those that stay suspended.
NodeSet Preempt(Preemption preemption, PreemptionRules& rules, ClusterView& view);

}  // namespace batchloop
