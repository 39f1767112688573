#pragma once

#include <string>
#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// Events in, decisions out. It cannot tell a local simulation from a remote one.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Why it cannot run on this machine, if it cannot.
  virtual absl::Status Suits(const SimulationInfo& /*info*/) const { return absl::OkStatus(); }

  // Before Begin(): a caller delays each step's decisions by so many seconds, and hides that.
  virtual void NoteDecisionTime(double /*seconds*/) {}

  // Called once, before the first step. Appends that step's decisions.
  virtual void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) = 0;

  // Called with each reply. Fills the empty list with the next step's decisions.
  virtual void Decide(const StepReply& reply, std::vector<Decision>& decisions) = 0;

  // What it has to tell the user since the last call, such as why it has rejected jobs. Ask after
  // Begin(), and at the end of the run.
  virtual std::vector<std::string> TakeWarnings() { return {}; }
};

}  // namespace batchloop
