#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "batchloop/v1/simulator.grpc.pb.h"
#include "clients/cpp/client.h"

namespace batchloop {

// What the parts of the client share. It is not for users.
struct Connection {
  std::string address;
  std::unique_ptr<v1::SimulatorService::Stub> stub;

  absl::Status Convert(const grpc::Status& status) const;
};

std::unique_ptr<RemoteSimulation> MakeRemoteSimulation(std::shared_ptr<const Connection> connection,
                                                       std::string id, SimulationInfo info,
                                                       uint64_t last_step);

}  // namespace batchloop
