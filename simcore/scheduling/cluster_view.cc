// How a ClusterView follows the events. Its actions are in cluster_actions.cc.
#include "simcore/scheduling/cluster_view.h"

#include <algorithm>

#include "simcore/base/huge_pages.h"
#include "simcore/base/overloaded.h"
#include "simcore/model/instants.h"

namespace batchloop {

ClusterView::ClusterView(const SimulationInfo& info, const ViewOptions& options,
                         std::vector<Decision>& decisions)
    : choice_(options.placement, info.machine, info.seed),
      power_(options.power, info.machine, decisions),
      maintenance_(info.maintenance),
      free_(power_.allowed()),
      parked_(NodeSet(NodeRange{0, info.machine.num_nodes}).Without(free_)) {
  for (const NodeGroup& group : info.machine.groups) nodes_by_gpus_[group.gpus];
  for (auto& [gpus, nodes] : nodes_by_gpus_) {
    for (const NodeGroup& group : info.machine.groups) {
      if (group.gpus >= gpus) nodes.Add(group.nodes.Intersection(free_));
    }
  }
  nodes_by_gpus_[UINT32_MAX];
  ReserveTable(jobs_, info.num_jobs);
}

void ClusterView::Update(const StepReply& reply, std::vector<Decision>& decisions) {
  now_ = reply.time;
  decisions_ = &decisions;
  std::erase_if(maintenance_,
                [this](const Outage& window) { return !ComesBefore(now_, window.end); });
  if (!reply.gone_nodes.empty()) OnNodesGone(reply.gone_nodes);
  for (const Event& event : reply.events) Handle(event);
  const std::vector<uint32_t>& lapsed = reply.lapsed_decisions;
  for (auto action = actions_.rbegin(); action != actions_.rend() && !lapsed.empty(); ++action) {
    if (std::binary_search(lapsed.begin(), lapsed.end(), action->decision)) Undo(*action);
  }
  if (!reply.gone_nodes.empty()) {
    for (const JobIndex job : queue_.First(SIZE_MAX)) RejectIfHopeless(job);
  } else if (!gone_.empty()) {
    // Only these can have come into the queue without a submission.
    for (const Event& event : reply.events) {
      if (const auto* queued = std::get_if<JobQueued>(&event.what)) RejectIfHopeless(queued->job);
    }
    for (const Action& action : actions_) RejectIfHopeless(action.job);
  }
  actions_.clear();
}

void ClusterView::Finish() {
  if (!power_.shuts_down()) return;
  NodeSet idle = free_;
  idle.Add(parked_);
  power_.ShutDownIdle(now_, idle.Without(Leaving()), *decisions_);
}

void ClusterView::Handle(const Event& event) {
  std::visit(Overloaded{[this](const JobSubmitted& submitted) { OnSubmitted(submitted); },
                        [this](const NodesChanged& change) { OnNodesChanged(change); },
                        [this](const JobEnded& ended) {
                          Vacate(ended.job);
                          jobs_[Raw(ended.job)] = {};
                        },
                        [this](const JobQueued& queued) {
                          Job& job = jobs_[Raw(queued.job)];
                          if (!job.request) return;  // it has been rejected
                          Vacate(queued.job);
                          job.seconds = job.request->ExpectedSeconds();
                          if (job.seconds != kNever) job.seconds *= 1 - queued.progress;
                          Enqueue(queued.job);
                        },
                        [&](const JobStarted& started) {
                          if (job(started.job).nodes.empty()) return;
                          ForgetHeld(started.job);
                          SetLimit(started.job, event.time + job(started.job).seconds);
                        },
                        [this](const JobResized& resized) {
                          if (resized.nodes == job(resized.job).nodes) {
                            ForgetHeld(resized.job);
                          } else if (!job(resized.job).nodes.empty()) {
                            held_[resized.job].nodes = resized.nodes;
                            NoteHeld(resized.job);
                          }
                        },
                        [](const auto& /*other*/) {}},
             event.what);
}

void ClusterView::OnSubmitted(const JobSubmitted& submitted) {
  const JobRequest& request = *submitted.request;
  jobs_.resize(Raw(submitted.job) + 1);
  if (!CanEverFit(request)) {
    decisions_->emplace_back(RejectJob{submitted.job});
    return;
  }
  jobs_.back().request = submitted.request;
  jobs_.back().seconds = request.ExpectedSeconds();
  if (!submitted.held) Enqueue(submitted.job);
}

void ClusterView::OnNodesChanged(const NodesChanged& change) {
  if (change.availability == Availability::kUp) {
    out_of_service_.Remove(change.nodes);
    const NodeSet back = parked_.Intersection(change.nodes).Intersection(power_.allowed());
    parked_.Remove(back);
    free_.Add(back);
  } else {
    out_of_service_.Add(change.nodes);
    parked_.Add(free_.Intersection(change.nodes));
    free_.Remove(change.nodes);
  }
}

void ClusterView::OnNodesGone(const NodeSet& nodes) {
  gone_.Add(nodes);
  // A plan must not count on getting them back when their maintenance ends.
  for (Outage& window : maintenance_) window.nodes.Remove(nodes);
  std::erase_if(maintenance_, [](const Outage& window) { return window.nodes.empty(); });
}

bool ClusterView::CanEverFit(const JobRequest& request) const {
  const NodeSet& suitable = NodesWith(request.gpus_per_node.min);
  return request.nodes.min <= (gone_.empty() ? suitable.size() : suitable.Without(gone_).size());
}

void ClusterView::RejectIfHopeless(JobIndex index) {
  if (!queue_.Contains(index) || CanEverFit(*job(index).request)) return;
  queue_.Remove(index);
  jobs_[Raw(index)] = {};
  decisions_->emplace_back(RejectJob{index});
}

void ClusterView::Enqueue(JobIndex index) {
  queue_.Add(index, {job(index).request->nodes.min, job(index).seconds});
}

void ClusterView::Vacate(JobIndex index) {
  Job& job = jobs_[Raw(index)];
  if (job.nodes.empty()) return queue_.Remove(index);
  Release(NodeSet(std::exchange(job.nodes, {})));
  running_.erase({job.limit, index});
  ForgetHeld(index);
}

// After a change of what the job holds, or of what it is promised.
void ClusterView::NoteHeld(JobIndex index) {
  const auto held = held_.find(index);
  if (held == held_.end()) return;
  NodeSet leaving = MovesBetween(held->second.nodes, job(index).nodes).lost;
  if (leaving != held->second.leaving) leaving_.reset();
  held->second.leaving = std::move(leaving);
}

void ClusterView::ForgetHeld(JobIndex index) {
  const auto held = held_.find(index);
  if (held == held_.end()) return;
  if (!held->second.leaving.empty()) leaving_.reset();
  held_.erase(held);
}

void ClusterView::Release(const NodeSet& nodes) {
  if (out_of_service_.empty()) return free_.Add(nodes);
  free_.Add(nodes.Without(out_of_service_));
  parked_.Add(nodes.Intersection(out_of_service_));
}

void ClusterView::Undo(const Action& action) {
  Job& job = jobs_[Raw(action.job)];
  if (job.nodes.empty()) return;  // an event has overtaken it
  if (action.nodes_before.empty()) {
    Vacate(action.job);
    return Enqueue(action.job);
  }
  Release(NodeSet(std::exchange(job.nodes, action.nodes_before)));
  free_.Remove(NodeSet(job.nodes));
  parked_.Remove(NodeSet(job.nodes));
  running_[{job.limit, action.job}] = job.nodes.size();
  NoteHeld(action.job);
}

void ClusterView::SetLimit(JobIndex index, double limit) {
  Job& job = jobs_[Raw(index)];
  running_.erase({std::exchange(job.limit, limit), index});
  running_[{limit, index}] = job.nodes.size();
}

}  // namespace batchloop
