#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/input_source.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"

namespace batchloop {

struct Connection;

// A simulation on a server. It stays there until it is deleted, whatever becomes of this object.
class RemoteSimulation : public Simulation {
 public:
  virtual const std::string& id() const = 0;
};

// A connection to `batchloop serve`. Thread-safe, and cheap to copy.
class Client {
 public:
  // `address` is "unix:PATH" or "HOST:PORT". The first call finds out whether a server is there.
  static absl::StatusOr<Client> Connect(const std::string& address);

  // Uploads the files of `spec`, and those that they name, from this machine.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Create(const ScenarioSpec& spec) const;
  // The same with files that the caller has gathered.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Create(const ScenarioSpec& spec,
                                                           const Bundle& files) const;

  // Goes on with a simulation that is there already.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Attach(const std::string& id) const;

  // The ids of the server's simulations.
  absl::StatusOr<std::vector<std::string>> List() const;
  absl::Status Delete(const std::string& id) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace batchloop
