#include <optional>

#include "clients/cpp/connection.h"
#include "server/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

class StreamedSimulation final : public RemoteSimulation {
 public:
  StreamedSimulation(std::shared_ptr<const Connection> connection, std::string id,
                     SimulationInfo info, uint64_t last_step)
      : connection_(std::move(connection)),
        id_(std::move(id)),
        info_(std::move(info)),
        last_step_(last_step) {}
  StreamedSimulation(const StreamedSimulation&) = delete;
  StreamedSimulation& operator=(const StreamedSimulation&) = delete;
  ~StreamedSimulation() override {
    if (!stream_) return;
    context_->TryCancel();
    stream_->Finish();
  }

  const std::string& id() const override { return id_; }
  const SimulationInfo& info() const override { return info_; }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    v1::StepRequest& step = *request_.mutable_request();
    step.Clear();
    step.set_simulation_id(id_);
    step.set_step(last_step_ + 1);
    for (const Decision& decision : decisions) ToWire(decision, *step.add_decisions());
    if (until != kNever) step.set_until(until);
    RETURN_IF_ERROR(Exchange());
    ++last_step_;
    FromWire(response_.response(), reply);
    return absl::OkStatus();
  }

  absl::StatusOr<SimulationState> GetState() override {
    grpc::ClientContext context;
    v1::GetStateRequest request;
    request.set_simulation_id(id_);
    v1::GetStateResponse state;
    RETURN_IF_ERROR(connection_->Convert(connection_->stub->GetState(&context, request, &state)));
    return FromWire(state);
  }

  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    grpc::ClientContext context;
    v1::GetResultsRequest request;
    request.set_simulation_id(id_);
    const auto reader = connection_->stub->GetResults(&context, request);
    absl::Status status;
    std::optional<std::string> file;
    Summary summary;
    for (v1::GetResultsResponse part; status.ok() && reader->Read(&part);) {
      if (part.has_summary()) summary = FromWire(part.summary());
      if (!part.has_file()) continue;
      if (file != part.file().name()) status = sink.BeginFile(file.emplace(part.file().name()));
      if (status.ok()) status = sink.Append(part.file().data());
    }
    if (!status.ok()) context.TryCancel();
    status.Update(connection_->Convert(reader->Finish()));
    RETURN_IF_ERROR(status);
    return summary;
  }

 private:
  absl::Status Exchange() {
    if (!stream_) {
      context_ = std::make_unique<grpc::ClientContext>();
      stream_ = connection_->stub->StepStream(context_.get());
    }
    if (stream_->Write(request_) && stream_->Read(&response_)) {
      return response_.has_error() ? FromWire(response_.error()) : absl::OkStatus();
    }
    const grpc::Status end = std::exchange(stream_, nullptr)->Finish();
    const bool closed = end.ok() || end.error_code() == grpc::CANCELLED;
    return connection_->Convert(closed ? grpc::Status(grpc::UNAVAILABLE, "it has closed the stream")
                                       : end);
  }

  std::shared_ptr<const Connection> connection_;
  std::string id_;
  SimulationInfo info_;
  uint64_t last_step_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StepStreamRequest, v1::StepStreamResponse>> stream_;
  v1::StepStreamRequest request_;
  v1::StepStreamResponse response_;
};

}  // namespace

std::unique_ptr<RemoteSimulation> MakeRemoteSimulation(std::shared_ptr<const Connection> connection,
                                                       std::string id, SimulationInfo info,
                                                       uint64_t last_step) {
  return std::make_unique<StreamedSimulation>(std::move(connection), std::move(id), std::move(info),
                                              last_step);
}

}  // namespace batchloop
