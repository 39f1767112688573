// What the controller does by itself. controller.cc has how it follows events.

#include <algorithm>
#include <cmath>

#include "simcore/slurm_model/controller.h"
#include "simcore/slurm_model/preemption.h"
#include "simcore/slurm_model/sizing.h"

namespace batchloop::slurm_model {

void Controller::Acted(JobIndex index) {
  acted_on_.push_back(index);
  Reconcile(index);
}

std::vector<Seat> Controller::SeatsOf(const Demand& demand, const Offers& nodes) const {
  std::vector<Seat> seats;
  seats.reserve(nodes.size());
  for (const auto& [node, cores] : nodes)
    seats.push_back({node, demand.HeldOn(site_->layout.nodes[node], cores)});
  return seats;
}

Amounts Controller::AmountsOf(const Choice& choice, std::span<const Seat> seats) const {
  Amounts amounts{};
  for (const Seat& seat : seats) {
    amounts[kCpus] += static_cast<double>(seat.held.cores);
    amounts[kMegabytes] += static_cast<double>(seat.held.memory) / kMegabyte;
    amounts[kGpus] += static_cast<double>(seat.held.gpus);
    const std::optional<Measure> named = choice.demand->gpu_type;
    if (const auto type = named ? named : site_->layout.nodes[seat.node].gpu_type)
      amounts[*type] += static_cast<double>(seat.held.gpus);
  }
  amounts[kNodes] = static_cast<double>(seats.size());
  amounts[kBilling] = BillingOf(amounts, *choice.demand->partition, site_->rules);
  amounts[kRunningJobs] = 1;
  return amounts;
}

bool Controller::IsHeldBack(const Job& job) const {
  return job.earliest_start > now() || std::ranges::any_of(job.tokens, [](const auto& claim) {
           return claim.first->taken + claim.second > claim.first->total;
         });
}

bool Controller::IsWithinLimits(const Choice& choice, const Amounts& amounts,
                                std::span<const Seat> seats) {
  if (choice.standing->limits.empty()) return true;
  const Standings::Verdict verdict = standings_.Judge(choice, amounts, seats);
  if (verdict == Standings::Verdict::kUntilTimePasses) releases_.insert(clock_.next_calculation());
  return verdict == Standings::Verdict::kAllowed;
}

bool Controller::MayAlsoHold(const Job& job, std::vector<Seat> seats) {
  const Choice& choice = *job.chosen;
  if (choice.standing->limits.empty()) return true;
  seats.insert(seats.end(), job.seats.begin(), job.seats.end());
  standings_.CountHeld(job, -1);
  const Standings::Verdict verdict = standings_.Judge(choice, AmountsOf(choice, seats), seats);
  standings_.CountHeld(job, 1);
  return verdict == Standings::Verdict::kAllowed;
}

double Controller::KeepUnreserved(const Job& job, const Choice& choice, double start,
                                  NodeBits& nodes) const {
  double first_end = kNever;
  if (reservations_.empty()) return first_end;
  const double end = start + std::max(choice.seconds, job.request->walltime + info_.launch_delay);
  for (const auto& [terms, reserved] : reservations_) {
    if (terms.start >= end) break;
    if (terms.end <= start || !reserved.Overlaps(nodes) || terms.IsOwnedBy(*job.request)) continue;
    nodes.Remove(reserved);
    first_end = std::min(first_end, terms.end);
  }
  return first_end;
}

bool Controller::HasRoomForAny() {
  return std::ranges::any_of(queue_.demands(), [this](const Demand* demand) {
    const NodeBits nodes = demand->nodes.Intersection(in_service_);
    // A job that is exempt from preemption now will not stay so, and no event tells when.
    return selector_.AreEnough(*demand, occupancy_.OffersByPreemption(*demand, nodes, kNever));
  });
}

Controller::Outcome Controller::TryToStart(Job& job, const Choice& choice, const NodeBits& nodes) {
  const Demand& demand = *choice.demand;
  const std::optional<NodeBits> avoided = standings_.NodesToAvoid(*choice.standing);
  Eviction place{
      selector_.Select(demand, occupancy_.OffersNow(demand, nodes), avoided ? &*avoided : nullptr)};
  if (place.nodes.empty() && demand.preempts &&
      selector_.AreEnough(demand, occupancy_.OffersByPreemption(demand, nodes, now())))
    place = PlanEviction(*site_, occupancy_, demand, nodes, now(), selector_);
  if (place.nodes.empty())
    return IsWithinLimits(choice, demand.least_amounts) ? Outcome::kNodesBusy : Outcome::kLimited;
  // A job with a range of sizes takes what its limits allow.
  for (std::vector<Seat> seats = SeatsOf(demand, place.nodes);
       !IsWithinLimits(choice, AmountsOf(choice, seats), seats);) {
    if (seats.size() <= demand.min_nodes || demand.total_cores > 0 ||
        !demand.required_nodes.empty())
      return Outcome::kLimited;
    seats.pop_back();
    place.nodes.pop_back();
  }
  if (!Evict(place.victims)) return Outcome::kNodesBusy;
  Start(job, choice, place.nodes);
  return Outcome::kStarted;
}

bool Controller::TryToStartTogether(const std::vector<std::pair<Job*, NodeBits>>& parts) {
  // Each part holds its place for the moment, so that the next sees what is left.
  std::vector<Offers> places;
  for (const auto& [job, nodes] : parts) {
    const Choice& choice = job->choices.front();
    Offers place = selector_.Select(*choice.demand, occupancy_.OffersNow(*choice.demand, nodes));
    job->chosen = &choice;
    job->seats = SeatsOf(*choice.demand, place);
    job->held = AmountsOf(choice, job->seats);
    if (place.empty() || !IsWithinLimits(choice, job->held, job->seats)) break;
    occupancy_.Add(*job);
    standings_.CountHeld(*job, 1);
    places.push_back(std::move(place));
  }
  for (size_t part = 0; part < places.size(); ++part) {
    occupancy_.Remove(*parts[part].first);
    standings_.CountHeld(*parts[part].first, -1);
  }
  if (places.size() < parts.size()) return false;
  for (size_t part = 0; part < parts.size(); ++part)
    Start(*parts[part].first, *parts[part].first->chosen, places[part]);
  return true;
}

// Returns whether the job can start at once. Victims that end take a moment to leave, so it then
// gets its nodes in a later pass.
bool Controller::Evict(const std::vector<Job*>& victims) {
  const auto is_running = [this](const Job* victim) {
    return victim->state == Job::State::kSuspended || view_->IsSettled(victim->index);
  };
  if (!std::ranges::all_of(victims, is_running)) {
    releases_.insert(std::floor(now()) + 1);
    return false;
  }
  bool at_once = true;
  for (const Job* victim : victims) {
    const JobIndex index = victim->index;
    const PreemptMode mode = PreemptModeOf(site_->rules, *victim);
    if (mode == PreemptMode::kSuspend) {
      if (victim->state == Job::State::kRunning) view_->Suspend(index);
    } else if (mode == PreemptMode::kRequeue && victim->is_requeued) {
      view_->Requeue(index);
    } else {
      complaints_.Add(*victim->request, "killed by preemption");
      view_->Kill(index);
    }
    at_once &= mode == PreemptMode::kSuspend;
    Acted(index);
  }
  return at_once;
}

void Controller::Start(Job& job, const Choice& choice, const Offers& nodes) {
  const auto id_of = [this](const Seat& seat) { return site_->layout.nodes[seat.node].id; };
  job.granted = SeatsOf(*choice.demand, nodes);
  std::ranges::sort(job.granted, {}, id_of);
  NodeList ids;
  for (const Seat& seat : job.granted) ids.Append({id_of(seat), id_of(seat) + 1});
  job.chosen = &choice;
  job.start = now();
  job.end = now() + choice.seconds;
  view_->Wake(NodeSet(ids));
  view_->StartOn(job.index, {std::move(ids), {}, SharesOf(job, *choice.demand, job.granted)});
  const PreemptRules& preemption = site_->rules.preemption;
  const double exempt = choice.standing->qos->exempt_seconds;
  if (preemption.by != PreemptRules::By::kNothing &&
      std::max(exempt, preemption.exempt_seconds) > 0)
    releases_.insert(now() + (exempt >= 0 ? exempt : preemption.exempt_seconds));
  Acted(job.index);
}

void Controller::Resize(Job& job, NodeList ids, bool answers) {
  NodeShares shares = view_->job(job.index).shares;
  if (!shares.empty()) shares = {{static_cast<uint32_t>(ids.size()), LargestOf(shares)}};
  view_->Wake(NodeSet(ids));
  view_->MoveTo(job.index, {std::move(ids), {}, std::move(shares)}, answers);
  Acted(job.index);
}

void Controller::ResumeWherePossible() {
  for (const JobIndex index : std::vector(suspended_.begin(), suspended_.end())) {
    const auto has_cores = [this](const Seat& seat) {
      int64_t cores = site_->layout.nodes[seat.node].capacity.cores;
      for (const Occupancy::Tenant& tenant : occupancy_.tenants(seat.node))
        cores -= tenant.job->state == Job::State::kRunning ? tenant.held.cores : 0;
      return cores >= seat.held.cores;
    };
    if (!std::ranges::all_of(jobs_.at(index).seats, has_cores) || !view_->CanResume(index))
      continue;
    view_->Resume(index);
    Acted(index);
  }
}

void Controller::RejectAllWaiting() {
  queue_.Refresh();
  for (const Queue::Entry& entry : queue_.entries()) {
    if (entry.job == nullptr) continue;
    const JobIndex index = entry.job->index;
    complaints_.Add(*entry.job->request,
                    IsWithinLimits(*entry.choice, entry.choice->demand->least_amounts)
                        ? "rejected, since Slurm would never find nodes"
                        : "rejected, since a limit would never let go");
    view_->Reject(index);
    Reconcile(index);
  }
}

}  // namespace batchloop::slurm_model
