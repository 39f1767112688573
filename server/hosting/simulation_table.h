#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/hosting/hosted_simulation.h"

namespace batchloop {

// The simulations of a server, by id. Thread-safe.
class SimulationTable {
 public:
  explicit SimulationTable(WorkerPool& pool) : pool_(pool) {}

  // If `id` is empty, one is made up.
  absl::Status Create(std::string id, const Upload& upload, v1::CreateSimulationResponse& response);
  absl::StatusOr<std::shared_ptr<HostedSimulation>> Find(const std::string& id) const;
  absl::Status Delete(const std::string& id);

  // In the order of their ids.
  std::vector<std::shared_ptr<HostedSimulation>> All() const;

 private:
  WorkerPool& pool_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<HostedSimulation>> simulations_;  // null while it loads
};

}  // namespace batchloop
