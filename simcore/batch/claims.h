#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "simcore/model/decisions.h"
#include "simcore/resources/resources.h"

namespace batchloop {

// What one job is promised. It points into the state, or into a decision.
struct Pledge {
  const NodeList* nodes = &kNoAllocation.nodes;
  const NodeShares* shares = &kNoAllocation.shares;

  // As NodesInUse.
  const NodeList& in_use() const { return AreOnlyMemory(*shares) ? kNoAllocation.nodes : *nodes; }
};

// A job with a promise, as a new reservation sees it.
struct Claimant {
  const Job* job = nullptr;
  Pledge pledge;
  double until = kNever;  // on the clock of the input
};

// The promises, power states and reservations as the decisions of a step would leave them. It keeps
// only their differences from the Resources, and refuses what would give something away twice.
// After a refusal it is of no more use.
class Claims {
 public:
  // Both must outlive it.
  Claims(const Machine& machine, const Resources& resources)
      : machine_(machine), resources_(resources) {}

  // That there are any nodes, that they exist and that none is named twice.
  absl::Status CheckIds(const NodeList& nodes) const;

  // A job is promised `after` in place of `before`. That takes both of these calls, in this order.
  // The first concerns the nodes as wholes: their ids, their state and, without shares, their
  // holders.
  absl::Status ClaimNodes(Pledge before, Pledge after, bool may_be_drained);
  // The second concerns amounts and reservations. The job's walltime is over at `until`.
  absl::Status ClaimAmounts(const Job& job, double until, Pledge before, Pledge after);
  void Withdraw(const Job& job, Pledge pledge);

  // Suspended jobs keep memory on the nodes `with_memory`, which a sleep would lose.
  absl::Status SetPower(const SetPowerState& to, const NodeSet& with_memory);

  // `claimants` are all jobs that have a promise. `now` is on the clock of the input.
  absl::Status Reserve(const AdvanceReservation& reservation, std::span<const Claimant> claimants,
                       double now);
  absl::Status Cancel(const std::string& reservation);

 private:
  const NodeSet& sleepers() const {
    return sleepers_ ? *sleepers_ : resources_.machine_state().power().bound_for_sleep();
  }
  const ReservationBook& book() const { return book_ ? *book_ : resources_.reservations().book(); }
  ReservationBook& OwnBook() { return book_ ? *book_ : book_.emplace(book()); }
  NodeShare& PromisedOn(uint32_t node);
  Footprint FootprintOf(const Job& job, Pledge pledge) const {
    return batchloop::FootprintOf(machine_, job, *pledge.nodes, *pledge.shares);
  }

  absl::Status CheckUsable(const NodeSet& nodes, bool may_be_drained) const;
  bool AreUnclaimed(const NodeSet& nodes) const;
  bool AreIdle(const NodeSet& nodes) const;
  void Subtract(const Footprint& footprint);
  absl::Status AddIfItFits(const Footprint& footprint, bool whole_nodes);
  absl::Status CheckUnreserved(const Job& job, double until, const Footprint& before,
                               const Footprint& after);

  const Machine& machine_;
  const Resources& resources_;
  // What the decisions so far take from the node ledger's available nodes, and give back.
  NodeSet taken_;
  NodeSet returned_;
  // In place of the share ledger's figure, for the nodes that the decisions have touched.
  absl::flat_hash_map<uint32_t, NodeShare> promised_;
  // Copies, once a decision has changed them.
  std::optional<NodeSet> sleepers_;
  std::optional<ReservationBook> book_;
};

}  // namespace batchloop
