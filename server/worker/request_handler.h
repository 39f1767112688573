#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/worker/worker.pb.h"
#include "simcore/model/simulation.h"

namespace batchloop {

// The simulations of one worker, and what each request does to them.
class RequestHandler {
 public:
  using Sender = std::function<void(const worker::Reply&)>;

  explicit RequestHandler(Sender send) : send_(std::move(send)) {}

  void Handle(const worker::Request& request);

 private:
  absl::Status Dispatch(const worker::Request& request, worker::Reply& reply);
  absl::Status Open(const worker::Request& request, v1::SimulationInfo& info);
  absl::Status Step(Simulation& simulation, const std::string& request, v1::StepResponse& response);

  Sender send_;
  absl::flat_hash_map<uint64_t, std::unique_ptr<Simulation>> simulations_;
  // Scratch.
  v1::StepRequest step_;
  std::vector<Decision> decisions_;
  StepReply step_reply_;
};

}  // namespace batchloop
