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

// To read a simulation, it is enough that it is shared.
enum class Right : uint8_t { kRead, kChange };

// The simulations of a server, by id. Thread-safe.
class SimulationTable {
 public:
  using Pointer = std::shared_ptr<HostedSimulation>;

  struct Options {
    size_t max_simulations = 0;
    std::chrono::seconds longest_idle{0};
    std::chrono::seconds lease{0};  // of a temporary simulation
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

  // Fills in what `identity` leaves empty.
  absl::Status Add(const Account& caller, DurableRun::Identity& identity, bool durable, Maker make);
  absl::Status CheckStoredBytes(const Account& caller) const;
  // `farewell` is what its client learns afterwards, in place of NOT_FOUND.
  absl::Status Remove(const Pointer& simulation, const absl::Status& farewell);
  absl::Status NotFound(const Account& caller, const std::string& id) const;

  SharedState& shared_;
  const Options options_;
  mutable std::mutex mutex_;
  std::map<std::string, Pointer> simulations_;  // null while one is made or removed
  std::map<std::string, size_t> counts_;        // of those, by owner
  std::deque<Expiry> expired_;                  // the latest, so that their clients learn why
};

}  // namespace batchloop
