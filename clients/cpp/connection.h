#pragma once

#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "batchloop/v1/simulator.grpc.pb.h"
#include "clients/cpp/client.h"
#include "clients/cpp/leases.h"

namespace batchloop {

using Stub = v1::SimulatorService::Stub;

// What it takes to steer a simulation.
struct SteeringHandle {
  std::string id;
  std::string steering_key;
  uint64_t last_step = 0;
  bool journaled = false;
  bool needs_renewing = false;

  // Overwrites `request` with the next step.
  void FillNextStep(std::span<const Decision> decisions, double until,
                    v1::StepRequest& request) const;
};

// What the parts of the client share. It is not for users.
struct Connection {
  Connection(std::string server, ClientOptions chosen,
             const std::shared_ptr<grpc::ChannelInterface>& channel);

  const std::string address;
  const ClientOptions options;
  const std::unique_ptr<Stub> stub;
  mutable Leases leases;

  std::unique_ptr<grpc::ClientContext> NewContext() const;
  // `context` is that of the call, which has ended.
  absl::Status Convert(const grpc::Status& status, const grpc::ClientContext& context) const;

  template <typename Request, typename Response>
  absl::Status Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                    const Request& request, Response& response) const {
    const auto context = NewContext();
    return Convert(((*stub).*method)(context.get(), request, &response), *context);
  }

  // Repeats `call` while the server is away, if a journal will bring its simulation back.
  absl::Status Persist(bool journaled, absl::FunctionRef<absl::Status()> call) const;

  absl::StatusOr<SteeringHandle> TakeOver(const std::string& id, v1::GetStateResponse& state) const;

 private:
  std::optional<double> Renew(const std::set<std::string>& ids) const;
};

std::unique_ptr<RemoteSimulation> MakeRemoteSimulation(std::shared_ptr<const Connection> connection,
                                                       SteeringHandle steering,
                                                       SimulationInfo info);
std::unique_ptr<Watcher> MakeWatcher(std::shared_ptr<const Connection> connection,
                                     const std::string& id);

}  // namespace batchloop
