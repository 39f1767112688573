#include "clients/cpp/connection.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

class StreamedSimulation final : public RemoteSimulation {
 public:
  StreamedSimulation(std::shared_ptr<const Connection> connection, SteeringHandle steering,
                     SimulationInfo info)
      : connection_(std::move(connection)), steering_(std::move(steering)), info_(std::move(info)) {
    if (steering_.needs_renewing) connection_->leases.Hold(steering_.id);
  }
  StreamedSimulation(const StreamedSimulation&) = delete;
  StreamedSimulation& operator=(const StreamedSimulation&) = delete;

  ~StreamedSimulation() override {
    if (steering_.needs_renewing) connection_->leases.Release(steering_.id);
    if (!stream_) return;
    context_->TryCancel();
    stream_->Finish();
  }

  const std::string& id() const override { return steering_.id; }
  bool journaled() const override { return steering_.journaled; }
  const SimulationInfo& info() const override { return info_; }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    steering_.FillNextStep(decisions, until, *request_.mutable_request());
    RETURN_IF_ERROR(Persist([this] { return Exchange(); }));
    ++steering_.last_step;
    FromWire(response_.response(), reply);
    return absl::OkStatus();
  }

  absl::StatusOr<SimulationState> GetState() override {
    v1::GetStateResponse state;
    RETURN_IF_ERROR(Persist(
        [&] { return connection_->Call(&Stub::GetState, About<v1::GetStateRequest>(), state); }));
    return FromWire(state);
  }

  absl::StatusOr<WaitReason> WhyWaiting(JobIndex job) override {
    auto request = About<v1::WhyWaitingRequest>();
    request.set_job(Raw(job));
    v1::WhyWaitingResponse why;
    RETURN_IF_ERROR(Persist([&] { return connection_->Call(&Stub::WhyWaiting, request, why); }));
    return FromWire(why);
  }

  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    ResultReceiver receiver(sink);
    uint64_t received = 0;  // a repeated call sends the same parts
    RETURN_IF_ERROR(Persist([&] {
      const auto context = connection_->NewContext();
      const auto reader =
          connection_->stub->GetResults(context.get(), About<v1::GetResultsRequest>());
      absl::Status status;
      v1::GetResultsResponse part;
      for (uint64_t count = 1; status.ok() && reader->Read(&part); ++count) {
        if (count > received) status = receiver.Add(part);
        received = std::max(received, count);
      }
      if (!status.ok()) context->TryCancel();
      status.Update(connection_->Convert(reader->Finish(), *context));
      return status;
    }));
    return receiver.summary();
  }

  absl::Status Reset(const Episode& episode) override {
    auto request = About<v1::ResetSimulationRequest>();
    request.set_steering_key(steering_.steering_key);
    ToWire(episode.window, *request.mutable_window());
    request.set_seed(episode.seed);
    v1::ResetSimulationResponse response;
    RETURN_IF_ERROR(
        Persist([&] { return connection_->Call(&Stub::ResetSimulation, request, response); }));
    info_ = FromWire(response.info());
    steering_.last_step = 0;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Simulation>> Fork() override { return ForkAs({}); }

  absl::StatusOr<std::unique_ptr<RemoteSimulation>> ForkAs(const CreateOptions& options) override {
    auto request = About<v1::ForkSimulationRequest>();
    request.set_fork_id(WireText(options.id));
    request.set_no_journal(!options.journal);
    request.set_temporary(options.temporary);
    v1::ForkSimulationResponse fork;
    RETURN_IF_ERROR(connection_->Call(&Stub::ForkSimulation, request, fork));
    return MakeRemoteSimulation(connection_,
                                {fork.simulation_id(), fork.steering_key(), fork.step(),
                                 fork.journaled(), options.temporary},
                                info_);
  }

 private:
  SteeringHandle* SteeringOver(const Connection& connection) override {
    return &connection == connection_.get() ? &steering_ : nullptr;
  }

  template <typename Request>
  Request About() const {
    Request request;
    request.set_simulation_id(steering_.id);
    return request;
  }

  absl::Status Persist(absl::FunctionRef<absl::Status()> call) const {
    return connection_->Persist(steering_.journaled, call);
  }

  absl::Status Exchange() {
    if (!stream_) {
      context_ = connection_->NewContext();
      stream_ = connection_->stub->StepStream(context_.get());
    }
    if (stream_->Write(request_) && stream_->Read(&response_)) {
      return response_.has_error() ? FromWire(response_.error()) : absl::OkStatus();
    }
    const grpc::Status end = std::exchange(stream_, nullptr)->Finish();
    const bool closed = end.ok() || end.error_code() == grpc::CANCELLED;
    return connection_->Convert(
        closed ? grpc::Status(grpc::UNAVAILABLE, "it has closed the stream") : end, *context_);
  }

  std::shared_ptr<const Connection> connection_;
  SteeringHandle steering_;
  SimulationInfo info_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StepStreamRequest, v1::StepStreamResponse>> stream_;
  v1::StepStreamRequest request_;
  v1::StepStreamResponse response_;
};

}  // namespace

std::unique_ptr<RemoteSimulation> MakeRemoteSimulation(std::shared_ptr<const Connection> connection,
                                                       SteeringHandle steering,
                                                       SimulationInfo info) {
  return std::make_unique<StreamedSimulation>(std::move(connection), std::move(steering),
                                              std::move(info));
}

}  // namespace batchloop
