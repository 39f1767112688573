#pragma once

#include <string>

#include "absl/status/status.h"

namespace batchloop {

struct ServeOptions {
  std::string listen = "127.0.0.1:50051";
  std::string metrics;    // empty for no endpoint
  bool insecure = false;  // allows `listen` to be reachable from other machines
};

// Serves until SIGTERM or SIGINT. Call it before any thread is started.
absl::Status Serve(const ServeOptions& options);

}  // namespace batchloop
