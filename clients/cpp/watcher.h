#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// It replaces all that the watcher knew. It comes first, after a reset, after a step was given up,
// and in place of the steps that a slow watcher has missed.
struct WatchedState {
  uint64_t step = 0;  // The number of the last step, or 0.
  SimulationInfo info;
  SimulationState state;
};

// A step that the steering client has taken.
struct WatchedStep {
  uint64_t step = 0;
  std::vector<Decision> decisions;
  StepReply reply;
};

using WatchUpdate = std::variant<WatchedState, WatchedStep>;

// The updates of one simulation on a server, from Client::Watch(). Destroying it ends the watch.
class Watcher {
 public:
  virtual ~Watcher() = default;

  // Waits for the next update. There is none once the simulation has been deleted, or after
  // Cancel(). An error, such as NOT_FOUND for an unknown id, also ends the watch.
  virtual absl::StatusOr<std::optional<WatchUpdate>> Next() = 0;

  // Ends the watch. Another thread may call it while Next() waits.
  virtual void Cancel() = 0;
};

}  // namespace batchloop
