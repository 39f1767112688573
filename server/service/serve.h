#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>

#include "server/service/access.h"
#include "simcore/base/limits.h"

namespace batchloop {

struct ServeOptions {
  std::string listen = "127.0.0.1:50051";
  std::string metrics;    // empty for no endpoint
  std::string state;      // empty to keep nothing
  bool attached = false;  // If true, prints its address, and stops when its input closes.
  AccessOptions access;
  Limits limits;
  uint32_t max_simulations = 10'000;
  uint32_t max_labelled_simulations = 100;
  uint32_t max_workers = 256;
  uint64_t worker_bytes = uint64_t{16} << 30;
  uint64_t memory_bytes = 0;  // of all workers; 0 to go by the container's limit
  uint32_t idle_seconds = 7 * 86'400;
  uint32_t abandoned_seconds = 600;
};

// Serves until SIGTERM or SIGINT. Call it before any thread is started.
absl::Status Serve(const ServeOptions& options);

}  // namespace batchloop
