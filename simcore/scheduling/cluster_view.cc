#include "simcore/scheduling/cluster_view.h"

#include <algorithm>

#include "simcore/base/limits.h"

namespace batchloop {

ClusterView::ClusterView(const SimulationInfo& info, PlacementRule placement, PowerManager power)
    : ClusterMirror(info, power.allowed()),
      choice_(placement, info.machine, info.seed),
      power_(std::move(power)) {}

void ClusterView::Update(const StepReply& reply, std::vector<Decision>& decisions) {
  decisions_ = &decisions;
  for (const Action& action : actions_) {
    if (job(action.job).start == StartStatus::kUnsent)
      SetStartStatus(action.job, StartStatus::kSent);
  }
  FollowEvents(reply);
  const std::vector<uint32_t>& lapsed = reply.lapsed_decisions;
  for (auto action = actions_.rbegin(); action != actions_.rend() && !lapsed.empty(); ++action) {
    if (std::binary_search(lapsed.begin(), lapsed.end(), action->decision)) Undo(*action);
  }
  if (!gone().empty()) RejectThoseThatNoLongerFit(reply);
  actions_.clear();
  requeues_.clear();
}

void ClusterView::Finish() {
  if (power_.shuts_down())
    power_.ShutDownIdle(now(), pool().Unpromised().Without(leaving()), *decisions_);
}

void ClusterView::FollowEvents(const StepReply& reply) {
  BeginReply(reply);
  for (const Event& event : reply.events) {
    if (!requeues_.empty() && ForestallsRequeue(event, reply.lapsed_decisions)) continue;
    Follow(event);
    if (const auto* submitted = std::get_if<JobSubmitted>(&event.what)) {
      if (!pool().CanEverHold(*submitted->request)) Reject(submitted->job);
    } else if (const auto* change = std::get_if<PowerChanged>(&event.what)) {
      power_.OnPowerChanged(*change);
    }
  }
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
  if (job(action.job).nodes.empty()) return;  // It has ended or been requeued since.
  if (action.nodes_before.empty()) return MarkQueued(action.job);
  Release(action.job, NodeSet(MarkResized(action.job, action.nodes_before)));
  pool().TakeBack(NodeSet(action.nodes_before));
  SetGpus(action.job, action.gpus_before);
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
  if (queue().Contains(index) && !pool().CanEverHold(*job(index).request)) Reject(index);
}

bool ClusterView::IsStarting(JobIndex index) const {
  if (job(index).start == StartStatus::kKnownToRun) return false;
  const NodeSet nodes(job(index).nodes);
  return power_.waking().Overlaps(nodes) || (!shares_nodes() && resizes().AnyStillInUse(nodes));
}

// Nodes that are leaving or asleep come last, since the job would have to wait for them.
NodeList ClusterView::Take(const NodeSet& candidates, uint32_t count) {
  NodeList nodes;
  if (leaving().empty() && power_.asleep().empty()) {
    nodes = choice_.Choose(candidates, count);
  } else {
    const NodeSet at_once = candidates.Without(leaving()).Without(power_.asleep());
    nodes = choice_.Choose(at_once, count);
    nodes.Append(choice_.Choose(candidates.Without(at_once), count - nodes.size()));
  }
  const NodeSet taken(nodes);
  pool().Take(taken);
  power_.Wake(taken, *decisions_);
  return nodes;
}

// For a policy that asks for more nodes than are eligible. Those with maintenance come last.
void ClusterView::TakeMoreIfShort(NodeList& nodes, uint32_t count, uint32_t gpus, double end) {
  for (const double safe_until : {end, kNever}) {
    if (nodes.size() < count)
      nodes.Append(Take(pool().Eligible(gpus, safe_until), count - nodes.size()));
  }
}

void ClusterView::Start(JobIndex index, uint32_t num_nodes, std::optional<uint32_t> gpus_per_node) {
  const uint32_t gpus = gpus_per_node.value_or(job(index).request->gpus_per_node.min);
  NodeList nodes;
  if (gpus == 0 && maintenance().empty()) {
    nodes = Take(free(), num_nodes);
  } else {
    TakeMoreIfShort(nodes, num_nodes, gpus, EndIfStarted(index));
  }
  Launch(index, {std::move(nodes)}, gpus_per_node);
}

void ClusterView::StartOn(JobIndex index, Assignment assignment) {
  TakeNamed(index, NodeSet(assignment.nodes));
  Launch(index, std::move(assignment), std::nullopt);
}

void ClusterView::Launch(JobIndex index, Assignment assignment,
                         std::optional<uint32_t> gpus_per_node) {
  const uint32_t gpus =
      gpus_per_node ? *gpus_per_node
                    : pool().MostGpusOn(assignment.nodes, job(index).request->gpus_per_node);
  MarkStarted(index, std::move(assignment.nodes), gpus);
  actions_.push_back({decisions_->size(), index});
  Decide(StartJob{index, job(index).nodes, gpus, {}, std::move(assignment.links)});
}

// Call it before a resize. A running job that grows into waking nodes must not look like a starting
// one.
void ClusterView::ConfirmStartIfRunning(JobIndex index) {
  if (job(index).start == StartStatus::kSent && !IsStarting(index))
    SetStartStatus(index, StartStatus::kKnownToRun);
}

// Even a stopped job must wait for nodes that another job has yet to leave. While it waits for
// waking ones, it holds on to any that it is to give up.
void ClusterView::AwaitResizeIfItMustWait(JobIndex index, const NodeList& nodes) {
  if (leaving().empty() && power_.waking().empty()) return;
  if (resizes().Has(index) || job(index).start != StartStatus::kKnownToRun) return;
  const NodeSet next(nodes);
  if (leaving().Overlaps(next) ||
      (power_.waking().Overlaps(next) && !next.Contains(NodeSet(job(index).nodes)))) {
    AwaitResize(index, true);
  }
}

std::optional<uint32_t> ClusterView::SetNodes(JobIndex index, NodeList nodes) {
  const Job& its = job(index);
  const uint32_t before = its.gpus_per_node;
  actions_.push_back({decisions_->size(), index, MarkResized(index, std::move(nodes)), before});
  if (pool().AllHave(before)) return std::nullopt;
  const uint32_t gpus = pool().MostGpusOn(its.nodes, {its.request->gpus_per_node.min, before});
  if (gpus == before) return std::nullopt;
  SetGpus(index, gpus);
  return gpus;
}

std::optional<uint32_t> ClusterView::SetSize(JobIndex index, uint32_t num_nodes) {
  ConfirmStartIfRunning(index);
  const Job& its = job(index);
  NodeList nodes;
  if (num_nodes >= its.nodes.size()) {
    nodes = its.nodes;
    const uint32_t more = num_nodes - nodes.size();
    nodes.Append(MayGrowAnywhere(index) ? Take(free(), more) : Take(OpenTo(index), more));
    TakeMoreIfShort(nodes, num_nodes, its.gpus_per_node, its.limit);
    if (its.gpus_per_node > 0)
      TakeMoreIfShort(nodes, num_nodes, its.request->gpus_per_node.min, its.limit);
    AwaitResizeIfItMustWait(index, nodes);
  } else {
    nodes = its.nodes.Prefix(num_nodes);
    Release(index, MovesBetween(its.nodes, nodes).lost);
  }
  return SetNodes(index, std::move(nodes));
}

void ClusterView::Resize(JobIndex index, uint32_t num_nodes) {
  const std::optional<uint32_t> gpus = SetSize(index, num_nodes);
  Decide(ResizeJob{index, job(index).nodes, gpus});
}

void ClusterView::ResizeAhead(JobIndex index, uint32_t num_nodes) {
  // A resize in the same step as the start replaces its nodes, so the job has none to leave.
  if (!resizes().Has(index) && job(index).start != StartStatus::kUnsent) {
    ConfirmStartIfRunning(index);
    AwaitResize(index, job(index).start == StartStatus::kKnownToRun);
  }
  Resize(index, num_nodes);
}

void ClusterView::Answer(JobIndex index, uint32_t num_nodes) {
  const std::optional<uint32_t> gpus = SetSize(index, num_nodes);
  Decide(AnswerRequest{index, job(index).nodes, gpus});
}

void ClusterView::MoveTo(JobIndex index, Assignment assignment, bool answers) {
  ConfirmStartIfRunning(index);
  AwaitResizeIfItMustWait(index, assignment.nodes);
  const NodeSet nodes(assignment.nodes);
  Release(index, NodeSet(job(index).nodes).Without(nodes));
  TakeNamed(index, nodes);
  const std::optional<uint32_t> gpus = SetNodes(index, assignment.nodes);
  if (answers) {
    Decide(AnswerRequest{index, std::move(assignment.nodes), gpus, std::move(assignment.links)});
  } else {
    Decide(ResizeJob{index, std::move(assignment.nodes), gpus, std::move(assignment.links)});
  }
}

void ClusterView::Kill(JobIndex index) {
  MarkEnded(index);
  Decide(KillJob{index});
}

void ClusterView::Reject(JobIndex index) {
  MarkEnded(index);
  Decide(RejectJob{index});
}

void ClusterView::Requeue(JobIndex index) {
  MarkQueued(index);
  requeues_.emplace_back(decisions_->size(), index);
  Decide(RequeueJob{index});
  RejectIfHopeless(index);
}

void ClusterView::SetPower(const NodeSet& nodes, uint32_t state) {
  const NodeSet sleepers = power_.SetState(nodes, state, *decisions_);
  pool().SwitchOff(sleepers);
  pool().SwitchOn(nodes.Without(sleepers));
}

void ClusterView::CallAt(double time) { Decide(WakeAt{std::min(limits::kSeconds, time)}); }

NodeSet ClusterView::Withhold(const NodeSet& nodes) {
  NodeSet withheld = free().Intersection(nodes);
  pool().Take(withheld);
  return withheld;
}

}  // namespace batchloop
