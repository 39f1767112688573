#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <chrono>
#include <deque>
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
  using Pointer = std::shared_ptr<HostedSimulation>;

  struct Options {
    size_t most_simulations = 0;
    std::chrono::seconds longest_idle{0};
  };

  // It starts with the simulations of the host's state folder.
  SimulationTable(Host& host, const Options& options);

  // `head` and `inputs` are from an UploadBuilder.
  absl::Status Create(const v1::CreateSimulationRequest& head, std::string inputs,
                      Patience patience, v1::CreateSimulationResponse& response);
  absl::Status Fork(const v1::ForkSimulationRequest& request, Patience patience,
                    v1::ForkSimulationResponse& response);
  absl::Status TakeOver(const v1::TakeOverRequest& request, Patience patience,
                        v1::TakeOverResponse& response);
  absl::Status Delete(const std::string& id);

  absl::StatusOr<Pointer> Find(const std::string& id) const;
  // In the order of their ids.
  std::vector<Pointer> All() const;

  // Of the simulations that have been idle for too long at `now`, those with a journal are
  // unloaded, and the rest deleted.
  void Expire(Monitor::Clock::time_point now);

 private:
  using Maker = absl::FunctionRef<absl::StatusOr<DurableRun::Pointer>(const DurableRun::Identity&)>;

  // Fills in what `identity` leaves empty.
  absl::Status Add(DurableRun::Identity& identity, bool durable, Maker make);
  absl::Status NotFound(const std::string& id) const;

  Host& host_;
  const Options options_;
  mutable std::mutex mutex_;
  std::map<std::string, Pointer> simulations_;  // null while one is made or removed
  std::deque<std::string> expired_;             // the latest, so that their clients learn why
};

}  // namespace batchloop
