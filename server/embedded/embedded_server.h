#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <vector>

#include "server/hosting/answers.h"

namespace batchloop {

// A server inside another program: it takes the protocol's messages as bytes, with no socket
// between. Simulations run on their callers' threads, and only those that need SimGrid in worker
// processes. It keeps nothing on disk, and sets no signal handler. Thread-safe.
class EmbeddedServer {
 public:
  using Payloads = std::vector<std::string>;  // Each is one serialised message.

  // `program` is the batchloop command of this same build, for the worker processes.
  explicit EmbeddedServer(std::string program);

  // A call of the protocol, by its name, with all its requests and all its responses. If the
  // deadline has passed by the time that a simulation is made, that is deleted again.
  absl::StatusOr<Payloads> Call(std::string_view method, Payloads requests, Deadline deadline);

  // One exchange of StepStream. A step that the deadline stops is paused, and then the result is
  // DEADLINE_EXCEEDED; the same request makes it go on. Any other error is in the response.
  absl::StatusOr<std::string> Step(std::string_view request, Deadline deadline);

  // One exchange of Play, which the deadline pauses likewise.
  absl::StatusOr<std::string> Play(PlayStream& stream, std::string_view request, Deadline deadline);

 private:
  SharedState shared_;
  SimulationTable table_;
  const Account caller_;
};

}  // namespace batchloop
