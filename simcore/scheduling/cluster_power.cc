// What the mirror knows of power: the meters' readings, and how much a cap leaves for a job. The
// rules are in docs/energy.md, under "A power cap".

#include <algorithm>
#include <cmath>

#include "simcore/model/instants.h"
#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

void ClusterMirror::KeepToCap(TimeSeries cap, const JobWatts& watts, double lead_seconds) {
  cap_.emplace(Cap{watts, PowerPlan(std::move(cap), watts.base(), lead_seconds)});
}

void ClusterMirror::TakeReadings(const PowerDraw& draw) {
  watts_ = draw.watts;
  for (const JobDraw& reading : draw.jobs) {
    if (!job(reading.job).nodes.empty()) jobs_[reading.job].draw = reading;
  }
}

// The readings of a job say nothing of what it draws with other nodes or shares.
void ClusterMirror::NoteNewHolding(JobIndex index) {
  Job& its = jobs_[index];
  its.draw.reset();
  its.trusted_watts = kNever;
  its.sized_at = last_sized_at_ = now_;
  Recount(index);
}

void ClusterMirror::Recount(JobIndex index) {
  if (!cap_) return;
  const Job& its = job(index);
  cap_->windows.erase(index);
  if (its.nodes.empty()) return cap_->plan.Forget(index);
  cap_->plan.Count(index, std::min(MostWattsOf(index), its.trusted_watts), its.limit);
}

void ClusterMirror::TrustWatts(JobIndex index, double watts) {
  if (std::exchange(jobs_[index].trusted_watts, watts) != watts) Recount(index);
}

double ClusterMirror::MostWattsOf(JobIndex index) const {
  const JobWatts& watts = cap_.value().watts;
  const Job& its = job(index);
  if (its.nodes.empty()) {
    const auto kept = suspended_.find(index);
    return kept != suspended_.end()
               ? watts.Of(kept->second.nodes, kept->second.shares, its.gpus_per_node)
               : watts.OnAny(EligibleFor(index), WidestClaimOf(index), its.request->nodes.min);
  }
  const double promised = watts.Of(its.nodes, its.shares, its.gpus_per_node);
  const PendingResizes::Entry* pending = resizes_.FindOrNull(index);
  if (pending == nullptr || (pending->held == its.nodes && pending->held_shares == its.shares))
    return promised;
  return std::max(promised,
                  watts.Of(pending->held, pending->held_shares, its.request->gpus_per_node.max));
}

const NodeSet& ClusterMirror::EligibleFor(JobIndex index) const {
  const Job& its = job(index);
  return its.demand != nullptr ? its.demand->nodes : NodesWith(its.request->gpus_per_node.min);
}

// On whole nodes, a job that starts gets as many GPUs as it can use.
Claim ClusterMirror::WidestClaimOf(JobIndex index) const {
  const Job& its = job(index);
  if (is_mixed() && !ClaimOf(index).whole) return ClaimOf(index);
  return {{.gpus = its.nodes.empty() ? its.request->gpus_per_node.max : its.gpus_per_node}};
}

double ClusterMirror::SecondsThatMustFit(JobIndex index) const {
  const Cap& cap = cap_.value();
  const double seconds = job(index).seconds - job(index).seconds_run;
  if (seconds == kNever) return 0;
  const auto [window, is_new] = cap.windows.try_emplace(index, 0);
  if (is_new || window->second < now_)
    window->second = cap.plan.FirstFitAlone(MostWattsOf(index), seconds);
  return window->second != kNever ? seconds : 0;
}

double ClusterMirror::RoomToStart(JobIndex index) const {
  const PowerPlan& plan = cap_.value().plan;
  const double end = EndIfStarted(index);
  if (end == kNever) return plan.RoomAtStartsBefore(end);
  const double room = plan.RoomUntil(end);
  const double need = MostWattsOf(index);
  if (room >= need || plan.RoomNow() < need || SecondsThatMustFit(index) > 0) return room;
  return std::min(need, plan.RoomAtStartsBefore(end));
}

double ClusterMirror::WattsThatHeadLacks() const {
  const Cap& cap = cap_.value();
  const std::optional<JobIndex> head = queue_.Head();
  if (!head) return 0;
  if (cap.plan.PromisedStartOrNull(*head) != nullptr) return cap.lacked_by_head;
  return HasPowerFor(*head) ? 0 : MostWattsOf(*head) - RoomToStart(*head);
}

