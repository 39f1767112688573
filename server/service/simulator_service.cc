#include "server/service/simulator_service.h"

#include <chrono>

#include "batchloop/v1/simulator.grpc.pb.h"
#include "proto/wire/credentials.h"
#include "proto/wire/wire.h"
#include "server/hosting/answers.h"
#include "server/hosting/step_many.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Clock = std::chrono::steady_clock;
using grpc::ServerContext;

// gRPC clients drop a status whose message outgrows their limit on metadata.
constexpr size_t kLongestMessage = 2000;
constexpr int kStepsInOneMessage = 100'000;

absl::Status Gone() { return absl::CancelledError("the client has gone"); }

template <typename Message>
auto SenderTo(grpc::ServerWriter<Message>* writer) {
  return [writer](const Message& message) {
    return writer->Write(message) ? absl::OkStatus() : Gone();
  };
}

class SimulatorService final : public v1::SimulatorService::Service {
 public:
  explicit SimulatorService(const ServiceParts& parts) : parts_(parts), table_(parts.table) {}

  grpc::Status CreateSimulation(ServerContext* context,
                                grpc::ServerReader<v1::CreateSimulationRequest>* reader,
                                v1::CreateSimulationResponse* response) override {
    return ServeUpload("CreateSimulation", context, *reader, *response);
  }

  grpc::Status ListNamedFiles(ServerContext* context,
                              grpc::ServerReader<v1::ListNamedFilesRequest>* reader,
                              v1::ListNamedFilesResponse* response) override {
    return ServeUpload("ListNamedFiles", context, *reader, *response);
  }

  grpc::Status Step(ServerContext* context, const v1::StepRequest* request,
                    v1::StepResponse* response) override {
    return ServeUnary("Step", context, *request, *response);
  }

  grpc::Status StepStream(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::StepStreamResponse, v1::StepStreamRequest>* stream) override {
    return Serve("", context, [&](const CallContext& call) {
      v1::StepStreamResponse result;
      for (v1::StepStreamRequest next; stream->Read(&next);) {
        if (parts_.stopping) return Stopping();
        const Clock::time_point start = Clock::now();
        if (!StepOne(table_, call.caller, next.request(), call.deadline, result).ok())
          parts_.calls.NoteRefusal(result.error().reason());
        NoteCall("StepStream", start);
        if (!stream->Write(result)) break;
      }
      return absl::OkStatus();
    });
  }

