#include "simcore/slurm_model/preemption.h"

#include <algorithm>
#include <tuple>

#include "simcore/slurm_model/occupancy.h"
#include "simcore/slurm_model/standings.h"

namespace batchloop::slurm_model {

namespace {

bool MayPreempt(const Rules& rules, const Demand& demand, const Job& job, double now) {
  const Standing& standing = *job.chosen->standing;
  if (rules.preemption.by == PreemptRules::By::kQos
          ? !demand.qos->preempts.contains(standing.qos->name)
          : standing.partition->tier >= demand.partition->tier)
    return false;
  const PreemptMode mode = PreemptModeOf(rules, job);
  const double exempt = standing.qos->exempt_seconds >= 0 ? standing.qos->exempt_seconds
                                                          : rules.preemption.exempt_seconds;
  return mode == PreemptMode::kSuspend || (mode != PreemptMode::kOff && now >= job.start + exempt);
}

size_t CountSeatsOn(const Job& job, const Offers& nodes) {
  return std::ranges::count_if(job.seats, [&nodes](const Seat& seat) {
    return std::ranges::binary_search(nodes, seat.node, {}, &Offer::node);
  });
}

// Those that are suspended already cost nothing. Then come the least urgent and the smallest.
std::vector<Job*> CandidatesInOrder(const Rules& rules, const Occupancy& occupancy,
                                    const Demand& demand, const NodeBits& nodes, double now) {
  std::vector<Job*> candidates;
  nodes.ForEach([&](uint32_t node) {
    for (const Occupancy::Tenant& tenant : occupancy.tenants(node)) {
      if (MayPreempt(rules, demand, *tenant.job, now)) candidates.push_back(tenant.job);
    }
  });
  std::ranges::sort(candidates, {}, [&rules](const Job* job) {
    const Standing& standing = *job->chosen->standing;
    const bool by_age = rules.preemption.youngest_first;
    const double urgency = rules.preemption.by == PreemptRules::By::kQos ? standing.qos->priority
                                                                         : standing.partition->tier;
    return std::tuple(job->state != Job::State::kSuspended, by_age ? -job->start : urgency,
                      by_age ? 0 : job->seats.size(), job->index);
  });
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
  return candidates;
}

}  // namespace

PreemptMode PreemptModeOf(const Rules& rules, const Job& job) {
  const Standing& standing = *job.chosen->standing;
  if (rules.preemption.by != PreemptRules::By::kQos)
    return standing.partition->preempt_mode.value_or(rules.preemption.mode);
  // To a QOS, "off" means the cluster's mode.
  const PreemptMode own = standing.qos->preempt_mode.value_or(PreemptMode::kOff);
  return own != PreemptMode::kOff ? own : rules.preemption.mode;
}

Room FreedByPreemption(const Rules& rules, const Demand& demand, const Job& job, const Room& held,
                       double now) {
  if (!MayPreempt(rules, demand, job, now)) return {};
  return PreemptModeOf(rules, job) == PreemptMode::kSuspend ? Room{held.cores} : held;
}

// Slurm takes candidates away until the demand fits. Since the first ones may have been no help, it
// starts over with the last one first, and then those that were on the chosen nodes.
Eviction PlanEviction(const Site& site, const Occupancy& occupancy, const Demand& demand,
                      const NodeBits& nodes, double now, Selector& selector) {
  std::vector<Job*> candidates = CandidatesInOrder(site.rules, occupancy, demand, nodes, now);
  for (size_t round = 0;; ++round) {
    absl::flat_hash_map<uint32_t, Room> freed;
    Eviction eviction;
    auto last = candidates.begin();
    for (; last != candidates.end(); ++last) {
      for (const Seat& seat : (*last)->seats)
        freed[seat.node] += FreedByPreemption(site.rules, demand, **last, seat.held, now);
      Offers offers;
      nodes.ForEach([&](uint32_t node) {
        Room room = occupancy.free(node);
        if (const auto more = freed.find(node); more != freed.end()) room += more->second;
        if (const int64_t cores = demand.OfferOf(site.layout.nodes[node], room); cores > 0)
          offers.push_back({node, cores});
      });
      eviction.nodes = selector.Select(demand, offers);
      if (!eviction.nodes.empty()) break;
    }
    if (eviction.nodes.empty()) return {};
    const auto seats_there = [&eviction](const Job* job) {
      return CountSeatsOn(*job, eviction.nodes);
    };
    if (static_cast<double>(round) > site.rules.preemption.reorderings ||
        round + 1 >= candidates.size()) {
      std::copy_if(candidates.begin(), last + 1, std::back_inserter(eviction.victims),
                   [&](const Job* job) { return seats_there(job) > 0; });
      return eviction;
    }
    std::rotate(candidates.begin(), last, last + 1);
    if (!site.rules.preemption.strict_order)
      std::ranges::stable_sort(candidates.begin() + 1, last + 1, std::greater(), seats_there);
  }
}

}  // namespace batchloop::slurm_model
