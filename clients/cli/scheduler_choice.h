#pragma once

#include <optional>
#include <string>

#include "clients/bridges/batsim/batsim_bridge.h"
#include "clients/bridges/oar/oar.h"
#include "clients/bridges/slurm/slurm.h"

namespace CLI {
class App;
}

namespace batchloop {

inline constexpr const char* kSlurmRootHelp =
    "Use the Slurm that is installed in this folder, with sbin/slurmctld; by default the one on "
    "PATH";

// --scheduler, and the flags that go with it.
struct SchedulerChoice {
  enum class Kind : uint8_t { kSlurm, kOar, kBatsim, kElastiSim };

  std::optional<Kind> kind;
  std::string target;  // a file or an address; empty for the usual address
  ManagerOptions manager;
  SlurmOptions slurm;
  OarOptions oar;
  BatsimOptions batsim;

  // That no flag is for another kind.
  absl::Status CheckFlags() const;
  // Sets what that scheduler expects of a simulation.
  void Adjust(ScenarioSpec& spec) const;
  // `configured_url` is the zmq_url of an ElastiSim configuration, or empty.
  absl::Status Run(const std::string& configured_url, const BridgeContext& context) const;
};

// As --scheduler has it.
std::string_view NameOf(SchedulerChoice::Kind kind);

void AddSchedulerFlags(CLI::App& command, SchedulerChoice& choice);

}  // namespace batchloop
