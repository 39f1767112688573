// The view's actions. cluster_replies.cc has how it takes in a reply.

#include "simcore/scheduling/cluster_view.h"

#include <algorithm>

#include "simcore/base/limits.h"
#include "simcore/model/instants.h"

namespace batchloop {

ClusterView::ClusterView(const SimulationInfo& info, const ViewOptions& options, PowerManager power)
    : ClusterMirror(info, power.allowed()),
      choice_(options.placement, info.machine, info.seed),
      power_(std::move(power)),
      rewiring_takes_time_(info.machine.rewiring_seconds > 0),
      decision_seconds_(options.decision_seconds) {}

bool ClusterView::IsStarting(JobIndex index) const {
  if (job(index).start == StartStatus::kKnownToRun) return false;
  const auto links = links_.find(index);
  if (rewiring_takes_time_ && links != links_.end() && !links->second.empty()) return true;
  const NodeSet nodes(job(index).nodes);
  return power_.waking().Overlaps(nodes) || (!oversubscribes() && resizes().AnyStillInUse(nodes));
}

bool ClusterView::IsResizing(JobIndex index) const {
  const Job& its = job(index);
  const PendingResizes::Entry* pending = resizes().FindOrNull(index);
  return pending != nullptr && (pending->held != its.nodes || pending->held_shares != its.shares);
}

bool ClusterView::IsSettled(JobIndex index) const {
  const Job& its = job(index);
  return !IsResizing(index) && its.start != StartStatus::kUnsent && !IsStarting(index) &&
         (power_.waking().empty() || !power_.waking().Overlaps(NodeSet(its.nodes)));
}

bool ClusterView::CanResize(JobIndex index) const {
  const Job& its = job(index);
  return !its.nodes.empty() &&
         !(its.resumed && (its.start == StartStatus::kUnsent || IsStarting(index)));
}

// Nodes that are leaving or asleep come last, since the job would have to wait for them.
NodeList ClusterView::Pick(const NodeSet& candidates, uint32_t count, const Claim& claim) {
  if (leaving().empty() && power_.asleep().empty())
    return choice_.Choose(candidates, count, claim, rooms());
  const NodeSet at_once = candidates.Without(leaving()).Without(power_.asleep());
  NodeList nodes = choice_.Choose(at_once, count, claim, rooms());
  nodes.Append(choice_.Choose(candidates.Without(at_once), count - nodes.size(), claim, rooms()));
  return nodes;
}

uint32_t ClusterView::CandidatesFor(uint32_t count) const {
  return choice_.takes_lowest() && leaving().empty() && power_.asleep().empty() ? count
                                                                                : UINT32_MAX;
}

NodeList ClusterView::Choose(JobIndex index, const NodeSet& candidates, uint32_t count) {
  return Pick(candidates, count, ClaimOf(index));
}

NodeList ClusterView::Take(const NodeSet& candidates, uint32_t count, const Claim& claim) {
  NodeList nodes = Pick(candidates, count, claim);
  const NodeSet taken(nodes);
  pool().Take(taken);
  power_.Wake(taken, *decisions_);
  return nodes;
}

// For a policy that asks for more nodes than are open. Those with maintenance come last.
void ClusterView::TakeMoreIfShort(JobIndex index, NodeList& nodes, uint32_t count,
                                  const Claim& claim, double end) {
  for (const double safe_until : {end, kNever}) {
    if (nodes.size() >= count) return;
    const uint32_t more = count - nodes.size();
    if (!is_mixed()) {
      nodes.Append(Take(pool().Eligible(claim.share.gpus, safe_until), more));
      continue;
    }
    const NodeSet taken(nodes);
    const NodeSet open = Find(index, claim, safe_until, CandidatesFor(more),
                              [&taken](uint32_t node) { return !HasNode(taken, node); });
    nodes.Append(Take(open, more, claim));
  }
}

void ClusterView::Start(JobIndex index, uint32_t num_nodes, std::optional<uint32_t> gpus_per_node) {
  const uint32_t gpus = gpus_per_node.value_or(job(index).request->gpus_per_node.min);
  if (gpus == 0 && maintenance().empty() && !is_mixed())
    return Launch(index, {Take(free(), num_nodes)}, gpus_per_node);
  Claim claim = is_mixed() ? ClaimOf(index) : Claim{};
  claim.share.gpus = gpus;
  NodeList nodes;
  TakeMoreIfShort(index, nodes, num_nodes, claim, EndIfStarted(index));
  StartWithShares(index, std::move(nodes), gpus_per_node);
}

void ClusterView::StartAtLargest(JobIndex index, uint32_t most_nodes) {
  const JobRequest& request = *job(index).request;
  const auto [least, most] = request.nodes;
  Start(index, least == most ? least : std::min({FreeFor(index), most, most_nodes}));
  const CountRange cores = request.resources->cores_per_node;
  const CountRange gpus = request.gpus_per_node;
  if (job(index).shares.empty() || (cores.min == cores.max && gpus.min == gpus.max)) return;
  // Only its nodes tell how wide it can be, so the decision is completed afterwards.
  const NodeShare widest = WidestShare(index);
  auto& start = std::get<StartJob>(decisions_->back());
  start.shares = {{static_cast<uint32_t>(start.nodes.size()), widest}};
  start.gpus_per_node = widest.gpus;
  MarkResized(index, start.nodes, start.shares);
  SetGpus(index, widest.gpus);
}

void ClusterView::StartOnChosen(JobIndex index, NodeList nodes) {
  const NodeSet taken(nodes);
  pool().Take(taken);
  power_.Wake(taken, *decisions_);
  StartWithShares(index, std::move(nodes), std::nullopt);
}

void ClusterView::StartWithShares(JobIndex index, NodeList nodes,
                                  std::optional<uint32_t> gpus_per_node) {
  NodeShares shares;
  if (is_mixed() && !job(index).demand->claim.whole) {
    shares = job(index).demand->SharesAt(nodes.size());
    // A total that is split unevenly has no one number for each node.
    if (gpus_per_node && *gpus_per_node != LargestOf(shares).gpus) {
      for (ShareRun& run : shares) run.share.gpus = *gpus_per_node;
    }
  }
  Launch(index, {std::move(nodes), {}, std::move(shares)}, gpus_per_node);
}

void ClusterView::StartOn(JobIndex index, Assignment assignment) {
  TakeNamed(index, NodeSet(assignment.nodes));
  Launch(index, std::move(assignment), std::nullopt);
}

void ClusterView::Launch(JobIndex index, Assignment assignment,
                         std::optional<uint32_t> gpus_per_node) {
  auto& [nodes, links, shares] = assignment;
  const uint32_t gpus = !shares.empty() ? LargestOf(shares).gpus
                        : gpus_per_node
                            ? *gpus_per_node
                            : pool().MostGpusOn(nodes, job(index).request->gpus_per_node);
  MarkStarted(index, std::move(nodes), shares, gpus);
  if (!links.empty() || !links_.empty()) links_[index] = links;
  actions_.push_back({decisions_->size(), index});
  Decide(StartJob{index, job(index).nodes, gpus, {}, std::move(links), std::move(shares)});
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

std::optional<uint32_t> ClusterView::SetNodes(JobIndex index, NodeList nodes, NodeShares shares) {
  const Job& its = job(index);
  const uint32_t before = its.gpus_per_node;
  actions_.push_back({decisions_->size(), index, Action::Kind::kResize, before,
                      MarkResized(index, std::move(nodes), std::move(shares))});
  if (its.shares.empty() && pool().AllHave(before)) return std::nullopt;
  const uint32_t gpus = its.shares.empty()
                            ? pool().MostGpusOn(its.nodes, {its.request->gpus_per_node.min, before})
                            : LargestOf(its.shares).gpus;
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
    Claim claim = is_mixed() ? ClaimOf(index) : Claim{{.gpus = its.gpus_per_node}};
    nodes.Append(MayGrowAnywhere(index) ? Take(free(), more) : Take(OpenTo(index), more, claim));
    TakeMoreIfShort(index, nodes, num_nodes, claim, its.limit);
    if (its.gpus_per_node > 0 && claim.whole) {
      claim.share.gpus = its.request->gpus_per_node.min;
      TakeMoreIfShort(index, nodes, num_nodes, claim, its.limit);
    }
    AwaitResizeIfItMustWait(index, nodes);
  } else {
    nodes = its.nodes.Prefix(num_nodes);
    Release(index, MovesBetween(its.nodes, nodes).lost);
  }
  NodeShares shares;
  if (!its.shares.empty()) shares = {{static_cast<uint32_t>(nodes.size()), LargestOf(its.shares)}};
  return SetNodes(index, std::move(nodes), std::move(shares));
}

void ClusterView::Resize(JobIndex index, uint32_t num_nodes) {
  const std::optional<uint32_t> gpus = SetSize(index, num_nodes);
  Decide(ResizeJob{index, job(index).nodes, gpus, {}, job(index).shares});
}

void ClusterView::AwaitNextPoint(JobIndex index) {
  // A resize in the same step as the start replaces its nodes, so the job has none to leave.
  if (!resizes().Has(index) && job(index).start != StartStatus::kUnsent) {
    ConfirmStartIfRunning(index);
    // Where nodes are shared, a job that seems to be starting may well run.
    AwaitResize(index, job(index).start == StartStatus::kKnownToRun || is_mixed());
  }
}

void ClusterView::ResizeAhead(JobIndex index, uint32_t num_nodes) {
  AwaitNextPoint(index);
  Resize(index, num_nodes);
}

void ClusterView::Reshare(JobIndex index, uint32_t cores, uint32_t gpus) {
  AwaitNextPoint(index);
  const Job& its = job(index);
  SetNodes(index, its.nodes,
           {{static_cast<uint32_t>(its.nodes.size()), ShareWith(index, cores, gpus)}});
  Decide(ResizeJob{index, its.nodes, gpus, {}, its.shares});
}

void ClusterView::TakeBackResize(JobIndex index) {
  const PendingResizes::Entry* pending = resizes().FindOrNull(index);
  if (pending == nullptr || !pending->running || !IsResizing(index)) return;
  bool has_room = !unusable().Overlaps(pending->leaving);
  if (is_mixed()) {
    const Claim claim = pending->held_shares.empty()
                            ? ClaimOf(index)
                            : Claim{LargestOf(pending->held_shares), false};
    ForEachNode(pending->leaving, [&](uint32_t node) {
      has_room &=
          (RoomFor(index, node) + rooms().HeldBy(index, node)).Covers(rooms().Need(claim, node));
    });
  } else {
    has_room &= free().Contains(pending->leaving);
  }
  if (has_room) MoveTo(index, {pending->held, {}, pending->held_shares}, false);
}

void ClusterView::Answer(JobIndex index, uint32_t num_nodes) {
  const std::optional<uint32_t> gpus = SetSize(index, num_nodes);
  Decide(AnswerRequest{index, job(index).nodes, gpus, {}, job(index).shares});
}

void ClusterView::MoveTo(JobIndex index, Assignment assignment, bool answers) {
  ConfirmStartIfRunning(index);
  AwaitResizeIfItMustWait(index, assignment.nodes);
  const NodeSet nodes(assignment.nodes);
  Release(index, NodeSet(job(index).nodes).Without(nodes));
  TakeNamed(index, nodes);
  const std::optional<uint32_t> gpus = SetNodes(index, assignment.nodes, assignment.shares);
  auto& [list, links, shares] = assignment;
  links_[index] = links;
  if (answers) {
    Decide(AnswerRequest{index, std::move(list), gpus, std::move(links), std::move(shares)});
  } else {
    Decide(ResizeJob{index, std::move(list), gpus, std::move(links), std::move(shares)});
  }
}

void ClusterView::Suspend(JobIndex index) {
  MarkSuspended(index);
  actions_.push_back({decisions_->size(), index, Action::Kind::kSuspend, 0, suspended().at(index)});
  Decide(SuspendJob{index});
}

void ClusterView::Resume(JobIndex index) {
  const auto links = links_.find(index);
  ResumeOn(index, suspended().at(index).nodes,
           links != links_.end() ? links->second : LinkLayout{});
}

void ClusterView::ResumeOn(JobIndex index, NodeList nodes, LinkLayout links, NodeShares shares) {
  Holding kept = suspended().at(index);
  if (shares == kept.shares) shares.clear();
  const bool moves = nodes != kept.nodes || !shares.empty();
  const uint32_t gpus_before = job(index).gpus_per_node;
  pool().TakeBack(NodeSet(nodes));
  MarkResumed(index, nodes, shares);
  if (!links.empty() || !links_.empty()) links_[index] = links;
  actions_.push_back(
      {decisions_->size(), index, Action::Kind::kResume, gpus_before, std::move(kept)});
  Decide(
      ResumeJob{index, moves ? std::move(nodes) : NodeList{}, std::move(links), std::move(shares)});
}

void ClusterView::Reserve(AdvanceReservation reservation) {
  MarkReserved(reservation);
  reserved_.emplace_back(decisions_->size(), reservation.name);
  Decide(MakeReservation{std::move(reservation)});
}

void ClusterView::Unreserve(const std::string& name) {
  Decide(CancelReservation{name});
  MarkUnreserved(name);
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
  Touch(nodes.Intersection(NodesWith(0)));
}

void ClusterView::CallAt(double time) { Decide(WakeAt{std::min(limits::kSeconds, time)}); }

void ClusterView::CallBy(double time, double& asked) {
  // A wake-up lapses if its time has passed when the decision takes effect.
  if (decision_seconds_ > 0)
    time = std::max(time, WakeUpTimeFor(now() + decision_seconds_ + 2 * kInstantSeconds));
  if (time > limits::kSeconds || (ComesBefore(now(), asked) && asked <= time)) return;
  CallAt(asked = time);
}

NodeSet ClusterView::Withhold(const NodeSet& nodes) {
  NodeSet withheld = pool().Withhold(nodes.Intersection(NodesWith(0)));
  Touch(withheld);
  return withheld;
}

void ClusterView::Offer(const NodeSet& withheld) {
  pool().Offer(withheld);
  Touch(withheld);
}

}  // namespace batchloop
