#include "clients/cpp/client.h"

#include <grpcpp/create_channel.h>

#include "clients/cpp/connection.h"
#include "server/wire/address.h"
#include "server/wire/wire.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 20;

void SendFiles(const Bundle& files, grpc::ClientWriter<v1::CreateSimulationRequest>& writer) {
  v1::CreateSimulationRequest request;
  v1::FileChunk& chunk = *request.add_files();
  for (const auto& [name, content] : files) {
    chunk.set_name(WireText(name));
    for (size_t at = 0; at == 0 || at < content.size(); at += kChunkBytes) {
      chunk.set_data(content.substr(at, kChunkBytes));
      if (!writer.Write(request)) return;  // Finish() tells why
    }
  }
}

}  // namespace

absl::Status Connection::Convert(const grpc::Status& status) const {
  const absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                               status.error_message());
  return absl::IsUnavailable(converted) ? Within("server " + address, converted) : converted;
}

absl::StatusOr<Client> Client::Connect(const std::string& address) {
  ASSIGN_OR_RETURN(const Address parsed, Address::Parse(address));
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  if (parsed.IsLocal()) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return Client(std::make_shared<Connection>(
      Connection{address, v1::SimulatorService::NewStub(grpc::CreateCustomChannel(
                              parsed.ToString(), grpc::InsecureChannelCredentials(), arguments))}));
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Create(const ScenarioSpec& spec) const {
  // Only reading the inputs tells which files they name.
  Bundle files;
  DiskSource source(&files);
  RETURN_IF_ERROR(ReadInputs(spec, source).status());
  return Create(spec, files);
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Create(const ScenarioSpec& spec,
                                                                 const Bundle& files) const {
  grpc::ClientContext context;
  v1::CreateSimulationResponse response;
  const auto writer = connection_->stub->CreateSimulation(&context, &response);
  v1::CreateSimulationRequest first;
  ToWire(spec, *first.mutable_scenario());
  if (writer->Write(first)) SendFiles(files, *writer);
  writer->WritesDone();
  RETURN_IF_ERROR(connection_->Convert(writer->Finish()));
  return MakeRemoteSimulation(connection_, response.simulation_id(), FromWire(response.info()), 0);
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Attach(const std::string& id) const {
  grpc::ClientContext context;
  v1::GetStateRequest request;
  request.set_simulation_id(WireText(id));
  v1::GetStateResponse state;
  RETURN_IF_ERROR(connection_->Convert(connection_->stub->GetState(&context, request, &state)));
  return MakeRemoteSimulation(connection_, id, FromWire(state.info()), state.step());
}

absl::StatusOr<std::vector<std::string>> Client::List() const {
  grpc::ClientContext context;
  v1::ListSimulationsResponse response;
  RETURN_IF_ERROR(
      connection_->Convert(connection_->stub->ListSimulations(&context, {}, &response)));
  std::vector<std::string> ids;
  for (const v1::SimulationListing& listing : response.simulations()) {
    ids.push_back(listing.simulation_id());
  }
  return ids;
}

absl::Status Client::Delete(const std::string& id) const {
  grpc::ClientContext context;
  v1::DeleteSimulationRequest request;
  request.set_simulation_id(WireText(id));
  v1::DeleteSimulationResponse response;
  return connection_->Convert(connection_->stub->DeleteSimulation(&context, request, &response));
}

}  // namespace batchloop
