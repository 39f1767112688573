#include "clients/cpp/client.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <grpcpp/create_channel.h>

#include "clients/cpp/connection.h"
#include "clients/cpp/resumed_simulation.h"
#include "proto/wire/address.h"
#include "proto/wire/credentials.h"
#include "proto/wire/keepalive.h"
#include "proto/wire/parts.h"
#include "proto/wire/wire.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/formats/text/spelling.h"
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

absl::Status Update(const Connection& connection, const std::string& id,
                    v1::UpdateSimulationRequest& request) {
  request.set_simulation_id(WireText(id));
  v1::UpdateSimulationResponse response;
  return connection.Call(&Stub::UpdateSimulation, request, response);
}

absl::Status CheckEachOnce(std::span<const SimulationStep> steps) {
  absl::flat_hash_set<const RemoteSimulation*> seen;
  for (const SimulationStep& step : steps) {
    if (step.simulation == nullptr) return BadInput("step {}: expected a simulation", seen.size());
    if (!seen.insert(step.simulation).second)
      return BadInput("expected one step for each simulation, found two for {}",
                      step.simulation->id());
  }
  return absl::OkStatus();
}

}  // namespace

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
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive::kClientPingMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive::kClientTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);  // a step can be silent for hours
  if (parsed.IsLocal()) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const auto channel = grpc::CreateCustomChannel(
      parsed.ToString(), tls ? grpc::SslCredentials(ssl) : grpc::InsecureChannelCredentials(),
      arguments);
  return Client(std::make_shared<Connection>(address, options, channel));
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
  first.set_temporary(options.temporary);
  if (writer->Write(first)) SendFiles(files, *writer);
  writer->WritesDone();
  RETURN_IF_ERROR(connection_->Convert(writer->Finish(), *context));
  return MakeRemoteSimulation(connection_,
                              {response.simulation_id(), response.steering_key(), 0,
                               response.journaled(), options.temporary},
                              FromWire(response.info()));
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Attach(const std::string& id) const {
  v1::GetStateResponse state;
  ASSIGN_OR_RETURN(SteeringHandle steering, connection_->TakeOver(id, state));
  return MakeRemoteSimulation(connection_, std::move(steering), FromWire(state.info()));
}

absl::StatusOr<std::unique_ptr<RemoteSimulation>> Client::Resume(const std::string& id) const {
  v1::GetStateResponse state;
  ASSIGN_OR_RETURN(SteeringHandle steering, connection_->TakeOver(id, state));
  const uint64_t steps = steering.last_step;
  if (steps > 0) --steering.last_step;
  auto real = MakeRemoteSimulation(connection_, std::move(steering), FromWire(state.info()));
  if (steps == 0) return real;

  ASSIGN_OR_RETURN(const Listing listing, Describe(id));
  auto copy = real->ForkAs({.journal = false, .temporary = true});
  RETURN_IF_ERROR(WithContext("resuming needs a second simulation for a while", copy.status()));
  std::unique_ptr<RemoteSimulation> stand_in = *std::move(copy);
  const absl::Status reset = stand_in->Reset(listing.scenario.episode);
  auto resumed = MakeResumedSimulation(*this, std::move(real), std::move(stand_in), steps);
  RETURN_IF_ERROR(reset);
  return resumed;
}

absl::StatusOr<std::vector<absl::StatusOr<StepReply>>> Client::StepMany(
    std::span<const SimulationStep> steps) const {
  RETURN_IF_ERROR(CheckEachOnce(steps));
  v1::StepManyRequest request;
  bool all_journaled = true;
  for (const SimulationStep& step : steps) {
    if (const SteeringHandle* steering = step.simulation->SteeringOver(*connection_)) {
      steering->FillNextStep(step.decisions, step.until, *request.add_requests());
      all_journaled &= steering->journaled;
    }
  }
  v1::StepManyResponse response;
  RETURN_IF_ERROR(connection_->Persist(
      all_journaled, [&] { return connection_->Call(&Stub::StepMany, request, response); }));
  if (response.results_size() != request.requests_size())
    return absl::InternalError("the server has not answered each step");

  std::vector<absl::StatusOr<StepReply>> replies;
  replies.reserve(steps.size());
  int next = 0;
  for (const SimulationStep& step : steps) {
    SteeringHandle* steering = step.simulation->SteeringOver(*connection_);
    absl::Status status;
    StepReply reply;
    if (steering != nullptr) {
      const v1::StepStreamResponse& result = response.results(next++);
      if (result.has_error()) {
        status = FromWire(result.error());
      } else {
        ++steering->last_step;
        FromWire(result.response(), reply);
      }
    }
    // Step() also waits for a server that has begun to stop during the call.
    if (steering == nullptr || absl::IsUnavailable(status))
      status = step.simulation->Step(step.decisions, step.until, reply);
    if (status.ok()) {
      replies.emplace_back(std::move(reply));
    } else {
      replies.emplace_back(std::move(status));
    }
  }
  return replies;
}

std::unique_ptr<Watcher> Client::Watch(const std::string& id) const {
  return MakeWatcher(connection_, id);
}

absl::StatusOr<std::vector<std::string>> Client::List() const {
  ASSIGN_OR_RETURN(const std::vector<Listing> listings, DescribeAll());
  std::vector<std::string> ids;
  ids.reserve(listings.size());
  for (const Listing& listing : listings) ids.push_back(listing.id);
  return ids;
}

absl::StatusOr<std::vector<Listing>> Client::DescribeAll() const {
  v1::ListSimulationsResponse response;
  RETURN_IF_ERROR(
      connection_->Call(&Stub::ListSimulations, v1::ListSimulationsRequest(), response));
  std::vector<Listing> listings;
  for (const v1::SimulationListing& told : response.simulations()) {
    listings.push_back({.id = told.simulation_id(),
                        .owner = told.owner(),
                        .created = told.created(),
                        .scenario = FromWire(told.scenario()).value_or(ScenarioSpec()),
                        .status = EnumFromWire<RunStatus>(told.status()),
                        .counts = FromWire(told.counts()),
                        .num_jobs = told.num_jobs(),
                        .stored_bytes = told.stored_bytes(),
                        .journaled = told.journaled(),
                        .shared = told.shared(),
                        .temporary = told.temporary(),
                        .problem = FromWire(told.problem())});
  }
  return listings;
}

absl::StatusOr<Listing> Client::Describe(const std::string& id) const {
  ASSIGN_OR_RETURN(std::vector<Listing> listings, DescribeAll());
  for (Listing& listing : listings) {
    if (listing.id == id) return std::move(listing);
  }
  return absl::NotFoundError("there is no simulation " + Quoted(id));
}

absl::StatusOr<Summary> Client::WriteResults(const std::string& id, ResultSink& sink) const {
  return MakeRemoteSimulation(connection_, {.id = WireText(id)}, {})->WriteResults(sink);
}

absl::Status Client::Share(const std::string& id, bool shared) const {
  v1::UpdateSimulationRequest request;
  request.set_shared(shared);
  return Update(*connection_, id, request);
}

absl::Status Client::Keep(const std::string& id) const {
  v1::UpdateSimulationRequest request;
  request.set_temporary(false);
  return Update(*connection_, id, request);
}

absl::Status Client::Delete(const std::string& id) const {
  v1::DeleteSimulationRequest request;
  request.set_simulation_id(WireText(id));
  v1::DeleteSimulationResponse response;
  return connection_->Call(&Stub::DeleteSimulation, request, response);
}

}  // namespace batchloop
