#pragma once

#include <memory>

#include "server/worker/worker.pb.h"
#include "simcore/local/local_simulation.h"

namespace batchloop {

class Environment;

// One Play stream, as its worker sees it.
class Play {
 public:
  Play();
  ~Play();

  // `model` is the simulation that the stream has named.
  absl::Status Handle(const worker::PlaySlice& slice, const LocalSimulation& model,
                      const Pause& pause, worker::Played& out);

 private:
  absl::Status Begin(const v1::PlayRequest& request, const LocalSimulation& model);

  std::unique_ptr<Environment> environment_;
};

}  // namespace batchloop
