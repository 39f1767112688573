#include "clients/cpp/connection.h"

#include <chrono>
#include <thread>

#include "proto/wire/credentials.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

void SteeringHandle::FillNextStep(std::span<const Decision> decisions, double until,
                                  v1::StepRequest& request) const {
  request.Clear();
  request.set_simulation_id(id);
  request.set_steering_key(steering_key);
  request.set_step(last_step + 1);
  for (const Decision& decision : decisions) ToWire(decision, *request.add_decisions());
  if (until != kNever) request.set_until(until);
}

Connection::Connection(std::string server, ClientOptions chosen,
                       const std::shared_ptr<grpc::ChannelInterface>& channel)
    : address(std::move(server)),
      options(std::move(chosen)),
      stub(v1::SimulatorService::NewStub(channel)),
      leases(std::bind_front(&Connection::Renew, this)) {}

std::unique_ptr<grpc::ClientContext> Connection::NewContext() const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!options.token.empty()) context->AddMetadata(kAuthorizationKey, "Bearer " + options.token);
  return context;
}

absl::Status Connection::Convert(const grpc::Status& status,
                                 const grpc::ClientContext& context) const {
  if (status.ok()) return absl::OkStatus();
  if (status.error_code() == grpc::UNIMPLEMENTED)
    return absl::UnimplementedError("server " + address + " is of a release that cannot do this");
  absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                         status.error_message());
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto reason = trailers.find(kReasonKey); reason != trailers.end())
    converted = WithReason(ReasonNamed({reason->second.data(), reason->second.size()}), converted);
  return absl::IsUnavailable(converted) ? WithContext("server " + address, converted) : converted;
}

absl::Status Connection::Persist(bool journaled, absl::FunctionRef<absl::Status()> call) const {
  constexpr std::chrono::milliseconds kPause(50);
  absl::Status status = call();
  if (status.ok() || !journaled) return status;
  const auto end =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(options.retry_seconds);
  while (absl::IsUnavailable(status) && std::chrono::steady_clock::now() < end) {
    if (options.stop_retrying != nullptr && options.stop_retrying()) break;
    std::this_thread::sleep_for(kPause);
    status = call();
  }
  return status;
}

absl::StatusOr<SteeringHandle> Connection::TakeOver(const std::string& id,
                                                    v1::GetStateResponse& state) const {
  v1::TakeOverRequest take_over;
  take_over.set_simulation_id(WireText(id));
  v1::TakeOverResponse taken;
  RETURN_IF_ERROR(Call(&Stub::TakeOver, take_over, taken));
  v1::GetStateRequest request;
  request.set_simulation_id(id);
  RETURN_IF_ERROR(Call(&Stub::GetState, request, state));
  // If it is temporary, it is now this client that it must wait for.
  return SteeringHandle{id, taken.steering_key(), state.step(), taken.journaled(), true};
}

std::optional<double> Connection::Renew(const std::set<std::string>& ids) const {
  constexpr std::chrono::seconds kDeadline(5);
  v1::RenewSimulationsRequest request;
  request.mutable_simulation_ids()->Assign(ids.begin(), ids.end());
  v1::RenewSimulationsResponse response;
  const auto context = NewContext();
  context->set_deadline(std::chrono::system_clock::now() + kDeadline);
  if (!stub->RenewSimulations(context.get(), request, &response).ok()) return std::nullopt;
  return response.lease_seconds();
}

}  // namespace batchloop
