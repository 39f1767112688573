// How the view takes in a reply, and takes back the decisions that have lapsed.

#include <algorithm>

#include "simcore/model/instants.h"
#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

void ClusterView::Update(const StepReply& reply, std::vector<Decision>& decisions) {
  decisions_ = &decisions;
  for (const Action& action : actions_) {
    if (job(action.job).request && job(action.job).start == StartStatus::kUnsent)
      SetStartStatus(action.job, StartStatus::kSent);
  }
  FollowEvents(reply);
  const std::vector<uint32_t>& lapsed = reply.lapsed_decisions;
  for (auto action = actions_.rbegin(); action != actions_.rend() && !lapsed.empty(); ++action) {
    if (std::binary_search(lapsed.begin(), lapsed.end(), action->decision)) Undo(*action);
  }
  for (const auto& [decision, name] : reserved_) {
    if (std::binary_search(lapsed.begin(), lapsed.end(), decision)) MarkUnreserved(name);
  }
  if (reply.power_draw) TakeReadings(*reply.power_draw);
  if (!gone().empty()) RejectThoseThatNoLongerFit(reply);
  actions_.clear();
  reserved_.clear();
  requeues_.clear();
}

void ClusterView::Finish() {
  if (!power_.shuts_down()) return;
  NodeSet idle = Unpromised().Without(leaving());
  for (const auto& [index, kept] : suspended()) idle.Remove(NodeSet(kept.nodes));
  power_.ShutDownIdle(now(), idle, *decisions_);
}

void ClusterView::FollowEvents(const StepReply& reply) {
  const double decided_for = now() + decision_seconds_;
  BeginReply(reply);
  for (const Event& event : reply.events) {
    if (!requeues_.empty() && ForestallsRequeue(event, reply.lapsed_decisions)) continue;
    Follow(event);
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) {
      if (!submitted->running && !CanEverHold(submitted->job)) Reject(submitted->job);
    } else if (const auto* ended = std::get_if<JobEnded>(&event.what)) {
      if (!links_.empty()) links_.erase(ended->job);
    } else if (const auto* started = std::get_if<JobStarted>(&event.what)) {
      if (decision_seconds_ > 0 && !ComesBefore(decided_for, event.time))
        NoteStartBeforeResize(started->job, event.time);
    } else if (const auto* change = std::get_if<PowerChanged>(&event.what)) {
      power_.OnPowerChanged(*change);
    }
  }
}

// A resize that was meant to replace the nodes of a waiting start has come too late for that. The
// job runs on those nodes until its next scheduling point.
void ClusterView::NoteStartBeforeResize(JobIndex index, double time) {
  const auto first = std::find_if(actions_.begin(), actions_.end(),
                                  [index](const Action& action) { return action.job == index; });
  if (first != actions_.end() && first->kind == Action::Kind::kResize)
    Follow(
        {time, JobResized{index, first->before.nodes, first->gpus_before, first->before.shares}});
}

// An outage can requeue a job while the policy's own requeue is delayed, which then lapses. The
// mirror has that change already, and to repeat it would undo a later start of the job.
bool ClusterView::ForestallsRequeue(const Event& event, const std::vector<uint32_t>& lapsed) {
  const auto* queued = std::get_if<JobQueued>(&event.what);
  return queued != nullptr &&
         std::erase_if(requeues_, [&](const auto& requeue) {
           return requeue.second == queued->job &&
                  std::binary_search(lapsed.begin(), lapsed.end(), requeue.first);
         }) > 0;
}

void ClusterView::Undo(const Action& action) {
  const JobIndex index = action.job;
  const auto& [nodes, shares] = action.before;
  if (action.kind == Action::Kind::kSuspend) {
    if (!suspended().contains(index)) return;
    pool().TakeBack(NodeSet(nodes));
    MarkResumed(index, nodes);
    return SetStartStatus(index, StartStatus::kKnownToRun);
  }
  if (job(index).nodes.empty()) return;  // It has ended or been requeued since.
  if (action.kind == Action::Kind::kStart) return MarkQueued(index);
  Release(index, NodeSet(MarkResized(index, nodes, shares).nodes));
  pool().TakeBack(NodeSet(nodes));
  SetGpus(index, action.gpus_before);
  if (action.kind != Action::Kind::kResume) return;
  const double seconds_run = job(index).seconds_run;
  MarkSuspended(index);
  SetSecondsRun(index, seconds_run);
}

void ClusterView::RejectThoseThatNoLongerFit(const StepReply& reply) {
  if (!reply.gone_nodes.empty()) {
    for (const JobIndex job : queue().First(SIZE_MAX)) RejectIfHopeless(job);
    return;
  }
  // No more nodes are gone, so only the jobs that have come back to the queue need a look.
  for (const Event& event : reply.events) {
    if (const auto* queued = std::get_if<JobQueued>(&event.what)) RejectIfHopeless(queued->job);
  }
  for (const Action& action : actions_) RejectIfHopeless(action.job);
}

void ClusterView::RejectIfHopeless(JobIndex index) {
  if (queue().Contains(index) && !CanEverHold(index)) Reject(index);
}

}  // namespace batchloop
