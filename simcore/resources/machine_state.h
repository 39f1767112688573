#pragma once

#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"
#include "simcore/resources/outage_clock.h"
#include "simcore/resources/outbox.h"
#include "simcore/resources/power_states.h"

namespace batchloop {

// What keeps nodes from jobs, apart from other jobs: outages and power states.
class MachineState {
 public:
  // `scenario` and `machine` must outlive it.
  MachineState(const Scenario& scenario, const Machine& machine, uint64_t seed, double origin)
      : outages_(scenario, machine, seed, origin), power_(machine.info()), origin_(origin) {}

  const OutageClock& outages() const { return outages_; }
  const PowerStates& power() const { return power_; }
  // It goes up with each change.
  uint64_t version() const { return version_; }

  // Down, drained or not computing.
  NodeSet Offline() const;
  bool any_offline() const {
    return !outages_.down().empty() || !outages_.drained().empty() ||
           !power_.not_computing().empty();
  }
  double NextDue() const { return std::min(outages_.NextDue(), power_.NextDue()); }
  void Describe(const NodeSet& all, SimulationState& state) const;

  void SetPowerState(const NodeSet& nodes, uint32_t state, double now, Engine& engine);
  // Returns whether anything has changed.
  bool HandleDue(double now, Engine& engine, Outbox& outbox) {
    return (NextDue() <= now || outages_.NextRandomFailure() <= now) && Change(now, engine, outbox);
  }

 private:
  bool Change(double now, Engine& engine, Outbox& outbox);

  OutageClock outages_;
  PowerStates power_;
  double origin_;
  uint64_t version_ = 1;
};

}  // namespace batchloop
