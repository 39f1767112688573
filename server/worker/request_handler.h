#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "server/worker/play.h"
#include "server/worker/worker.pb.h"
#include "simcore/local/local_simulation.h"

namespace batchloop {

// The simulations of one worker, and what each request does to them.
class RequestHandler {
 public:
  using Sender = std::function<void(const worker::Reply&)>;

  // `send_file` gets the chunks of results, before Handle returns.
  explicit RequestHandler(Sender send_file) : send_file_(std::move(send_file)) {}

  // Fills an empty `reply`.
  void Handle(const worker::Request& request, worker::Reply& reply);

  // Forgets a simulation, if it is there.
  void Drop(uint64_t simulation);
  // Forgets what `request` may have left half changed, when Handle() has run out of memory.
  void Abandon(const worker::Request& request);

 private:
  struct Held {
    std::unique_ptr<LocalSimulation> simulation;
    std::shared_ptr<const LoadedScenario> shared;  // as `loaded_` has it
    std::shared_ptr<const LoadedScenario> own;     // the same, or with a stored episode
    Episode episode;
  };
  // Of a stored simulation that is about to be opened.
  struct Parts {
    std::vector<std::string> scenario;
    std::vector<std::string> episode;
  };

  absl::Status Dispatch(const worker::Request& request, worker::Reply& reply);
  absl::Status Open(const worker::Request& request, worker::Reply& reply);
  absl::Status SendParts(const Held& held, worker::Resolved which) const;
  absl::Status Step(LocalSimulation& simulation, const worker::Slice& slice, worker::Stepped& out);

  Sender send_file_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<const LoadedScenario>> loaded_;  // by serial
  absl::flat_hash_map<uint64_t, Held> simulations_;
  absl::flat_hash_map<uint64_t, Parts> parts_;
  std::map<uint64_t, Play> plays_;  // by simulation

  // Scratch.
  v1::StepRequest step_;
  std::vector<Decision> decisions_;
  StepReply step_reply_;
};

}  // namespace batchloop
