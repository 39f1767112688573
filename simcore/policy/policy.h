#pragma once

#include <optional>
#include <vector>

#include "simcore/model/scheduler.h"
#include "simcore/policy/cluster_view.h"

namespace batchloop {

// The base of the built-in policies, which act on a ClusterView.
class Policy : public Scheduler {
 public:
  void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) final;
  void Decide(const StepReply& reply, std::vector<Decision>& decisions) final;

 protected:
  virtual bool resizes_at_points() const { return false; }
  virtual void Schedule(const StepReply& reply, ClusterView& view) = 0;

 private:
  std::optional<ClusterView> view_;
};

// Starts the head of the queue while it fits, with as many free nodes as it can use.
void StartInOrder(ClusterView& view);

// Grants a request that shrinks, or whose whole increase is free.
void GrantIfPossible(const ResizeRequested& request, ClusterView& view);

// The steps of `fcfs`. Shrinking comes first, so that a start can use what it frees; growing comes
// last, so that it cannot overtake the queue.
void ScheduleFirstComeFirstServed(const StepReply& reply, ClusterView& view);

}  // namespace batchloop
