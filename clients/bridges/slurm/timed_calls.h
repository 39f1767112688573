#pragma once

#include <functional>
#include <map>

#include "absl/status/status.h"
#include "simcore/model/ids.h"
#include "simcore/model/status.h"

namespace batchloop {

// What the bridge has to tell Slurm at later times of the simulation.
class TimedCalls {
 public:
  using Action = std::function<absl::Status()>;

  void Add(double time, Action action) { actions_.emplace(time, std::move(action)); }
  double next_time() const { return actions_.empty() ? kNever : actions_.begin()->first; }

  // An action may add others.
  absl::Status RunUpTo(double now) {
    while (next_time() <= now) RETURN_IF_ERROR(actions_.extract(actions_.begin()).mapped()());
    return absl::OkStatus();
  }

 private:
  std::multimap<double, Action> actions_;
};

}  // namespace batchloop
