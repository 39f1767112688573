#include "server/embedded/embedded_server.h"

#include "server/hosting/allowance.h"
#include "server/hosting/log.h"
#include "server/hosting/step_many.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Payloads = EmbeddedServer::Payloads;
using Method = absl::StatusOr<Payloads> (*)(const CallContext&, Payloads&);

template <typename Message>
absl::StatusOr<Message> Parsed(std::string_view bytes) {
  Message message;
  if (bytes.size() > INT_MAX || !message.ParseFromArray(bytes.data(), bytes.size()))
    return BadInput("expected a {}", std::string(message.GetTypeName()));
  return message;
}

template <typename Message>
absl::StatusOr<Message> OnlyOneOf(const Payloads& requests) {
  if (requests.size() != 1) return BadInput("expected one request, found {}", requests.size());
  return Parsed<Message>(requests.front());
}

// Nobody would learn the id of a simulation whose maker has gone.
template <typename Response>
absl::StatusOr<Payloads> Delivered(const CallContext& call, const Response& response) {
  if constexpr (std::is_same_v<Response, v1::CreateSimulationResponse> ||
                std::is_same_v<Response, v1::ForkSimulationResponse>) {
    if (absl::Status gone = call.deadline(); !gone.ok()) {
      RETURN_IF_ERROR(call.table.Delete(call.caller, response.simulation_id()));
      return gone;
    }
  }
  return Payloads{response.SerializeAsString()};
}

template <typename Request, typename Response>
absl::StatusOr<Payloads> Unary(const CallContext& call, Payloads& requests) {
  ASSIGN_OR_RETURN(const auto request, OnlyOneOf<Request>(requests));
  Response response;
  RETURN_IF_ERROR(AnswerCall(call, request, response));
  return Delivered(call, response);
}

template <typename Request, typename Response>
absl::StatusOr<Payloads> Uploading(const CallContext& call, Payloads& requests) {
  absl::Status fault;
  auto next = requests.begin();
  const auto read = [&](Request& request) {
    if (next == requests.end()) return false;
    absl::StatusOr<Request> parsed = Parsed<Request>(std::exchange(*next++, {}));
    fault.Update(parsed.status());
    if (parsed.ok()) request = *std::move(parsed);
    return fault.ok();
  };
  const auto deadline = [&] { return fault.ok() ? call.deadline() : fault; };
  Response response;
  RETURN_IF_ERROR(AnswerCall({call.shared, call.table, call.caller, deadline},
                             MessageSource<Request>(read), response));
  return Delivered(call, response);
}

absl::StatusOr<Payloads> DownloadResults(const CallContext& call, Payloads& requests) {
  ASSIGN_OR_RETURN(const auto request, OnlyOneOf<v1::GetResultsRequest>(requests));
  Payloads parts;
  RETURN_IF_ERROR(AnswerCall(call, request, [&](const v1::GetResultsResponse& part) {
    parts.push_back(part.SerializeAsString());
    return call.deadline();
  }));
  return parts;
}

// The others are for a server with several clients.
constexpr std::pair<std::string_view, Method> kMethods[] = {
    {"CreateSimulation", Uploading<v1::CreateSimulationRequest, v1::CreateSimulationResponse>},
    {"ListNamedFiles", Uploading<v1::ListNamedFilesRequest, v1::ListNamedFilesResponse>},
    {"ResetSimulation", Unary<v1::ResetSimulationRequest, v1::ResetSimulationResponse>},
    {"ForkSimulation", Unary<v1::ForkSimulationRequest, v1::ForkSimulationResponse>},
    {"GetState", Unary<v1::GetStateRequest, v1::GetStateResponse>},
    {"WhyWaiting", Unary<v1::WhyWaitingRequest, v1::WhyWaitingResponse>},
    {"GetResults", DownloadResults},
    {"ListSimulations", Unary<v1::ListSimulationsRequest, v1::ListSimulationsResponse>},
    {"DeleteSimulation", Unary<v1::DeleteSimulationRequest, v1::DeleteSimulationResponse>},
};

}  // namespace

EmbeddedServer::EmbeddedServer(std::string program)
    : shared_{.pool = WorkerPool({.program = std::move(program),
                                  .workers_per_machine = ReadAllowance().cores,
                                  .embedded = true})},
      table_(shared_, {.max_simulations = SIZE_MAX}) {
  SilenceLog();
}

absl::StatusOr<Payloads> EmbeddedServer::Call(std::string_view method, Payloads requests,
                                              Deadline deadline) {
  RETURN_IF_ERROR(deadline());  // Its caller may have given up, and gone on to another.
  for (const auto& [name, answer] : kMethods) {
    if (name == method) return answer({shared_, table_, caller_, deadline}, requests);
  }
  return absl::FailedPreconditionError(fmt::format("{} needs a server", method));
}

absl::StatusOr<std::string> EmbeddedServer::Step(std::string_view request, Deadline deadline) {
  ASSIGN_OR_RETURN(const auto next, Parsed<v1::StepStreamRequest>(request));
  v1::StepStreamResponse result;
  absl::Status status = StepOne(table_, caller_, next.request(), deadline, result);
  if (absl::IsDeadlineExceeded(status)) return status;
  return result.SerializeAsString();
}

absl::StatusOr<std::string> EmbeddedServer::Play(PlayStream& stream, std::string_view request,
                                                 Deadline deadline) {
  ASSIGN_OR_RETURN(const auto next, Parsed<v1::PlayRequest>(request));
  v1::PlayResponse response;
  RETURN_IF_ERROR(stream.Answer({shared_, table_, caller_, deadline}, next, response));
  return response.SerializeAsString();
}

}  // namespace batchloop
