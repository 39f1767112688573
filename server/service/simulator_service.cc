#include "server/service/simulator_service.h"

#include <chrono>

#include "batchloop/v1/simulator.grpc.pb.h"
#include "proto/wire/credentials.h"
#include "proto/wire/wire.h"
#include "server/hosting/file_listing.h"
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
    return Serve("CreateSimulation", context, [&](const Account& caller, Deadline deadline) {
      UploadBuilder builder(caller.limits.input_bytes);
      for (v1::CreateSimulationRequest request; reader->Read(&request);)
        RETURN_IF_ERROR(builder.Add(request));
      RETURN_IF_ERROR(deadline());  // a stream that broke off ends like a whole one
      ASSIGN_OR_RETURN(std::string inputs, builder.Finish());
      return table_.Create(caller, builder.head(), std::move(inputs), deadline, *response);
    });
  }

  grpc::Status ListNamedFiles(ServerContext* context,
                              grpc::ServerReader<v1::ListNamedFilesRequest>* reader,
                              v1::ListNamedFilesResponse* response) override {
    return Serve("ListNamedFiles", context, [&](const Account& caller, Deadline deadline) {
      const uint64_t max_bytes = caller.limits.input_bytes;
      v1::ListNamedFilesRequest file;
      bool is_first = true;
      for (v1::ListNamedFilesRequest part; reader->Read(&part); is_first = false) {
        if (is_first) file.set_kind(part.kind());
        if (file.data().size() + part.data().size() > max_bytes)
          return PastLimit("the upload is", "{} bytes (--max-input-bytes)", max_bytes);
        file.mutable_data()->append(part.data());
      }
      RETURN_IF_ERROR(deadline());  // a stream that broke off ends like a whole one
      return batchloop::ListNamedFiles(parts_.shared, caller, std::move(file), deadline, *response);
    });
  }

  grpc::Status Step(ServerContext* context, const v1::StepRequest* request,
                    v1::StepResponse* response) override {
    return Serve("Step", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kChange));
      return simulation->Step(*request, deadline, *response);
    });
  }

  grpc::Status StepStream(
      ServerContext* context,
      grpc::ServerReaderWriter<v1::StepStreamResponse, v1::StepStreamRequest>* stream) override {
    return Serve("", context, [&](const Account& caller, Deadline deadline) {
      v1::StepStreamResponse result;
      for (v1::StepStreamRequest next; stream->Read(&next);) {
        if (parts_.stopping) return Stopping();
        const Clock::time_point start = Clock::now();
        if (!StepOne(table_, caller, next.request(), deadline, result).ok())
          parts_.calls.NoteRefusal(result.error().reason());
        NoteCall("StepStream", start);
        if (!stream->Write(result)) break;
      }
      return absl::OkStatus();
    });
  }

  grpc::Status StepMany(ServerContext* context, const v1::StepManyRequest* request,
                        v1::StepManyResponse* response) override {
    return Serve("StepMany", context, [&](const Account& caller, Deadline deadline) {
      if (request->requests_size() > kStepsInOneMessage)
        return PastLimit("the message is", "{} steps", kStepsInOneMessage);
      batchloop::StepMany(table_, caller, *request, deadline, *response);
      for (const v1::StepStreamResponse& result : response->results()) {
        if (result.has_error()) parts_.calls.NoteRefusal(result.error().reason());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Play(ServerContext* context,
                    grpc::ServerReaderWriter<v1::PlayResponse, v1::PlayRequest>* stream) override {
    return Serve("", context, [&](const Account& caller, Deadline deadline) {
      Replica::Pointer replica;
      v1::PlayResponse response;
      for (v1::PlayRequest request; stream->Read(&request);) {
        if (parts_.stopping) return Stopping();
        const Clock::time_point start = Clock::now();
        if (!replica) {
          ASSIGN_OR_RETURN(const auto model,
                           table_.Find(caller, request.options().simulation_id(), Right::kRead));
          ASSIGN_OR_RETURN(replica, model->CopyForPlay(caller, deadline));
        }
        RETURN_IF_ERROR(replica->Play(request, deadline, response));
        NoteCall("Play", start);
        if (!stream->Write(response)) break;
      }
      return absl::OkStatus();
    });
  }

  grpc::Status ResetSimulation(ServerContext* context, const v1::ResetSimulationRequest* request,
                               v1::ResetSimulationResponse* response) override {
    return Serve("ResetSimulation", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kChange));
      return simulation->Reset(*request, deadline, *response->mutable_info());
    });
  }

  grpc::Status ForkSimulation(ServerContext* context, const v1::ForkSimulationRequest* request,
                              v1::ForkSimulationResponse* response) override {
    return Serve("ForkSimulation", context, [&](const Account& caller, Deadline deadline) {
      return table_.Fork(caller, *request, deadline, *response);
    });
  }

  grpc::Status TakeOver(ServerContext* context, const v1::TakeOverRequest* request,
                        v1::TakeOverResponse* response) override {
    return Serve("TakeOver", context, [&](const Account& caller, Deadline deadline) {
      return table_.TakeOver(caller, *request, deadline, *response);
    });
  }

  grpc::Status WatchSimulation(ServerContext* context, const v1::WatchSimulationRequest* request,
                               grpc::ServerWriter<v1::WatchSimulationResponse>* writer) override {
    return Serve("", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kRead));
      return simulation->Watch([&] { return parts_.stopping ? Stopping() : deadline(); },
                               SenderTo(writer));
    });
  }

  grpc::Status GetState(ServerContext* context, const v1::GetStateRequest* request,
                        v1::GetStateResponse* response) override {
    return Serve("GetState", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kRead));
      return simulation->GetState(deadline, *response);
    });
  }

  grpc::Status WhyWaiting(ServerContext* context, const v1::WhyWaitingRequest* request,
                          v1::WhyWaitingResponse* response) override {
    return Serve("WhyWaiting", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kRead));
      return simulation->WhyWaiting(request->job(), deadline, *response);
    });
  }

  grpc::Status GetResults(ServerContext* context, const v1::GetResultsRequest* request,
                          grpc::ServerWriter<v1::GetResultsResponse>* writer) override {
    return Serve("GetResults", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kRead));
      return simulation->GetResults(request->summary_only(), deadline, SenderTo(writer));
    });
  }

  grpc::Status ListSimulations(ServerContext* context,
                               const v1::ListSimulationsRequest* /*request*/,
                               v1::ListSimulationsResponse* response) override {
    return Serve("ListSimulations", context, [&](const Account& caller, Deadline /*deadline*/) {
      for (const auto& simulation : table_.ReadableBy(caller))
        *response->add_simulations() = simulation->Listing();
      return absl::OkStatus();
    });
  }

  grpc::Status UpdateSimulation(ServerContext* context, const v1::UpdateSimulationRequest* request,
                                v1::UpdateSimulationResponse* /*response*/) override {
    return Serve("UpdateSimulation", context, [&](const Account& caller, Deadline deadline) {
      ASSIGN_OR_RETURN(const auto simulation,
                       table_.Find(caller, request->simulation_id(), Right::kChange));
      return simulation->Update(*request, deadline);
    });
  }

  grpc::Status RenewSimulations(ServerContext* context, const v1::RenewSimulationsRequest* request,
                                v1::RenewSimulationsResponse* response) override {
    return Serve("RenewSimulations", context, [&](const Account& caller, Deadline /*deadline*/) {
      table_.Renew(caller, *request, *response);
      return absl::OkStatus();
    });
  }

  grpc::Status DeleteSimulation(ServerContext* context, const v1::DeleteSimulationRequest* request,
                                v1::DeleteSimulationResponse* /*response*/) override {
    return Serve("DeleteSimulation", context, [&](const Account& caller, Deadline /*deadline*/) {
      return table_.Delete(caller, request->simulation_id());
    });
  }

 private:
  static absl::Status Stopping() { return absl::UnavailableError("the server is shutting down"); }

  void NoteCall(std::string_view method, Clock::time_point start) const {
    parts_.calls.NoteCall(method, std::chrono::duration<double>(Clock::now() - start).count());
  }

  // `method` is empty for a stream whose length says nothing of the server.
  grpc::Status Serve(std::string_view method, ServerContext* context,
                     absl::FunctionRef<absl::Status(const Account&, Deadline)> call) const {
    const Clock::time_point start = Clock::now();
    const auto deadline = [&] {
      if (std::chrono::system_clock::now() >= context->deadline())
        return absl::DeadlineExceededError("the deadline has passed");
      if (!context->IsCancelled()) return absl::OkStatus();
      return parts_.stopping ? Stopping() : Gone();
    };
    const absl::StatusOr<const Account*> caller = parts_.access.Check(*context);
    const absl::Status status = caller.ok() ? call(**caller, deadline) : caller.status();
    if (!method.empty()) NoteCall(method, start);
    if (status.ok()) return grpc::Status::OK;
    const std::string reason = WireReason(status);
    parts_.calls.NoteRefusal(reason);
    context->AddTrailingMetadata(kReasonKey, reason);
    return {static_cast<grpc::StatusCode>(status.code()),
            WireText(MessageOf(status).substr(0, kLongestMessage))};
  }

  const ServiceParts parts_;
  SimulationTable& table_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSimulatorService(const ServiceParts& parts) {
  return std::make_unique<SimulatorService>(parts);
}

}  // namespace batchloop
