#pragma once

#include <algorithm>
#include <cstdint>

#include "simcore/model/allocation.h"
#include "simcore/model/scenario.h"
#include "simcore/resources/machine_state.h"
#include "simcore/resources/node_ledger.h"
#include "simcore/resources/port_ledger.h"
#include "simcore/resources/tree_slots.h"

namespace batchloop {

// Who holds which part of the machine, and which parts are out of service.
//
// A decision first gives a job a promise. The job takes what it was promised once that is clear: no
// other job still holds it, and no node of it is still waking up.
class Resources {
 public:
  // `scenario` and `machine` must outlive it. Its clock counts from `origin`.
  Resources(const Scenario& scenario, const Machine& machine, uint64_t seed, double origin)
      : nodes_(machine.num_nodes(), scenario.options.allow_oversubscription),
        ports_(machine.info()),
        trees_(machine.info()),
        machine_state_(scenario, machine, seed, origin) {}

  const NodeLedger& nodes() const { return nodes_; }
  const PortLedger& ports() const { return ports_; }
  const MachineState& machine_state() const { return machine_state_; }
  // Running applications take and return these themselves, with no decision.
  TreeSlots& trees() { return trees_; }
  const TreeSlots& trees() const { return trees_; }

  NodeSet FreeNodes() const { return nodes_.Free().Without(machine_state_.Offline()); }
  // Sets the figures of the nodes.
  void FillCounts(Counts& counts) const;

  // A job that holds `held` is promised `after` in place of `before`.
  void Promise(JobIndex job, const Allocation& held, const Allocation& before,
               const Allocation& after) {
    nodes_.Promise(held.nodes, before.nodes, after.nodes);
    ports_.Promise(job, after);
  }
  bool IsClear(JobIndex job, const Allocation& held, const Allocation& promised) const;
  // As in PortLedger.
  bool Rewire(JobIndex job, double now) { return ports_.Rewire(job, now); }
  // The job exchanges `held` for `promised`, which is clear.
  NodeMoves Take(JobIndex job, const Allocation& held, const Allocation& promised);
  // The job leaves the machine. Returns whether that may have cleared another job's promise.
  bool Release(JobIndex job, const NodeSet& held, const NodeSet& promised);

  void SetPowerState(const NodeSet& nodes, uint32_t state, Engine& engine) {
    machine_state_.SetPowerState(nodes, state, engine.now(), engine);
  }

  // The next end of a rewiring or of a change of power state, or the next listed outage.
  double NextDue() const { return std::min(ports_.NextDue(), machine_state_.NextDue()); }
  // Each of these returns whether there was anything to do.
  bool FinishDueRewiring(double now) { return ports_.HandleDue(now); }
  bool ChangeDueNodes(Engine& engine, Outbox& outbox) {
    return machine_state_.HandleDue(engine.now(), engine, outbox);
  }

 private:
  NodeLedger nodes_;
  PortLedger ports_;
  TreeSlots trees_;
  MachineState machine_state_;
};

}  // namespace batchloop
