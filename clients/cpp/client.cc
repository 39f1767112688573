#include "clients/cpp/client.h"

#include <absl/strings/ascii.h>
#include <grpcpp/create_channel.h>

#include "clients/cpp/connection.h"
#include "server/wire/address.h"
#include "server/wire/credentials.h"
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

std::unique_ptr<grpc::ClientContext> Connection::NewContext() const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!options.token.empty()) context->AddMetadata(kAuthorizationKey, "Bearer " + options.token);
  return context;
}

absl::Status Connection::Convert(const grpc::Status& status) const {
  const absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                               status.error_message());
  return absl::IsUnavailable(converted) ? Within("server " + address, converted) : converted;
}

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  ASSIGN_OR_RETURN(const Address parsed, Address::Parse(address));
  const bool tls = options.tls || !options.authority_file.empty();
  if (!options.token.empty() && !tls && !parsed.IsLocal()) {
    return BadInput("the token would go to {} in the clear; expected --tls or --tls-ca", address);
  }
  if (!std::all_of(options.token.begin(), options.token.end(), absl::ascii_isgraph)) {
    return BadInput("expected a token of one word in ASCII");
  }
  grpc::SslCredentialsOptions ssl;
  if (!options.authority_file.empty()) {
    ASSIGN_OR_RETURN(ssl.pem_root_certs, ReadPemFile("--tls-ca", options.authority_file));
  }
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  if (parsed.IsLocal()) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel = grpc::CreateCustomChannel(
      parsed.ToString(), tls ? grpc::SslCredentials(ssl) : grpc::InsecureChannelCredentials(),
      arguments);
  return Client(std::make_shared<Connection>(
      Connection{address, options, v1::SimulatorService::NewStub(channel)}));
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Create(
    const ScenarioSpec& spec, const CreateOptions& options) const {
  // Only reading the inputs tells which files they name.
  Bundle files;
  DiskSource source(&files, connection_->options.limits);
  RETURN_IF_ERROR(ReadInputs(spec, source).status());
  return Create(spec, files, options);
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Create(
    const ScenarioSpec& spec, const Bundle& files, const CreateOptions& options) const {
  const auto context = connection_->NewContext();
  v1::CreateSimulationResponse response;
  const auto writer = connection_->stub->CreateSimulation(context.get(), &response);
  v1::CreateSimulationRequest first;
  ToWire(spec, *first.mutable_scenario());
  first.set_simulation_id(WireText(options.id));
  first.set_no_journal(!options.journal);
  if (writer->Write(first)) SendFiles(files, *writer);
  writer->WritesDone();
  RETURN_IF_ERROR(connection_->Convert(writer->Finish()));
  return MakeRemoteSimulation(
      connection_, {response.simulation_id(), response.steering_key(), 0, response.journaled()},
      FromWire(response.info()));
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Attach(const std::string& id) const {
  v1::TakeOverRequest take_over;
  take_over.set_simulation_id(WireText(id));
  v1::TakeOverResponse taken;
  RETURN_IF_ERROR(connection_->Call(&Stub::TakeOver, take_over, taken));
  v1::GetStateRequest request;
  request.set_simulation_id(id);
  v1::GetStateResponse state;
  RETURN_IF_ERROR(connection_->Call(&Stub::GetState, request, state));
  return MakeRemoteSimulation(connection_,
                              {id, taken.steering_key(), state.step(), taken.journaled()},
                              FromWire(state.info()));
}

absl::StatusOr<std::vector<std::string>> Client::List() const {
  v1::ListSimulationsResponse response;
  RETURN_IF_ERROR(
      connection_->Call(&Stub::ListSimulations, v1::ListSimulationsRequest(), response));
  std::vector<std::string> ids;
  for (const v1::SimulationListing& listing : response.simulations()) {
    ids.push_back(listing.simulation_id());
  }
  return ids;
}

absl::Status Client::Delete(const std::string& id) const {
  v1::DeleteSimulationRequest request;
  request.set_simulation_id(WireText(id));
  v1::DeleteSimulationResponse response;
  return connection_->Call(&Stub::DeleteSimulation, request, response);
}

}  // namespace batchloop
