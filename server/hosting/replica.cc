#include "server/hosting/replica.h"

#include "server/worker/limits_wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

uint64_t NewHandle() {
  static std::atomic<uint64_t> handles = 0;
  return ++handles;
}

absl::StatusOr<WorkerPool::Lease> FindWorker(Host& host, Upload& upload,
                                             const v1::Scenario& scenario, Patience patience) {
  if (scenario.engine() == v1::ENGINE_SIMGRID) return host.pool.Dedicate();
  if (scenario.config().empty() && scenario.platform().empty()) return host.pool.Share("");
  if (const std::optional<std::string> known = upload.machine()) return host.pool.Share(*known);
  worker::Reply reply;
  {
    // The server reads no input itself, and this worker holds no simulation to lose.
    ASSIGN_OR_RETURN(const WorkerPool::Lease reader, host.pool.Share("reader"));
    worker::Request request;
    request.mutable_identify_machine()->set_inputs(upload.bytes());
    ToWire(host.limits, *request.mutable_identify_machine()->mutable_limits());
    RETURN_IF_ERROR(reader->Call(request, reply, patience));
  }
  upload.set_machine(reply.machine());
  return host.pool.Share(reply.machine());
}

}  // namespace

absl::StatusOr<Replica::Pointer> Replica::Open(Host& host, Upload& upload,
                                               const v1::Scenario& scenario, Patience patience,
                                               v1::SimulationInfo& info) {
  ASSIGN_OR_RETURN(WorkerPool::Lease worker, FindWorker(host, upload, scenario, patience));
  auto replica = std::make_unique<Replica>(std::move(worker));
  worker::Request request;
  worker::Load& load = *request.mutable_open();
  load.set_serial(upload.serial());
  *load.mutable_scenario() = scenario;
  ToWire(host.limits, *load.mutable_limits());
  worker::Reply reply;
  RETURN_IF_ERROR(replica->Call(request, reply, patience));
  if (reply.lacks_inputs()) {
    load.set_inputs(upload.bytes());
    RETURN_IF_ERROR(replica->Call(request, reply, patience));
  }
  info.Swap(reply.mutable_info());
  return replica;
}

Replica::Replica(WorkerPool::Lease worker) : worker_(std::move(worker)), handle_(NewHandle()) {}

Replica::~Replica() {
  worker::Request request;
  request.mutable_close();
  worker::Reply reply;
  if (loss_.ok()) Call(request, reply, Forever).IgnoreError();
}

absl::Status Replica::Call(worker::Request& request, worker::Reply& reply, Patience patience) {
  request.set_simulation(handle_);
  return NoteLoss(worker_->Call(request, reply, patience), reply);
}

absl::Status Replica::NoteLoss(absl::Status status, const worker::Reply& reply) {
  if (!status.ok() && (reply.has_dropped() || worker_->ended())) loss_ = status;
  return status;
}

absl::Status Replica::Step(uint64_t number, const std::string& request,
                           std::optional<double> pause_at, Patience patience) {
  worker::Request call;
  worker::Slice& slice = *call.mutable_step();
  if (!paused() || number != step()) slice.set_request(request);
  if (pause_at) slice.set_pause_at(*pause_at);
  worker::Reply reply;
  RETURN_IF_ERROR(Call(call, reply, patience));
  last_request_ = request;
  slice.clear_request();
  while (true) {
    last_.Swap(reply.mutable_step());
    last_.mutable_response()->set_step(number);
    if (!paused() || (pause_at && last_.paused_at() >= *pause_at) || !patience().ok())
      return absl::OkStatus();
    RETURN_IF_ERROR(Call(call, reply, Forever));
  }
}

absl::Status Replica::Reset(const v1::Scenario& scenario, Patience patience,
                            v1::SimulationInfo& info) {
  worker::Request request;
  *request.mutable_reset() = scenario;
  worker::Reply reply;
  RETURN_IF_ERROR(Call(request, reply, patience));
  info.Swap(reply.mutable_info());
  last_.Clear();
  last_request_.clear();
  return absl::OkStatus();
}

absl::StatusOr<Replica::Pointer> Replica::Copy(Patience patience) {
  auto copy = std::make_unique<Replica>(worker_);
  worker::Request request;
  request.set_simulation(handle_);
  request.set_fork(copy->handle_);
  worker::Reply reply;
  // If the worker has no room for the copy, this one is still whole.
  RETURN_IF_ERROR(
      NoteLoss(worker_->Call(request, reply, patience), worker::Reply::default_instance()));
  copy->last_request_ = last_request_;
  copy->last_ = last_;
  return copy;
}

absl::Status Replica::Play(const v1::PlayRequest& request, Patience patience,
                           v1::PlayResponse& response) {
  worker::Request call;
  *call.mutable_play()->mutable_request() = request;
  for (worker::Reply reply;; call.mutable_play()->clear_request()) {
    RETURN_IF_ERROR(Call(call, reply, patience));
    if (reply.played().has_response()) {
      response.Swap(reply.mutable_played()->mutable_response());
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(patience());
  }
}

absl::Status Replica::GetState(Patience patience, v1::GetStateResponse& state) {
  worker::Request request;
  request.mutable_get_state();
  worker::Reply reply;
  RETURN_IF_ERROR(Call(request, reply, patience));
  state.Swap(reply.mutable_state());
  state.set_step(step());
  state.set_paused(paused());
  return absl::OkStatus();
}

absl::Status Replica::GetResults(bool summary_only, Patience patience, ResultFile::Visitor visit) {
  worker::Request request;
  request.set_simulation(handle_);
  request.mutable_get_results()->set_summary_only(summary_only);
  worker::Reply reply;
  v1::GetResultsResponse part;
  absl::Status visited;
  const auto on_file = [&](v1::FileChunk& chunk) {
    part.mutable_file()->Swap(&chunk);
    if (visited.ok()) visited = visit(part);
  };
  RETURN_IF_ERROR(NoteLoss(worker_->Call(request, reply, patience, on_file), reply));
  RETURN_IF_ERROR(visited);
  part.mutable_summary()->Swap(reply.mutable_summary());
  return visit(part);
}

}  // namespace batchloop
