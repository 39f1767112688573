#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/numeric/int128.h"
#include "simcore/model/allocation.h"
#include "simcore/model/scenario.h"
#include "simcore/resources/machine_state.h"
#include "simcore/resources/node_ledger.h"
#include "simcore/resources/port_ledger.h"
#include "simcore/resources/reservations.h"
#include "simcore/resources/share_ledger.h"
#include "simcore/resources/tree_slots.h"

namespace batchloop {

struct Holder {
  JobIndex index{};
  const Job& job;
};

// Who holds which part of the machine, and which parts are out of service.
//
// A decision first gives a job a promise. The job takes what it was promised once that is clear: no
// other job still holds it, and no node of it is still waking up. A suspended job holds, and is
// promised, an allocation from MemoryKeptOf().
class Resources {
 public:
  // `scenario` and `machine` must outlive it. Its clock counts from `origin`.
  Resources(const Scenario& scenario, const Machine& machine, uint64_t seed, double origin);

  const NodeLedger& nodes() const { return nodes_; }
  const ShareLedger& shares() const { return shares_; }
  const Reservations& reservations() const { return reservations_; }
  const PortLedger& ports() const { return ports_; }
  const MachineState& machine_state() const { return machine_state_; }
  // Running applications take and return these themselves, with no decision.
  TreeSlots& trees() { return trees_; }
  const TreeSlots& trees() const { return trees_; }

  bool allocates_shares() const { return allocates_shares_; }
  // Whether the job is in the share ledger. On whole nodes only memory can be short, where a
  // suspended job has kept some.
  bool CountsAmountsOf(const Job& job) const {
    return allocates_shares_ || (limits_memory_ && job.request.resources->names_memory());
  }
  Footprint FootprintOf(const Job& job, const Allocation& allocation) const {
    return batchloop::FootprintOf(*machine_, job, allocation.nodes, allocation.shares);
  }

  NodeSet FreeNodes() const { return nodes_.Free().Without(machine_state_.Offline()); }
  // A shared node counts by the part of its cores that jobs hold.
  double CountNodesInUse() const {
    return allocates_shares_ ? shares_.held_parts() : nodes_.held();
  }
  // Sets the figures of the nodes and their resources.
  void FillCounts(Counts& counts) const;

  // A job that holds `held` is promised `after` in place of `before`.
  void Promise(Holder holder, const Allocation& held, const Allocation& before,
               const Allocation& after);
  bool IsClear(Holder holder, const Allocation& held, const Allocation& promised) const;
  // As in PortLedger.
  bool Rewire(JobIndex job, double now) { return ports_.Rewire(job, now); }
  // The job exchanges `held` for `promised`, which is clear. Returns the change of its nodes in
  // use.
  NodeMoves Take(Holder holder, const Allocation& held, const Allocation& promised);
  // The job leaves the machine. Returns whether that may have cleared another job's promise.
  bool Release(Holder holder, const Allocation& held, const Allocation& promised);
  // A job that has just been released goes on holding memory, as it is suspended.
  void KeepMemory(const Job& job, const Allocation& kept);

  void SetPowerState(const NodeSet& nodes, uint32_t state, Engine& engine) {
    machine_state_.SetPowerState(nodes, state, engine.now(), engine);
  }

  // NoteEarlierPromise() must follow for each job that has one.
  void Reserve(const AdvanceReservation& reservation) { reservations_.Add(reservation); }
  void NoteEarlierPromise(const Job& job, const Allocation& promised) {
    reservations_.NoteEarlierPromise(job.request, FootprintOf(job, promised));
  }
  void CancelReservation(std::string_view name) { reservations_.Remove(name); }

  // The next end of a rewiring, a reservation or a change of power state, or the next listed
  // outage.
  double NextDue() const {
    return std::min({ports_.NextDue(), machine_state_.NextDue(), reservations_.NextDue()});
  }
  void EndDueReservations(double now, Outbox& outbox) {
    if (reservations_.NextDue() <= now) reservations_.HandleDue(now, outbox);
  }
  // Each of these returns whether there was anything to do.
  bool FinishDueRewiring(double now) { return ports_.HandleDue(now); }
  bool ChangeDueNodes(Engine& engine, Outbox& outbox) {
    return machine_state_.HandleDue(engine.now(), engine, outbox);
  }

 private:
  struct Totals {
    uint64_t cores = 0;
    uint64_t gpus = 0;
    absl::uint128 memory = 0;
  };

  // The job is promised, or holds, `after` in place of `before`: all but whole nodes and ports.
  void PromiseAmounts(const Job& job, const Allocation& before, const Allocation& after) {
    if (CountsAmountsOf(job) || !reservations_.book().empty()) ExchangePromise(job, before, after);
  }
  void ExchangePromise(const Job& job, const Allocation& before, const Allocation& after);
  void HoldAmounts(const Job& job, const Allocation& before, const Allocation& after);
  // As Counts has them.
  static Totals TotalsOf(const Job& job, const Allocation& allocation, const Footprint& footprint);

  const Machine* machine_;
  bool allocates_shares_;
  bool limits_memory_;
  NodeLedger nodes_;
  ShareLedger shares_;
  Totals allocated_;
  Reservations reservations_;
  PortLedger ports_;
  TreeSlots trees_;
  MachineState machine_state_;
};

}  // namespace batchloop
