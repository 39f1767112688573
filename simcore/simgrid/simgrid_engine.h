#pragma once

#include <memory>

#include "simcore/engine/engine.h"

namespace batchloop {

// The reference engine: it hands each activity of each rank to SimGrid's ptask_L07 model. `machine`
// must come from LoadSimGridMachine. A process can hold one such engine at a time. `origin` is the
// time of the input at which the engine's clock starts; the platform's traces count from 0.
absl::StatusOr<std::unique_ptr<Engine>> MakeSimGridEngine(std::shared_ptr<const Machine> machine,
                                                          double origin);

}  // namespace batchloop
