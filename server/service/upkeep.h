#pragma once

#include <cstdint>
#include <optional>
#include <thread>

#include "server/hosting/simulation_table.h"

namespace batchloop {

// A server's background work, for as long as this object lives: it expires and saves simulations,
// and keeps the workers within `memory_bytes` together.
class Upkeep {
 public:
  Upkeep(SimulationTable& table, WorkerPool& pool, std::optional<uint64_t> memory_bytes);

 private:
  // Memory is watched on a thread of its own, because it can run out while a simulation is saved.
  std::jthread simulations_;
  std::jthread memory_;
};

}  // namespace batchloop
