#include <algorithm>

#include "simcore/policy/policies.h"
#include "simcore/scheduling/policy.h"

namespace batchloop {

namespace {

bool OpensQueue(const Event& event) {
  return event.trigger && !std::holds_alternative<SchedulingPoint>(event.what) &&
         !std::holds_alternative<ResizeRequested>(event.what) &&
         !std::holds_alternative<JobResized>(event.what) &&
         !std::holds_alternative<JobStarted>(event.what);
}

void Grow(JobIndex index, ClusterView& view) {
  const ClusterView::Job& job = view.job(index);
  if (!view.IsStillStopped(index)) return;
  const auto size = static_cast<uint32_t>(
      std::min<uint64_t>(job.request->nodes.max, job.nodes.size() + view.RoomToGrow(index)));
  if (size > job.nodes.size()) view.Resize(index, size);
  if (job.shares.empty()) return;
  if (const NodeShare widest = view.WidestShare(index); widest != LargestOf(job.shares))
    view.Reshare(index, widest.cores, widest.gpus);
}

// The job that the event brings into the queue, if any.
std::optional<JobIndex> ArrivalIn(const Event& event) {
  if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) return submitted->job;
  if (const auto* queued = std::get_if<JobQueued>(&event.what)) return queued->job;
  return std::nullopt;
}

// The policy of ElastiSim's example project. ElastiSim calls it for each event of an instant, so a
// moldable job gets the nodes of the first job that ends, and not those of all.
class FcfsGrow final : public Policy {
  bool resizes_at_points() const override { return true; }

  void Prepare(const SimulationInfo& /*info*/, Subscriptions& subscriptions) override {
    one_call_per_instant_ = subscriptions.min_interval > 0;
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    const std::vector<Event>& events = reply.events;
    if (one_call_per_instant_) {
      for (const Event& event : events) AnswerStoppedJob(event, view);
      if (std::any_of(events.begin(), events.end(), OpensQueue)) StartInOrder(view);
      return;
    }
    // The view has taken in the whole reply, so what its later events bring is hidden again.
    freed_.assign(events.size(), {});
    for (size_t i = 1; i < events.size(); ++i) {
      if (!events[i].trigger) continue;
      if (const auto* ended = std::get_if<JobEnded>(&events[i].what))
        freed_[i] = view.Withhold(NodeSet(ended->nodes));
      if (const std::optional<JobIndex> job = ArrivalIn(events[i])) yet_to_arrive_.insert(*job);
    }
    for (size_t i = 0; i < events.size(); ++i) {
      if (!freed_[i].empty()) view.Offer(freed_[i]);
      if (const std::optional<JobIndex> job = ArrivalIn(events[i])) yet_to_arrive_.erase(*job);
      if (OpensQueue(events[i])) StartThoseThatHaveArrived(view);
      AnswerStoppedJob(events[i], view);
    }
  }

  void StartThoseThatHaveArrived(ClusterView& view) const {
    while (const std::optional<JobIndex> head = view.queue().Head()) {
      if (yet_to_arrive_.contains(*head) || !StartIfItFits(*head, view)) return;
    }
  }

  static void AnswerStoppedJob(const Event& event, ClusterView& view) {
    if (const auto* point = std::get_if<SchedulingPoint>(&event.what)) Grow(point->job, view);
    if (const auto* request = std::get_if<ResizeRequested>(&event.what))
      GrantIfPossible(*request, view);
  }

  bool one_call_per_instant_ = false;
  // For one reply: the nodes that each of its events frees, and the jobs of the events to come.
  std::vector<NodeSet> freed_;
  absl::btree_set<JobIndex> yet_to_arrive_;
};

}  // namespace

std::unique_ptr<Policy> MakeFcfsGrow(Parameters& /*none*/) { return std::make_unique<FcfsGrow>(); }

}  // namespace batchloop
