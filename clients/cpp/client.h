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

struct ClientOptions {
  bool tls = false;
  std::string authority_file;  // a certificate to trust in place of the system's; it implies `tls`
  std::string token;           // it goes to another machine only with TLS
  // How long a simulation with a journal waits for its server to come back.
  double retry_seconds = 60;
  Limits limits;  // for reading files on this machine
};

struct CreateOptions {
  std::string id;       // by default the server makes one up
  bool journal = true;  // if the server keeps state
};

// A simulation on a server. It stays there until it is deleted, whatever becomes of this object.
class RemoteSimulation : public Simulation {
 public:
  virtual const std::string& id() const = 0;
  // Fork(), with a say in the copy. `options.journal` counts only if this one has a journal.
  virtual absl::StatusOr<std::unique_ptr<RemoteSimulation>> ForkAs(
      const CreateOptions& options) = 0;
};

// A connection to `batchloop serve`. Thread-safe, and cheap to copy.
class Client {
 public:
  // `address` is "unix:PATH" or "HOST:PORT". The first call finds out whether a server is there.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        const ClientOptions& options = {});

  // Uploads the files of `spec`, and those that they name, from this machine.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Create(const ScenarioSpec& spec,
                                                           const CreateOptions& options = {}) const;
  // The same with files that the caller has gathered.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Create(const ScenarioSpec& spec,
                                                           const Bundle& files,
                                                           const CreateOptions& options = {}) const;

  // Goes on with a simulation that is there already, in place of the client that steered it.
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
