#include "server/service/simulator_service.h"

#include "batchloop/v1/simulator.grpc.pb.h"
#include "server/hosting/simulation_table.h"
#include "server/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

// gRPC clients drop a status whose message outgrows their limit on metadata.
constexpr size_t kLongestMessage = 2000;

class SimulatorService final : public v1::SimulatorService::Service {
 public:
  explicit SimulatorService(SimulationTable& table) : table_(table) {}

  grpc::Status CreateSimulation(grpc::ServerContext* context,
                                grpc::ServerReader<v1::CreateSimulationRequest>* reader,
                                v1::CreateSimulationResponse* response) override {
    return Serve([&] {
      UploadBuilder builder;
      for (v1::CreateSimulationRequest request; reader->Read(&request);) {
        RETURN_IF_ERROR(builder.Add(request));
      }
      if (context->IsCancelled()) return absl::CancelledError("the upload broke off");
      const std::string id = builder.simulation_id();
      ASSIGN_OR_RETURN(const Upload upload, std::move(builder).Finish());
      return table_.Create(id, upload, *response);
    });
  }

  grpc::Status Step(grpc::ServerContext* /*context*/, const v1::StepRequest* request,
                    v1::StepResponse* response) override {
    return Serve([&] { return TakeStep(*request, *response); });
  }

  grpc::Status StepStream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::StepStreamResponse, v1::StepStreamRequest>* stream) override {
    v1::StepStreamResponse result;
    for (v1::StepStreamRequest next; stream->Read(&next);) {
      const absl::Status status = TakeStep(next.request(), *result.mutable_response());
      if (!status.ok()) ToWire(status, *result.mutable_error());
      if (!stream->Write(result)) break;
    }
    return grpc::Status::OK;
  }

  grpc::Status GetState(grpc::ServerContext* /*context*/, const v1::GetStateRequest* request,
                        v1::GetStateResponse* response) override {
    return Serve([&] {
      ASSIGN_OR_RETURN(const auto simulation, table_.Find(request->simulation_id()));
      return simulation->GetState(*response);
    });
  }

  grpc::Status GetResults(grpc::ServerContext* /*context*/, const v1::GetResultsRequest* request,
                          grpc::ServerWriter<v1::GetResultsResponse>* writer) override {
    return Serve([&] {
      ASSIGN_OR_RETURN(const auto simulation, table_.Find(request->simulation_id()));
      ResultSpool files;
      ASSIGN_OR_RETURN(const v1::Summary summary, simulation->GetResults(*request, files));
      v1::GetResultsResponse part;
      RETURN_IF_ERROR(files.ForEachChunk([&](const v1::FileChunk& chunk) {
        *part.mutable_file() = chunk;
        return writer->Write(part);
      }));
      *part.mutable_summary() = summary;
      writer->Write(part);
      return absl::OkStatus();
    });
  }

  grpc::Status ListSimulations(grpc::ServerContext* /*context*/,
                               const v1::ListSimulationsRequest* /*request*/,
                               v1::ListSimulationsResponse* response) override {
    for (const auto& simulation : table_.All())
      *response->add_simulations() = simulation->listing();
    return grpc::Status::OK;
  }

  grpc::Status DeleteSimulation(grpc::ServerContext* /*context*/,
                                const v1::DeleteSimulationRequest* request,
                                v1::DeleteSimulationResponse* /*response*/) override {
    return Serve([&] { return table_.Delete(request->simulation_id()); });
  }

 private:
  static grpc::Status Serve(absl::FunctionRef<absl::Status()> call) {
    const absl::Status status = call();
    return {static_cast<grpc::StatusCode>(status.code()),
            WireText(MessageOf(status).substr(0, kLongestMessage))};
  }

  absl::Status TakeStep(const v1::StepRequest& request, v1::StepResponse& response) {
    ASSIGN_OR_RETURN(const auto simulation, table_.Find(request.simulation_id()));
    return simulation->Step(request, response);
  }

  SimulationTable& table_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSimulatorService(SimulationTable& table) {
  return std::make_unique<SimulatorService>(table);
}

}  // namespace batchloop
