#include "simcore/resources/resources.h"

#include "simcore/model/request_fit.h"

namespace batchloop {

Resources::Resources(const Scenario& scenario, const Machine& machine, uint64_t seed, double origin)
    : machine_(&machine),
      allocates_shares_(scenario.options.machine.allocate == Allocate::kShares),
      limits_memory_(machine.info().states_memory() && !scenario.options.allow_oversubscription &&
                     scenario.options.machine.allocate != Allocate::kCores),
      nodes_(machine.num_nodes(), scenario.options.allow_oversubscription),
      shares_(machine),
      reservations_(origin),
      ports_(machine.info()),
      trees_(machine.info()),
      machine_state_(scenario, machine, seed, origin) {}

void Resources::FillCounts(Counts& counts) const {
  nodes_.FillCounts(counts);
  if (allocates_shares_) {
    counts.allocated_cores = allocated_.cores;
    counts.allocated_gpus = allocated_.gpus;
    counts.allocated_memory = static_cast<double>(allocated_.memory);
  }
  if (!machine_state_.any_offline()) return;
  counts.offline_nodes = counts.free_nodes - FreeNodes().size();
  counts.free_nodes -= counts.offline_nodes;
}

void Resources::Promise(Holder holder, const Allocation& held, const Allocation& before,
                        const Allocation& after) {
  if (!allocates_shares_) nodes_.Promise(NodesInUse(held), NodesInUse(before), after.nodes);
  PromiseAmounts(holder.job, before, after);
  ports_.Promise(holder.index, after);
}

bool Resources::IsClear(Holder holder, const Allocation& held, const Allocation& promised) const {
  const NodeSet& not_computing = machine_state_.power().not_computing();
  if (nodes_.has_lingering() || !not_computing.empty()) {
    const NodeSet gained = MovesBetween(NodesInUse(held), promised.nodes).gained;
    if ((!allocates_shares_ && !nodes_.CanTake(gained)) || not_computing.Overlaps(gained))
      return false;
  }
  if (CountsAmountsOf(holder.job) &&
      !shares_.CanTake(FootprintOf(holder.job, held), FootprintOf(holder.job, promised))) {
    return false;
  }
  return ports_.CanTake(holder.index);
}

NodeMoves Resources::Take(Holder holder, const Allocation& held, const Allocation& promised) {
  NodeMoves moves = MovesBetween(NodesInUse(held), promised.nodes);
  if (!allocates_shares_) {
    nodes_.Take(moves.gained);
    nodes_.Leave(moves.lost);
  }
  if (CountsAmountsOf(holder.job)) HoldAmounts(holder.job, held, promised);
  ports_.Take(holder.index);
  return moves;
}

bool Resources::Release(Holder holder, const Allocation& held, const Allocation& promised) {
  const bool counted = CountsAmountsOf(holder.job);
  const bool may_clear = ports_.Release(holder.index) || nodes_.has_lingering() || counted;
  if (!allocates_shares_) {
    const NodeSet in_use(NodesInUse(held));
    if (&held == &promised) {
      nodes_.Release(in_use, in_use);
    } else {
      nodes_.Release(in_use, NodeSet(NodesInUse(promised)));
    }
  }
  if (counted) HoldAmounts(holder.job, held, kNoAllocation);
  PromiseAmounts(holder.job, promised, kNoAllocation);
  return may_clear;
}

void Resources::KeepMemory(const Job& job, const Allocation& kept) {
  PromiseAmounts(job, kNoAllocation, kept);
  if (CountsAmountsOf(job)) HoldAmounts(job, kNoAllocation, kept);
}

void Resources::ExchangePromise(const Job& job, const Allocation& before, const Allocation& after) {
  const Footprint old_footprint = FootprintOf(job, before);
  const Footprint new_footprint = FootprintOf(job, after);
  reservations_.NotePromise(job.request, old_footprint, new_footprint);
  if (!CountsAmountsOf(job)) return;
  const NodeMoves moves = shares_.Promise(old_footprint, new_footprint);
  if (allocates_shares_) nodes_.PromiseToAny(moves, shares_.HeldAmong(moves.lost));
}

void Resources::HoldAmounts(const Job& job, const Allocation& before, const Allocation& after) {
  const Footprint old_footprint = FootprintOf(job, before);
  const Footprint new_footprint = FootprintOf(job, after);
  const NodeMoves moves = shares_.Hold(old_footprint, new_footprint);
  if (!allocates_shares_) return;
  nodes_.Take(moves.gained);
  nodes_.Leave(moves.lost);
  const Totals less = TotalsOf(job, before, old_footprint);
  const Totals more = TotalsOf(job, after, new_footprint);
  allocated_ = {allocated_.cores + more.cores - less.cores, allocated_.gpus + more.gpus - less.gpus,
                allocated_.memory + more.memory - less.memory};
}

Resources::Totals Resources::TotalsOf(const Job& job, const Allocation& allocation,
                                      const Footprint& footprint) {
  Totals totals;
  for (const auto& [nodes, share] : footprint) {
    totals.cores += uint64_t{nodes.size()} * share.cores;
    totals.gpus += uint64_t{nodes.size()} * share.gpus;
    totals.memory += absl::uint128(share.memory) * nodes.size();
  }
  if (footprint.empty() || !allocation.shares.empty()) return totals;
  // A job on whole nodes counts with what it has asked for. If it names no cores, that is all.
  const ResourceRequest& asked = *job.request.resources;
  Totals named;
  for (const auto& [count, share] : SharesOfJob(job, allocation.size(), 0)) {
    named.cores += uint64_t{count} * share.cores;
    named.gpus += uint64_t{count} * (asked.num_gpus > 0 ? share.gpus : allocation.gpus_per_node);
  }
  return {asked.names_cores() ? named.cores : totals.cores, named.gpus, totals.memory};
}

}  // namespace batchloop
