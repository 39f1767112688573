#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "clients/cpp/client.h"

namespace batchloop {

struct SimulationsCommand {
  std::string server;
  ClientOptions client;
  std::string token_file;
  std::vector<std::string> ids;
  std::string out;
};

// `batchloop simulations list`, `results`, `delete`, `share` and `unshare`.
absl::Status ListSimulations(const SimulationsCommand& command);
absl::Status FetchResults(const SimulationsCommand& command);
absl::Status DeleteSimulations(const SimulationsCommand& command);
absl::Status ShareSimulations(const SimulationsCommand& command);
absl::Status UnshareSimulations(const SimulationsCommand& command);

}  // namespace batchloop
