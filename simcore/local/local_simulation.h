#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <span>

#include "simcore/formats/text/input_source.h"
#include "simcore/model/pause.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Of a job that has run and ended.
struct JobDelay {
  double waiting_time = 0;
  double bounded_slowdown = 0;
};

// A simulation in this process, whose steps can be taken in parts.
class LocalSimulation : public Simulation {
 public:
  // The first part of Step(). If a step is paused, it is given up: its events stay for this one.
  virtual absl::Status Begin(std::span<const Decision> decisions, double until) = 0;
  // Returns whether the step has ended. If it has paused, `reply` has no events.
  virtual absl::StatusOr<bool> Continue(const Pause& pause, StepReply& reply) = 0;

  // Fails on the simgrid engine.
  virtual absl::StatusOr<std::unique_ptr<LocalSimulation>> Copy() const = 0;

  // Seconds since the start, as Pause counts them.
  virtual double elapsed() const = 0;
  virtual double Utilization() const = 0;
  virtual double joules() const = 0;
  virtual Summary Summarize() const = 0;
  // Nothing for a job that has not run.
  virtual std::optional<JobDelay> DelayOf(JobIndex job) const = 0;
};

// The inputs and the machine, which any number of simulations can share.
struct LoadedScenario;

// SimGrid allows a process one XML platform, and one simulation in all on its engine. It also
// aborts on some bad platforms; see SetSimGridAbortHandler.
absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadScenario(const ScenarioSpec& spec,
                                                                   InputSource& source);
absl::StatusOr<std::unique_ptr<LocalSimulation>> StartSimulation(
    std::shared_ptr<const LoadedScenario> loaded, const Episode& episode);

// Both of the above. This is the way into the simulator.
absl::StatusOr<std::unique_ptr<Simulation>> OpenSimulation(const ScenarioSpec& spec,
                                                           InputSource& source);

}  // namespace batchloop
