#include "simcore/policy/policy.h"

#include <algorithm>

namespace batchloop {

void Policy::Begin(const SimulationInfo& info, std::vector<Decision>& decisions) {
  view_.emplace(info.machine);
  Subscriptions wanted = info.subscriptions;
  wanted.file_system_load = false;
  // Scheduling points may be a policy's only calls; if they are not, and it resizes nothing, the
  // simulation can skip them.
  const bool called_anyway = wanted.submissions && wanted.job_ends && wanted.min_interval == 0;
  if (called_anyway && !resizes_at_points()) wanted.scheduling_points = false;
  if (wanted != info.subscriptions) decisions.emplace_back(Subscribe{wanted});
}

void Policy::Decide(const StepReply& reply, std::vector<Decision>& decisions) {
  ClusterView& view = view_.value();
  view.Update(reply, decisions);
  Schedule(reply, view);
}

void StartInOrder(ClusterView& view) {
  while (const std::optional<JobIndex> head = view.queue().Head()) {
    const JobRequest& request = *view.job(*head).request;
    const uint32_t free = view.FreeNodes(request.gpus_per_node.min);
    if (free < request.nodes.min) return;
    view.Start(*head, std::min(free, request.nodes.max));
  }
}

void GrantIfPossible(const ResizeRequested& request, ClusterView& view) {
  const ClusterView::Job& job = view.job(request.job);
  if (request.num_nodes <= job.nodes.size() + view.FreeNodes(job.gpus_per_node))
    view.Grant(request);
}

void ScheduleFirstComeFirstServed(const StepReply& reply, ClusterView& view) {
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
  StartInOrder(view);
  answer(true);
}

}  // namespace batchloop
