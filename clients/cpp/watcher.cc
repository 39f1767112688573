#include "clients/cpp/watcher.h"

#include <atomic>

#include "clients/cpp/connection.h"
#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::StatusOr<WatchedStep> StepFromWire(v1::WatchedStep& told) {
  WatchedStep step{.step = told.response().step()};
  v1::StepRequest request;
  request.mutable_decisions()->Swap(told.mutable_decisions());
  RETURN_IF_ERROR(FromWire(request, step.decisions));
  FromWire(told.response(), step.reply);
  return step;
}

class StreamedWatcher final : public Watcher {
 public:
  StreamedWatcher(std::shared_ptr<const Connection> connection, const std::string& id)
      : connection_(std::move(connection)), context_(connection_->NewContext()) {
    v1::WatchSimulationRequest request;
    request.set_simulation_id(WireText(id));
    reader_ = connection_->stub->WatchSimulation(context_.get(), request);
  }
  StreamedWatcher(const StreamedWatcher&) = delete;
  StreamedWatcher& operator=(const StreamedWatcher&) = delete;

  ~StreamedWatcher() override {
    if (!reader_) return;
    context_->TryCancel();
    Finish().IgnoreError();
  }

  absl::StatusOr<std::optional<WatchUpdate>> Next() override {
    v1::WatchSimulationResponse response;
    while (reader_ && !cancelled_ && reader_->Read(&response)) {
      if (response.has_state()) {
        const v1::GetStateResponse& state = response.state();
        return WatchUpdate(WatchedState{state.step(), FromWire(state.info()), FromWire(state)});
      }
      // An update of a kind that a later release has added is skipped.
      if (!response.has_step()) continue;
      ASSIGN_OR_RETURN(WatchedStep step, StepFromWire(*response.mutable_step()));
      return WatchUpdate(std::move(step));
    }
    if (reader_) end_ = Finish();
    if (end_.ok() || cancelled_) return std::nullopt;
    return end_;
  }

  void Cancel() override {
    cancelled_ = true;
    context_->TryCancel();
  }

 private:
  absl::Status Finish() {
    // gRPC tells the status only once the updates that have arrived are read.
    for (v1::WatchSimulationResponse unread; reader_->Read(&unread);) {
    }
    return connection_->Convert(std::exchange(reader_, nullptr)->Finish(), *context_);
  }

  std::shared_ptr<const Connection> connection_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientReader<v1::WatchSimulationResponse>> reader_;  // Null after its end.
  absl::Status end_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

std::unique_ptr<Watcher> MakeWatcher(std::shared_ptr<const Connection> connection,
                                     const std::string& id) {
  return std::make_unique<StreamedWatcher>(std::move(connection), id);
}

}  // namespace batchloop
