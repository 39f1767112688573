#pragma once

#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "batchloop/v1/simulator.grpc.pb.h"
#include "clients/cpp/client.h"

namespace batchloop {

using Stub = v1::SimulatorService::Stub;

// What the parts of the client share. It is not for users.
struct Connection {
  std::string address;
  ClientOptions options;
  std::unique_ptr<Stub> stub;

  std::unique_ptr<grpc::ClientContext> NewContext() const;
  absl::Status Convert(const grpc::Status& status) const;

  template <typename Request, typename Response>
  absl::Status Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                    const Request& request, Response& response) const {
    return Convert(((*stub).*method)(NewContext().get(), request, &response));
  }
};

// What it takes to steer a simulation.
struct Reins {
  std::string id;
  std::string steering_key;
  uint64_t last_step = 0;
  bool journaled = false;
};

std::unique_ptr<RemoteSimulation> MakeRemoteSimulation(std::shared_ptr<const Connection> connection,
                                                       Reins reins, SimulationInfo info);

}  // namespace batchloop
