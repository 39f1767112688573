#pragma once

#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Events in, decisions out. It cannot tell a local simulation from a remote one.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Called once, before the first step. Appends that step's decisions.
  virtual void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) = 0;

  // Called with each reply. Appends the next step's decisions.
  virtual void Decide(const StepReply& reply, std::vector<Decision>& decisions) = 0;
};

}  // namespace batchloop
