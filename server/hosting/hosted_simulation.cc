#include "server/hosting/hosted_simulation.h"

#include <atomic>

#include "simcore/model/status.h"

namespace batchloop {
namespace {

absl::StatusOr<WorkerPool::Lease> FindWorker(const Upload& upload, WorkerPool& pool) {
  const v1::Scenario& scenario = upload.scenario;
  if (scenario.engine() == v1::ENGINE_SIMGRID) return pool.Dedicate();
  worker::Reply reply;
  if (!scenario.config().empty() || !scenario.platform().empty()) {
    // The server reads no input itself, and this worker holds no simulation to lose.
    ASSIGN_OR_RETURN(const WorkerPool::Lease reader, pool.Share("reader"));
    worker::Request request;
    request.set_identify_machine(upload.bytes);
    RETURN_IF_ERROR(reader->Call(request, reply));
  }
  return pool.Share(reply.machine());
}

}  // namespace

absl::StatusOr<std::shared_ptr<HostedSimulation>> HostedSimulation::Open(const std::string& id,
                                                                         const Upload& upload,
                                                                         WorkerPool& pool,
                                                                         v1::SimulationInfo& info) {
  static std::atomic<uint64_t> handles = 0;
  ASSIGN_OR_RETURN(WorkerPool::Lease worker, FindWorker(upload, pool));
  worker::Request request;
  request.set_simulation(++handles);
  request.set_open(upload.bytes);
  worker::Reply reply;
  RETURN_IF_ERROR(worker->Call(request, reply));
  info = reply.info();

  v1::SimulationListing listing;
  listing.set_simulation_id(id);
  *listing.mutable_scenario() = upload.scenario;
  listing.set_time(info.start_time());
  listing.set_status(v1::RUN_STATUS_RUNNING);
  listing.mutable_counts()->set_free_nodes(info.machine().num_nodes());
  return std::make_shared<HostedSimulation>(std::move(worker), request.simulation(),
                                            std::move(listing));
}

HostedSimulation::~HostedSimulation() {
  worker::Request request = NewRequest();
  request.mutable_close();
  worker::Reply reply;
  worker_->Call(request, reply).IgnoreError();
}

worker::Request HostedSimulation::NewRequest() const {
  worker::Request request;
  request.set_simulation(handle_);
  return request;
}

absl::Status HostedSimulation::Step(const v1::StepRequest& request, v1::StepResponse& response) {
  worker::Request call = NewRequest();
  request.SerializeToString(call.mutable_step());
  const std::lock_guard lock(mutex_);
  const uint64_t last = last_response_.step();
  if (last > 0 && request.step() == last) {
    if (call.step() != last_request_) {
      return absl::FailedPreconditionError(
          fmt::format("step {} has been taken, with other content", last));
    }
  } else if (request.step() != last + 1) {
    return absl::FailedPreconditionError(
        fmt::format("expected step {}, found {}", last + 1, request.step()));
  } else {
    worker::Reply reply;
    RETURN_IF_ERROR(worker_->Call(call, reply));
    last_request_.swap(*call.mutable_step());
    last_response_.Swap(reply.mutable_step());

    const std::lock_guard listing_lock(listing_mutex_);
    listing_.set_step(last_response_.step());
    listing_.set_time(last_response_.time());
    listing_.set_status(last_response_.status());
    *listing_.mutable_counts() = last_response_.counts();
    for (const v1::Decision& decision : request.decisions()) ++decisions_[decision.kind_case()];
  }
  response = last_response_;
  return absl::OkStatus();
}

absl::Status HostedSimulation::GetState(v1::GetStateResponse& state) {
  worker::Request call = NewRequest();
  call.mutable_get_state();
  worker::Reply reply;
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(worker_->Call(call, reply));
  state.Swap(reply.mutable_state());
  state.set_step(last_response_.step());
  return absl::OkStatus();
}

absl::StatusOr<v1::Summary> HostedSimulation::GetResults(const v1::GetResultsRequest& request,
                                                         ResultSpool& files) {
  worker::Request call = NewRequest();
  *call.mutable_get_results() = request;
  worker::Reply reply;
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(
      worker_->Call(call, reply, [&files](const v1::FileChunk& chunk) { files.Add(chunk); }));
  return reply.summary();
}

v1::SimulationListing HostedSimulation::listing() const {
  const std::lock_guard lock(listing_mutex_);
  return listing_;
}

std::map<v1::Decision::KindCase, uint64_t> HostedSimulation::decisions() const {
  const std::lock_guard lock(listing_mutex_);
  return decisions_;
}

}  // namespace batchloop
