#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "clients/cpp/watcher.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/model/scenario.h"
#include "simcore/model/simulation.h"

namespace batchloop {

struct Connection;
struct SteeringHandle;

struct ClientOptions {
  bool tls = false;
  std::string authority_file;  // a certificate to trust in place of the system's; it implies `tls`
  std::string token;           // it goes to another machine only with TLS
  // How long a simulation with a journal waits for its server to come back.
  double retry_seconds = 60;
  Limits limits;                      // for reading files on this machine
  bool (*stop_retrying)() = nullptr;  // such as after Ctrl-C
};

struct CreateOptions {
  std::string id;       // by default the server makes one up
  bool journal = true;  // if the server keeps state
  // The server deletes it some minutes after its RemoteSimulation, or this process, is gone.
  bool temporary = false;
};

// What a server tells of a simulation; SimulationListing in simulator.proto has the meanings.
struct Listing {
  std::string id;
  std::string owner;
  int64_t created = 0;
  ScenarioSpec scenario;
  RunStatus status = RunStatus::kRunning;
  Counts counts;
  uint64_t num_jobs = 0;
  uint64_t stored_bytes = 0;
  bool journaled = false;
  bool shared = false;
  bool temporary = false;
  absl::Status problem;
};

// A simulation on a server. Unless it is temporary, it stays there until it is deleted, whatever
// becomes of this object.
class RemoteSimulation : public Simulation {
 public:
  virtual const std::string& id() const = 0;
  virtual bool journaled() const = 0;
  // Fork(), with a say in the copy. `options.journal` counts only if this one has a journal.
  virtual absl::StatusOr<std::unique_ptr<RemoteSimulation>> ForkAs(
      const CreateOptions& options) = 0;

 private:
  friend class Client;

  // What Client::StepMany() needs to step it over `connection`, or null if only Step() can.
  virtual SteeringHandle* SteeringOver(const Connection& /*connection*/) { return nullptr; }
};

// One simulation's part of Client::StepMany(), with the arguments of Simulation::Step().
struct SimulationStep {
  RemoteSimulation* simulation = nullptr;
  std::span<const Decision> decisions;
  double until = kNever;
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
  // The same for a scheduler that starts anew. It sees the run from its first step, and must repeat
  // its decisions up to where the simulation is.
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> Resume(const std::string& id) const;

  // Steps different simulations in one call, which the server spreads over its cores. Returns a
  // reply or an error for each, in order; a refused step changes nothing. If the call fails as a
  // whole, send the same steps again. No other thread may use those simulations meanwhile.
  absl::StatusOr<std::vector<absl::StatusOr<StepReply>>> StepMany(
      std::span<const SimulationStep> steps) const;

  // Follows a simulation that any client steers. It needs no key.
  std::unique_ptr<Watcher> Watch(const std::string& id) const;

  // The ids of the simulations that this client may see.
  absl::StatusOr<std::vector<std::string>> List() const;
  absl::StatusOr<std::vector<Listing>> DescribeAll() const;
  absl::StatusOr<Listing> Describe(const std::string& id) const;

  // It needs no key, and disturbs nobody.
  absl::StatusOr<Summary> WriteResults(const std::string& id, ResultSink& sink) const;
  // Lets other tokens read and fork it, or no longer.
  absl::Status Share(const std::string& id, bool shared) const;
  // It is no longer temporary.
  absl::Status Keep(const std::string& id) const;
  absl::Status Delete(const std::string& id) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace batchloop