// A job that grows counts at its most again.
double ClusterMirror::RoomToWiden(JobIndex index) const {
  const Cap& cap = cap_.value();
  if (cap.shrunk_for && cap.shrunk_for == queue_.Head()) return 0;
  const Job& its = job(index);
  const double end =
      its.limit + (its.start == StartStatus::kUnsent ? 0 : its.request->resize_seconds);
  const double room = ComesBefore(now_, end) && end != kNever ? cap.plan.RoomUntil(end)
                                                              : cap.plan.RoomAtStartsBefore(kNever);
  return room + cap.plan.WattsOf(index) - cap.watts.Of(its.nodes, its.shares, its.gpus_per_node);
}

uint32_t ClusterMirror::NodesUnderCap(JobIndex index) const {
  const Cap& cap = cap_.value();
  const Job& its = job(index);
  // The sum of a job's nodes, and the division of that sum, may round differently.
  constexpr double kSlack = 1 + 1e-12;
  const double room = kSlack * (its.nodes.empty() ? RoomToStart(index) : RoomToWiden(index));
  const uint32_t nodes = cap.watts.NodesWithin(EligibleFor(index), WidestClaimOf(index), room);
  cap.has_refused |= its.nodes.size() + nodes < its.request->nodes.max;
  return nodes;
}

uint32_t ClusterMirror::MostNewNodes(JobIndex index) const {
  const Job& its = job(index);
  if (its.kept_small) return 0;
  return cap_ ? NodesUnderCap(index) : UINT32_MAX;
}

bool ClusterMirror::HasPowerFor(JobIndex index) const {
  if (!cap_) return true;
  const double need = MostWattsOf(index);
  if (need == 0 || RoomToStart(index) >= need) return true;
  cap_->has_refused = true;
  return false;
}

bool ClusterMirror::HasPowerWithout(JobIndex index, std::span<const JobIndex> without) {
  if (!cap_) return true;
  PowerPlan& plan = cap_->plan;
  std::vector<double> watts;
  for (const JobIndex other : without) {
    watts.push_back(plan.WattsOf(other));
    plan.Forget(other);
  }
  const bool has = HasPowerFor(index);
  for (size_t i = 0; i < without.size(); ++i)
    plan.Count(without[i], watts[i], job(without[i]).limit);
  return has;
}

uint32_t ClusterMirror::FreeNodesWithPower() const {
  if (!cap_ || cap_->watts.least_per_node() == 0) return FreeNodes();
  const double nodes =
      std::floor(cap_->plan.RoomNow() / cap_->watts.least_per_node()) + leaving().size();
  cap_->has_refused |= nodes < FreeNodes();
  return static_cast<uint32_t>(std::clamp<double>(nodes, 0, FreeNodes()));
}

bool ClusterMirror::MeetsLowerCap(JobIndex index) const {
  return !HasPowerFor(index) && RoomToStart(index) < cap_.value().plan.RoomNow();
}

bool ClusterMirror::MayHavePowerFor(JobQueue::Need need) const {
  if (!cap_) return true;
  const double watts = cap_->watts.least_per_node() * static_cast<double>(need.nodes);
  const PowerPlan& plan = cap_->plan;
  const double end = now_ + need.walltime;
  // Only a job without a planned end, or one too large for the lowest cap, may ignore a fall.
  const bool may_ignore_falls =
      end == kNever || cap_->endless_in_queue > 0 || plan.RoomNow() > plan.least_room_alone();
  const bool may = watts == 0 ||
                   watts <= (may_ignore_falls ? plan.RoomAtStartsBefore(end) : plan.RoomUntil(end));
  cap_->has_refused |= !may;
  return may;
}

bool ClusterMirror::HasPowerToWiden(JobIndex index, const NodeShare& share) const {
  if (!cap_) return true;
  const Job& its = job(index);
  const NodeShares wider{{static_cast<uint32_t>(its.nodes.size()), share}};
  const double more =
      cap_->watts.Of(its.nodes, wider, 0) - cap_->watts.Of(its.nodes, its.shares, 0);
  const bool has = more <= 0 || more <= RoomToWiden(index);
  cap_->has_refused |= !has;
  return has;
}

void ClusterMirror::PromisePower(JobIndex index, double from) {
  if (!cap_ || cap_->plan.PromisedStartOrNull(index) != nullptr) return;
  if (index == queue_.Head()) cap_->lacked_by_head = WattsThatHeadLacks();
  const double watts = MostWattsOf(index);
  const double start = cap_->plan.FirstFit(watts, SecondsThatMustFit(index), std::max(from, now_));
  cap_->plan.Promise(index, watts, start, job(index).seconds - job(index).seconds_run);
}

double ClusterMirror::PowerPromisedAt(JobIndex index) const {
  const double* start = cap_ ? cap_->plan.PromisedStartOrNull(index) : nullptr;
  return start != nullptr ? *start : now_;
}

}  // namespace batchloop
