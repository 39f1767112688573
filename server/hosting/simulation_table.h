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

#include "server/hosting/deadline.h"
#include "server/hosting/hosted_simulation.h"

namespace batchloop {

// What a call wants to do with a simulation. Anybody may read a shared one; only its owner or an
// administrator may change it.
enum class Right : uint8_t { kRead, kChange };

// The simulations of a server, by id. Thread-safe.
class SimulationTable {
 public:
  using Pointer = std::shared_ptr<HostedSimulation>;

  struct Options {
    size_t max_simulations = 0;
    std::chrono::seconds longest_idle{0};
    std::chrono::seconds lease{0};  // How long a temporary simulation lasts without a renewal.
  };

  // It starts with the simulations of the server's state folder.
  SimulationTable(SharedState& shared, const Options& options);

  // `head` and `inputs` are from an UploadBuilder.
  absl::Status Create(const Account& caller, const v1::CreateSimulationRequest& head,
                      std::string inputs, Deadline deadline,
                      v1::CreateSimulationResponse& response);
  absl::Status Fork(const Account& caller, const v1::ForkSimulationRequest& request,
                    Deadline deadline, v1::ForkSimulationResponse& response);
  absl::Status TakeOver(const Account& caller, const v1::TakeOverRequest& request,
                        Deadline deadline, v1::TakeOverResponse& response);
  absl::Status Delete(const Account& caller, const std::string& id);
  void Renew(const Account& caller, const v1::RenewSimulationsRequest& request,
             v1::RenewSimulationsResponse& response) const;

  absl::StatusOr<Pointer> Find(const Account& caller, const std::string& id, Right right) const;
  // These two are in the order of ids.
  std::vector<Pointer> ReadableBy(const Account& caller) const;
  std::vector<Pointer> All() const;

  // Deletes the temporary simulations whose lease has run out at `now`. Of those that have been
  // idle for too long, it unloads those with a journal, and deletes those that nobody has kept.
  void Expire(Monitor::Clock::time_point now);

 private:
  using Maker = absl::FunctionRef<absl::StatusOr<DurableRun::Pointer>(const DurableRun::Identity&)>;

  struct Expiry {
    std::string id;
    std::string owner;
    absl::Status farewell;
  };

  // Adds the run that `make` returns. Makes up the id and the key if `identity` lacks them.
  absl::Status Add(const Account& caller, DurableRun::Identity& identity, bool durable, Maker make);
  absl::Status CheckStoredBytes(const Account& caller) const;
  // `farewell` is the error that later calls for this simulation get, to tell why it is gone.
  absl::Status Remove(const Pointer& simulation, const absl::Status& farewell);
  absl::Status NotFound(const Account& caller, const std::string& id) const;

  SharedState& shared_;
  const Options options_;
  mutable std::mutex mutex_;
  std::map<std::string, Pointer> simulations_;  // An entry is null while it is made or removed.
  std::map<std::string, size_t> counts_;        // The number of simulations of each owner.
  std::deque<Expiry> expired_;                  // The latest expiries, to tell their clients why.
};

}  // namespace batchloop
