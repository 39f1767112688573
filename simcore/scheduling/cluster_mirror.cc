// How the mirror follows events and decisions. cluster_fit.cc has the searches for room.

#include "simcore/scheduling/cluster_mirror.h"

#include "simcore/base/overloaded.h"
#include "simcore/model/instants.h"

namespace batchloop {

ClusterMirror::ClusterMirror(const SimulationInfo& info, const NodeSet& allowed_nodes)
    : machine_{.num_nodes = info.machine.num_nodes, .groups = info.machine.groups},
      pool_(info, allowed_nodes),
      allocates_shares_(info.allocates_shares),
      oversubscribes_(info.allow_oversubscription),
      launch_delay_(info.launch_delay),
      jobs_(info.num_jobs),
      grid_(std::make_shared<const Grid>(info.grid)) {
  if (allocates_shares_) BecomeMixed();
  for (const AdvanceReservation& reservation : info.reservations) MarkReserved(reservation);
}

ClusterMirror::Amounts ClusterMirror::HeldBy(JobIndex index) const {
  const Job& its = job(index);
  const auto size = static_cast<double>(its.nodes.size());
  if (!is_mixed()) {
    const uint64_t memory = its.demand != nullptr ? its.demand->claim.share.memory : 0;
    return {.nodes = size,
            .gpus = size * its.gpus_per_node,
            .memory = size * static_cast<double>(memory)};
  }
  Amounts held;
  ForEachShareOf(index, its.nodes, its.shares, [&](uint32_t node, const NodeShare& share) {
    const NodeShare& all = rooms_.capacity(node);
    const auto memory = static_cast<double>(share.memory);
    held.nodes +=
        std::max({1.0 * share.cores / all.cores, share.gpus / std::max(1.0, 1.0 * all.gpus),
                  memory / static_cast<double>(all.memory)});
    held.cores += share.cores;
    held.gpus += its.shares.empty() ? its.gpus_per_node : share.gpus;
    held.memory += memory;
  });
  return held;
}

void ClusterMirror::BeginReply(const StepReply& reply) {
  now_ = reply.time;
  delay_ = 0;
  if (cap_) {
    cap_->plan.AdvanceTo(now_);
    cap_->has_refused = false;
  }
  if (!maintenance().empty()) pool_.DropMaintenanceEndedBy(now_);
  if (reply.gone_nodes.empty()) return;
  pool_.OnNodesGone(reply.gone_nodes);
  Touch(reply.gone_nodes);
}

void ClusterMirror::Follow(const Event& event) {
  std::visit(Overloaded{[this](const JobSubmitted& submitted) { OnSubmitted(submitted); },
                        [this](const NodesChanged& change) {
                          pool_.OnNodesChanged(change);
                          Touch(change.nodes);
                        },
                        [this](const JobEnded& ended) { MarkEnded(ended.job); },
                        [this](const JobQueued& queued) { OnQueued(queued); },
                        [&](const JobStarted& started) { OnStarted(started.job, event.time); },
                        [this](const JobResized& resized) { OnResized(resized); },
                        [this](const ReservationEnded& ended) { MarkUnreserved(ended.name); },
                        [](const auto& /*other*/) {}},
             event.what);
}

void ClusterMirror::MarkStarted(JobIndex index, NodeList nodes, NodeShares shares,
                                uint32_t gpus_per_node) {
  Job& job = jobs_[index];
  job.nodes = std::move(nodes);
  job.shares = std::move(shares);
  job.gpus_per_node = gpus_per_node;
  job.start = StartStatus::kUnsent;
  job.resumed = false;
  job.limit = EndIfStarted(index);
  running_[{job.limit, index}] = job.nodes.size();
  job.started_at = now_ + delay_;
  Dequeue(index);
  if (is_mixed()) Hold(index);
  NoteNewHolding(index);
}

ClusterMirror::Holding ClusterMirror::MarkResized(JobIndex index, NodeList nodes,
                                                  NodeShares shares) {
  Job& job = jobs_[index];
  if (is_mixed()) ReleaseOn(index, job.nodes);
  std::swap(job.nodes, nodes);
  std::swap(job.shares, shares);
  if (is_mixed()) Hold(index);
  running_[{job.limit, index}] = job.nodes.size();
  resizes_.OnPromised(index, job.nodes, job.shares);
  NoteNewHolding(index);
  return {std::move(nodes), std::move(shares)};
}

void ClusterMirror::PrepareToSuspend(JobIndex index) {
  const JobDemand* demand = job(index).demand;
  if (!is_mixed() && demand != nullptr && demand->claim.share.memory > 0) BecomeMixed();
}

void ClusterMirror::MarkSuspended(JobIndex index) {
  PrepareToSuspend(index);
  Job& job = jobs_[index];
  const PendingResizes::Entry* pending = resizes_.FindOrNull(index);
  Holding kept = pending != nullptr ? Holding{pending->held, pending->held_shares}
                                    : Holding{job.nodes, job.shares};
  if (job.seconds != kNever)
    job.seconds_run = job.seconds - std::max(0.0, SecondsBetween(now_ + delay_, job.limit));
  Vacate(index);
  if (is_mixed()) HoldMemory(index, kept);
  suspended_.emplace(index, std::move(kept));
}

void ClusterMirror::MarkResumed(JobIndex index, NodeList nodes, NodeShares shares) {
  if (shares.empty()) {
    shares = suspended_.at(index).shares;
  } else {
    SetGpus(index, LargestOf(shares).gpus);
  }
  DropSuspension(index);
  MarkStarted(index, std::move(nodes), std::move(shares), job(index).gpus_per_node);
  jobs_[index].resumed = true;
}

void ClusterMirror::MarkQueued(JobIndex index) {
  Vacate(index);
  SetSecondsRun(index, 0);
  Enqueue(index);
}

void ClusterMirror::MarkEnded(JobIndex index) {
  Vacate(index);
  jobs_.End(index);
}

void ClusterMirror::MarkReserved(const AdvanceReservation& reservation) {
  if (!is_mixed()) BecomeMixed();
  reservations_.Add(reservation);
  ForEachNode(reservation.nodes, [this](uint32_t node) {
    // The simulation will refuse such a reservation.
    if (node >= rooms_.size()) return;
    for (const NodeRooms::Holding& holding : rooms_.holdings(node)) {
      reservations_.NoteHeldInNewest(*job(holding.job).request, {node, node + 1}, holding.share);
    }
  });
}

void ClusterMirror::TakeNamed(JobIndex index, const NodeSet& nodes) {
  if (oversubscribes_ && !free().Contains(nodes.Without(NodeSet(job(index).nodes))))
    has_oversubscribed_ = true;
  pool_.Take(nodes);
}

void ClusterMirror::Release(JobIndex index, NodeSet nodes) {
  if (is_mixed()) {
    NodeList idle;
    ForEachNode(nodes, [&](uint32_t node) {
      if (node < rooms_.size() && !rooms_.OthersComputeOn(node, index))
        idle.Append({node, node + 1});
    });
    nodes = NodeSet(idle);
  } else if (has_oversubscribed_) {
    for (const auto& [key, size] : running_) {
      if (key.second != index) nodes.Remove(NodeSet(job(key.second).nodes));
    }
  }
  pool_.Release(nodes);
}

void ClusterMirror::OnSubmitted(const JobSubmitted& submitted) {
  Job& job = jobs_.Add(submitted.job);
  job.request = submitted.request;
  job.seconds = launch_delay_ + submitted.request->ExpectedSeconds();
  if (const Eligibility* eligibility = submitted.eligibility.get(); eligibility || is_mixed()) {
    const size_t known = demands_.size();
    job.demand = &demands_.Of(*job.request, eligibility, pool_, machine_);
    if (is_mixed()) {
      if (demands_.size() > known && !job.demand->claim.whole)
        rooms_.Index(job.demand->claim.share);
    } else if (job.demand->nodes.size() < NodesWith(0).size() && CanEverHold(submitted.job)) {
      BecomeMixed();
    }
  }
  if (submitted.running) return TakeOver(submitted.job, *submitted.running);
  if (!submitted.held) Enqueue(submitted.job);
}

void ClusterMirror::TakeOver(JobIndex index, const EarlierStart& start) {
  pool_.TakeBack(NodeSet(start.nodes));
  Job& job = jobs_[index];
  job.nodes = start.nodes;
  job.shares = start.shares;
  job.gpus_per_node = start.gpus_per_node;
  job.start = StartStatus::kKnownToRun;
  job.limit = start.time + job.request->ExpectedSeconds();
  job.started_at = start.time;
  running_[{job.limit, index}] = job.nodes.size();
  if (is_mixed()) Hold(index);
  NoteNewHolding(index);
}

void ClusterMirror::OnQueued(const JobQueued& queued) {
  Job& job = jobs_[queued.job];
  if (!job.request) return;  // The policy has rejected or killed it.
  job.seconds = job.request->ExpectedSeconds();
  if (job.seconds != kNever) job.seconds *= 1 - queued.progress;
  job.seconds += launch_delay_;
  MarkQueued(queued.job);
}

void ClusterMirror::OnStarted(JobIndex index, double time) {
  Job& job = jobs_[index];
  if (job.nodes.empty()) return;
  resizes_.Forget(index);
  job.start = StartStatus::kKnownToRun;
  job.started_at = time;
  MoveLimit(index, time + (job.seconds - job.seconds_run));
  NoteNewHolding(index);
}

void ClusterMirror::MoveLimit(JobIndex index, double limit) {
  Job& job = jobs_[index];
  if (is_mixed()) ReleaseOn(index, job.nodes);
  running_.erase({std::exchange(job.limit, limit), index});
  running_[{job.limit, index}] = job.nodes.size();
  if (is_mixed()) Hold(index);
  Recount(index);
}

void ClusterMirror::OnResized(const JobResized& resized) {
  const Job& promised = job(resized.job);
  // The clock of its walltime stands still while it is resized.
  if (promised.request && promised.request->resize_seconds > 0 &&
      running_.contains({promised.limit, resized.job}))
    MoveLimit(resized.job, promised.limit + promised.request->resize_seconds);
  if (resized.nodes == promised.nodes && resized.shares == promised.shares) {
    resizes_.Forget(resized.job);
  } else if (!promised.nodes.empty()) {
    resizes_.OnOutdatedResize(resized, promised.nodes, promised.shares);
  }
  if (!promised.nodes.empty()) NoteNewHolding(resized.job);
}

void ClusterMirror::Enqueue(JobIndex index) {
  const Job& its = job(index);
  if (cap_ && its.seconds == kNever && !queue_.Contains(index)) ++cap_->endless_in_queue;
  queue_.Add(index, {its.request->nodes.min, its.seconds});
  if (is_mixed()) demands_.Add(*its.demand, index, its.seconds);
}

void ClusterMirror::Dequeue(JobIndex index) {
  if (is_mixed() && queue_.Contains(index)) demands_.Remove(*job(index).demand, index);
  if (cap_ && job(index).seconds == kNever && queue_.Contains(index)) --cap_->endless_in_queue;
  queue_.Remove(index);
}

void ClusterMirror::Vacate(JobIndex index) {
  Job& job = jobs_[index];
  if (job.nodes.empty()) {
    DropSuspension(index);
    Recount(index);
    return Dequeue(index);
  }
  if (is_mixed()) ReleaseOn(index, job.nodes);
  job.shares.clear();
  Release(index, NodeSet(std::exchange(job.nodes, {})));
  running_.erase({job.limit, index});
  resizes_.Forget(index);
  job.draw.reset();
  job.kept_small = false;
  Recount(index);
}

void ClusterMirror::DropSuspension(JobIndex index) {
  const auto found = suspended_.find(index);
  if (found == suspended_.end()) return;
  if (is_mixed()) ReleaseOn(index, found->second.nodes);
  suspended_.erase(found);
}

void ClusterMirror::BecomeMixed() {
  rooms_ = NodeRooms(machine_);
  for (uint32_t raw = 0; raw < jobs_.submitted(); ++raw) {
    const JobIndex index{raw};
    Job& job = jobs_[index];
    if (!job.request) continue;
    if (job.demand == nullptr) job.demand = &demands_.Of(*job.request, nullptr, pool_, machine_);
    if (queue_.Contains(index)) demands_.Add(*job.demand, index, job.seconds);
    Hold(index);
  }
  for (const auto& [index, kept] : suspended_) HoldMemory(index, kept);
}

void ClusterMirror::ForEachShareOf(
    JobIndex index, const NodeList& nodes, const NodeShares& shares,
    absl::FunctionRef<void(uint32_t, const NodeShare&)> visit) const {
  const bool whole = shares.empty();
  const auto visit_range = [&](NodeRange range, const NodeShare& share) {
    // The simulation will refuse nodes that do not exist, and shares that do not add up.
    for (uint32_t node = range.begin; node < std::min(range.end, rooms_.size()); ++node)
      visit(node, rooms_.Need({share, whole}, node));
  };
  if (whole) return ForEachShare(nodes, job(index).demand->SharesAt(nodes.size()), visit_range);
  uint64_t covered = 0;
  for (const ShareRun& run : shares) covered += run.nodes;
  if (covered == nodes.size()) ForEachShare(nodes, shares, visit_range);
}

void ClusterMirror::HoldOn(uint32_t node, const NodeRooms::Holding& holding) {
  rooms_.Hold(node, holding);
  if (!reservations_.empty())
    reservations_.NoteHeld(*job(holding.job).request, {node, node + 1}, holding.share);
}

void ClusterMirror::Hold(JobIndex index) {
  const Job& its = job(index);
  ForEachShareOf(index, its.nodes, its.shares, [&](uint32_t node, const NodeShare& share) {
    HoldOn(node, {its.limit, index, share});
  });
}

void ClusterMirror::HoldMemory(JobIndex index, const Holding& kept) {
  ForEachShareOf(index, kept.nodes, kept.shares, [&](uint32_t node, const NodeShare& share) {
    HoldOn(node, {kNever, index, {.memory = share.memory}});
  });
}

void ClusterMirror::ReleaseOn(JobIndex index, const NodeList& nodes) {
  ForEachNode(nodes, [&](uint32_t node) {
    if (node >= rooms_.size()) return;
    if (!reservations_.empty())
      reservations_.NoteReleased(*job(index).request, {node, node + 1}, rooms_.HeldBy(index, node));
    rooms_.Release(node, index);
  });
}

}  // namespace batchloop
