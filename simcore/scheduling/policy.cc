#include "simcore/scheduling/policy.h"

#include <algorithm>

namespace batchloop {

absl::Status Policy::Suits(const SimulationInfo& info) const {
  return PowerManager::Check(options_.power, info.machine);
}

void Policy::Begin(const SimulationInfo& info, std::vector<Decision>& decisions) {
  view_.emplace(info, options_, decisions);
  Subscriptions wanted = info.subscriptions;
  wanted.file_system_load = false;
  // Scheduling points may be a policy's only calls; if they are not, and it resizes nothing, the
  // simulation can skip them.
  const bool called_anyway = wanted.submissions && wanted.job_ends && wanted.min_interval == 0;
  if (called_anyway && !resizes_at_points()) wanted.scheduling_points = false;
  Prepare(info, wanted);
  if (wanted != info.subscriptions) decisions.emplace_back(Subscribe{wanted});
}

void Policy::Decide(const StepReply& reply, std::vector<Decision>& decisions) {
  ClusterView& view = view_.value();
  view.Update(reply, decisions);
  if (preemption_ == Preemption::kNone) {
    Schedule(reply, view);
  } else {
    const NodeSet withheld = Preempt(preemption_, *this, view);
    Schedule(reply, view);
    view.Offer(withheld);
  }
  view.Finish();
}

bool StartIfItFits(JobIndex job, ClusterView& view) {
  if (!view.Fits(job)) return false;
  view.StartAtLargest(job);
  return true;
}

void StartInOrder(ClusterView& view) {
  while (const std::optional<JobIndex> head = view.queue().Head()) {
    if (!StartIfItFits(*head, view)) return;
  }
}

void GrantIfPossible(const ResizeRequested& request, ClusterView& view) {
  const uint64_t held = view.job(request.job).nodes.size();
  if (view.IsStillStopped(request.job) && request.num_nodes <= held + view.RoomToGrow(request.job))
    view.Grant(request);
}

void AmidRequests(const StepReply& reply, ClusterView& view,
                  absl::FunctionRef<void(ClusterView&)> start) {
  const auto answer = [&](bool growing) {
    for (const Event& event : reply.events) {
      const auto* request = std::get_if<ResizeRequested>(&event.what);
      if (request == nullptr) continue;
      const uint64_t held = view.job(request->job).nodes.size();
      if (growing ? request->num_nodes > held : request->num_nodes < held) {
        GrantIfPossible(*request, view);
      }
    }
  };
  answer(false);
  start(view);
  answer(true);
}

}  // namespace batchloop
