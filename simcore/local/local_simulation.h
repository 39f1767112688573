#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "simcore/formats/input_source.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// Reads a scenario and readies it to run in this process. This is the way into the simulator.
//
// SimGrid allows a process one XML platform, and one simulation at a time on its engine. It also
// aborts on some bad platforms; see SetSimGridAbortHandler.
absl::StatusOr<std::unique_ptr<Simulation>> OpenSimulation(const ScenarioSpec& spec,
                                                           InputSource& source);

}  // namespace batchloop
