#include "simcore/slurm_model/occupancy.h"

#include <algorithm>
#include <cmath>

#include "simcore/slurm_model/preemption.h"
#include "simcore/slurm_model/standings.h"

namespace batchloop::slurm_model {

namespace {

constexpr Occupancy::Turn kAlready{-kNever};
constexpr Occupancy::Turn kNoTurn{kNever};
constexpr double kFirstBatchSeconds = 30;

}  // namespace

Occupancy::Occupancy(const Site& site)
    : site_(site),
      tenants_(site.layout.size()),
      with_free_cores_(site.layout.partitions.back().nodes),
      owned_(site.layout.size()) {
  for (const Node& node : site.layout.nodes) free_.push_back(node.capacity);
}

void Occupancy::Add(Job& job) {
  const Turn turn{job.end, job.index};
  for (const Seat& seat : job.seats) {
    std::vector<Tenant>& tenants = tenants_[seat.node];
    tenants.insert(std::ranges::upper_bound(tenants, turn, {}, &Tenant::end),
                   {turn, &job, seat.held});
    free_[seat.node] -= seat.held;
    NoteChange(seat.node);
  }
  ends_.insert(std::ranges::upper_bound(ends_, turn, {}, &End::turn),
               {turn, &job, job.seats.front().node, job.seats.size() > 1});
  if (job.exclusive_user) ++owners_[job.chosen->standing->user_number];
}

void Occupancy::Remove(const Job& job) {
  for (const Seat& seat : job.seats) {
    std::erase_if(tenants_[seat.node], [&job](const Tenant& tenant) { return tenant.job == &job; });
    free_[seat.node] += seat.held;
    NoteChange(seat.node);
  }
  ends_.erase(std::ranges::lower_bound(ends_, Turn{job.end, job.index}, {}, &End::turn));
  const uint32_t user = job.chosen->standing->user_number;
  if (job.exclusive_user && --owners_[user] == 0) owners_.erase(user);
}

void Occupancy::NoteChange(uint32_t node) {
  with_free_cores_.Set(node, free_[node].cores > 0);
  owned_.Set(node, std::ranges::any_of(tenants_[node], [](const Tenant& tenant) {
               return tenant.job->exclusive_user;
             }));
}

void Occupancy::KeepOpenToUser(const Job& job, const Choice& choice, NodeBits& nodes) const {
  if (!IsSpecialToUser(job, choice)) return nodes.Remove(owned_);
  const auto is_of_other = [user = choice.standing->user_number](const Tenant& tenant) {
    return tenant.job->chosen->standing->user_number != user;
  };
  nodes.Intersection(job.exclusive_user ? nodes : owned_).ForEach([&](uint32_t node) {
    if (std::ranges::any_of(tenants_[node], is_of_other)) nodes.Set(node, false);
  });
}

const Offers& Occupancy::OffersNow(const Demand& demand, const NodeBits& nodes) {
  offers_.clear();
  nodes.Intersection(with_free_cores_).ForEach([&](uint32_t node) {
    if (const int64_t cores = demand.OfferOf(site_.layout.nodes[node], free_[node]); cores > 0)
      offers_.push_back({node, cores});
  });
  return offers_;
}

const Offers& Occupancy::OffersByPreemption(const Demand& demand, const NodeBits& nodes,
                                            double now) {
  if (!demand.preempts) return OffersNow(demand, nodes);
  offers_.clear();
  nodes.ForEach([&](uint32_t node) {
    const Room room = RoomAt(demand, node, kAlready, now);
    if (const int64_t cores = demand.OfferOf(site_.layout.nodes[node], room); cores > 0)
      offers_.push_back({node, cores});
  });
  return offers_;
}

Room Occupancy::RoomAt(const Demand& demand, uint32_t node, Turn turn, double now) const {
  Room room = free_[node];
  for (const Tenant& tenant : tenants_[node]) {
    if (tenant.end <= turn) {
      room += tenant.held;
    } else if (demand.preempts) {
      room += FreedByPreemption(site_.rules, demand, *tenant.job, tenant.held, now);
    } else {
      break;
    }
  }
  return room;
}

Occupancy::Turn Occupancy::ReadyTurn(const Demand& demand, uint32_t node, double now) const {
  const Node& hardware = site_.layout.nodes[node];
  Room room = demand.preempts ? RoomAt(demand, node, kAlready, now) : free_[node];
  if (demand.OfferOf(hardware, room) > 0) return kAlready;
  for (const Tenant& tenant : tenants_[node]) {
    room += tenant.held;
    if (demand.preempts)
      room -= FreedByPreemption(site_.rules, demand, *tenant.job, tenant.held, now);
    if (demand.OfferOf(hardware, room) > 0) return tenant.end;
  }
  return kNoTurn;
}

// A batch has the jobs on `nodes` that end by `limit`. Unless the machine's last job by then is
// among them, it has the next one on `nodes` too.
Occupancy::Turn Occupancy::EndOfBatch(const NodeBits& nodes, double limit, Turn last_end) const {
  if (limit >= last_end.time) return last_end;
  auto end = std::ranges::upper_bound(ends_, limit, {}, [](const End& it) { return it.turn.time; });
  if (end != ends_.begin()) --end;
  const auto is_on_nodes = [&nodes](const Seat& seat) { return nodes.Has(seat.node); };
  while (!nodes.Has(end->first_node) &&
         !(end->has_more_nodes && std::ranges::any_of(end->job->seats, is_on_nodes)))
    ++end;
  return end->turn;
}

// Slurm does not look after each end of a job, but after batches of them, in spans of time that
// double. So it may expect a start much later than is possible, and backfills more before it.
Occupancy::Opening Occupancy::FindOpening(const Demand& demand, const NodeBits& nodes, double now,
                                          Selector& selector) {
  ready_.clear();
  ready_turns_.clear();
  double first_end = kNever;
  Turn last_end = kAlready;
  nodes.ForEach([&](uint32_t node) {
    if (const std::vector<Tenant>& tenants = tenants_[node]; !tenants.empty()) {
      first_end = std::min(first_end, tenants.front().end.time);
      last_end = std::max(last_end, tenants.back().end);
    }
    const Turn turn = demand.nodes.Has(node) ? ReadyTurn(demand, node, now) : kNoTurn;
    if (turn == kNoTurn) return;
    ready_.emplace_back(node, turn);
    ready_turns_.push_back(turn);
  });
  if (ready_.size() < demand.min_nodes) return {};
  const auto nth = ready_turns_.begin() + demand.min_nodes - 1;
  std::nth_element(ready_turns_.begin(), nth, ready_turns_.end());
  const Turn soonest = *nth;

  const auto select_at = [&](Turn turn) {
    offers_.clear();
    for (const auto& [node, ready] : ready_) {
      if (ready <= turn)
        offers_.push_back(
            {node, demand.OfferOf(site_.layout.nodes[node], RoomAt(demand, node, turn, now))});
    }
    return selector.Select(demand, offers_);
  };
  if (soonest == kAlready) {
    if (Offers chosen = select_at(kAlready); !chosen.empty()) return {now, std::move(chosen)};
  }
  if (first_end == kNever) return {};
  const double base = (std::floor(first_end / kFirstBatchSeconds) + 1) * kFirstBatchSeconds;
  double span = kFirstBatchSeconds;
  while (base + 2 * span < soonest.time) span *= 2;
  for (Turn tried = kAlready; tried < last_end; span *= 2) {
    const Turn turn = EndOfBatch(nodes, base + span, last_end);
    if (std::exchange(tried, turn) == turn || turn < soonest) continue;
    Offers chosen = select_at(turn);
    if (chosen.empty()) continue;
    const double time = turn.time;
    return {time > now ? time : std::max(time + site_.rules.kill_wait, now + 1), std::move(chosen)};
  }
  return {};
}

}  // namespace batchloop::slurm_model