  grpc::Status StepMany(ServerContext* context, const v1::StepManyRequest* request,
                        v1::StepManyResponse* response) override {
    return Serve("StepMany", context, [&](const CallContext& call) {
      if (request->requests_size() > kStepsInOneMessage)
        return PastLimit("the message is", "{} steps", kStepsInOneMessage);
      batchloop::StepMany(table_, call.caller, *request, call.deadline, *response);
      for (const v1::StepStreamResponse& result : response->results()) {
        if (result.has_error()) parts_.calls.NoteRefusal(result.error().reason());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Play(ServerContext* context,
                    grpc::ServerReaderWriter<v1::PlayResponse, v1::PlayRequest>* stream) override {
    return Serve("", context, [&](const CallContext& call) {
      PlayStream episodes;
      v1::PlayResponse response;
      for (v1::PlayRequest request; stream->Read(&request);) {
        if (parts_.stopping) return Stopping();
        const Clock::time_point start = Clock::now();
        RETURN_IF_ERROR(episodes.Answer(call, request, response));
        NoteCall("Play", start);
        if (!stream->Write(response)) break;
      }
      return absl::OkStatus();
    });
  }

  grpc::Status ResetSimulation(ServerContext* context, const v1::ResetSimulationRequest* request,
                               v1::ResetSimulationResponse* response) override {
    return ServeUnary("ResetSimulation", context, *request, *response);
  }

  grpc::Status ForkSimulation(ServerContext* context, const v1::ForkSimulationRequest* request,
                              v1::ForkSimulationResponse* response) override {
    return ServeUnary("ForkSimulation", context, *request, *response);
  }

  grpc::Status TakeOver(ServerContext* context, const v1::TakeOverRequest* request,
                        v1::TakeOverResponse* response) override {
    return ServeUnary("TakeOver", context, *request, *response);
  }

  grpc::Status WatchSimulation(ServerContext* context, const v1::WatchSimulationRequest* request,
                               grpc::ServerWriter<v1::WatchSimulationResponse>* writer) override {
    return Serve("", context, [&](const CallContext& call) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(call.caller, request->simulation_id(), Right::kRead));
      return simulation->Watch([&] { return parts_.stopping ? Stopping() : call.deadline(); },
                               SenderTo(writer));
    });
  }

  grpc::Status GetState(ServerContext* context, const v1::GetStateRequest* request,
                        v1::GetStateResponse* response) override {
    return ServeUnary("GetState", context, *request, *response);
  }

  grpc::Status WhyWaiting(ServerContext* context, const v1::WhyWaitingRequest* request,
                          v1::WhyWaitingResponse* response) override {
    return ServeUnary("WhyWaiting", context, *request, *response);
  }

  grpc::Status GetResults(ServerContext* context, const v1::GetResultsRequest* request,
                          grpc::ServerWriter<v1::GetResultsResponse>* writer) override {
    return Serve("GetResults", context, [&](const CallContext& call) {
      return AnswerCall(call, *request, SenderTo(writer));
    });
  }

  grpc::Status ListSimulations(ServerContext* context, const v1::ListSimulationsRequest* request,
                               v1::ListSimulationsResponse* response) override {
    return ServeUnary("ListSimulations", context, *request, *response);
  }

  grpc::Status UpdateSimulation(ServerContext* context, const v1::UpdateSimulationRequest* request,
                                v1::UpdateSimulationResponse* response) override {
    return ServeUnary("UpdateSimulation", context, *request, *response);
  }

  grpc::Status RenewSimulations(ServerContext* context, const v1::RenewSimulationsRequest* request,
                                v1::RenewSimulationsResponse* response) override {
    return ServeUnary("RenewSimulations", context, *request, *response);
  }

  grpc::Status DeleteSimulation(ServerContext* context, const v1::DeleteSimulationRequest* request,
                                v1::DeleteSimulationResponse* response) override {
    return ServeUnary("DeleteSimulation", context, *request, *response);
  }

 private:
  static absl::Status Stopping() { return absl::UnavailableError("the server is shutting down"); }

  void NoteCall(std::string_view method, Clock::time_point start) const {
    parts_.calls.NoteCall(method, std::chrono::duration<double>(Clock::now() - start).count());
  }

  // `method` is empty for a stream whose length says nothing of the server.
  grpc::Status Serve(std::string_view method, ServerContext* context,
                     absl::FunctionRef<absl::Status(const CallContext&)> answer) const {
    const Clock::time_point start = Clock::now();
    const auto deadline = [&] {
      if (std::chrono::system_clock::now() >= context->deadline())
        return absl::DeadlineExceededError("the deadline has passed");
      if (!context->IsCancelled()) return absl::OkStatus();
      return parts_.stopping ? Stopping() : Gone();
    };
    const absl::StatusOr<const Account*> caller = parts_.access.Check(*context);
    const absl::Status status =
        caller.ok() ? answer({parts_.shared, table_, **caller, deadline}) : caller.status();
    if (!method.empty()) NoteCall(method, start);
    if (status.ok()) return grpc::Status::OK;
    const std::string reason = WireReason(status);
    parts_.calls.NoteRefusal(reason);
    context->AddTrailingMetadata(kReasonKey, reason);
    return {static_cast<grpc::StatusCode>(status.code()),
            WireText(MessageOf(status).substr(0, kLongestMessage))};
  }

  template <typename Request, typename Response>
  grpc::Status ServeUnary(std::string_view method, ServerContext* context, const Request& request,
                          Response& response) const {
    return Serve(method, context,
                 [&](const CallContext& call) { return AnswerCall(call, request, response); });
  }

  template <typename Request, typename Response>
  grpc::Status ServeUpload(std::string_view method, ServerContext* context,
                           grpc::ServerReader<Request>& reader, Response& response) const {
    const auto read = [&reader](Request& request) { return reader.Read(&request); };
    return ServeUnary(method, context, MessageSource<Request>(read), response);
  }

  const ServiceParts parts_;
  SimulationTable& table_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSimulatorService(const ServiceParts& parts) {
  return std::make_unique<SimulatorService>(parts);
}

}  // namespace batchloop
