#pragma once

#include <cstdint>
#include <optional>
#include <thread>

#include "server/hosting/simulation_table.h"

namespace batchloop {

// What a server does unasked, for as long as this object lives: it expires and saves simulations,
// and keeps the workers within `memory_bytes` together.
class Upkeep {
 public:
  Upkeep(SimulationTable& table, WorkerPool& pool, std::optional<uint64_t> memory_bytes);

 private:
  // Two, since saving can take longer than memory lasts.
  std::jthread simulations_;
  std::jthread memory_;
};

}  // namespace batchloop
