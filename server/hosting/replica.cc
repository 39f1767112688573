#include "server/hosting/replica.h"

#include "server/worker/limits_wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

uint64_t NewHandle() {
  static std::atomic<uint64_t> handles = 0;
  return ++handles;
}

void AddFiles(const Upload& upload, worker::Load& load) {
  load.set_inputs(upload.bytes());
  load.set_format_1(upload.format_1());
}

absl::StatusOr<WorkerPool::Lease> FindWorker(SharedState& shared, const Tenant& tenant,
                                             Upload& upload, const v1::Scenario& scenario,
                                             Deadline deadline) {
  const Account& account = tenant.account;
  if (scenario.engine() == v1::ENGINE_SIMGRID) return shared.pool.Dedicate(account);
  if (scenario.config().empty() && scenario.platform().empty())
    return shared.pool.Share({}, account);
  if (const auto known = upload.machine()) return shared.pool.Share(*known, account);
  worker::Reply reply;
  {
    ASSIGN_OR_RETURN(const WorkerPool::Lease reader, shared.pool.ShareReader(account));
    worker::Request request;
    AddFiles(upload, *request.mutable_identify_machine());
    ToWire(account.limits, *request.mutable_identify_machine()->mutable_limits());
    RETURN_IF_ERROR(reader->Call(request, reply, tenant, deadline));
  }
  const MachineKey machine{reply.machine().name(), reply.machine().needs_simgrid()};
  upload.set_machine(machine);
  return shared.pool.Share(machine, account);
}

}  // namespace

absl::StatusOr<Replica::Pointer> Replica::Open(SharedState& shared,
                                               std::shared_ptr<const Tenant> tenant, Upload& upload,
                                               const v1::Scenario& scenario, const Journal* journal,
                                               Deadline deadline, v1::SimulationInfo& info) {
  worker::Request request;
  worker::Load& load = *request.mutable_open();
  load.set_serial(upload.serial());
  *load.mutable_scenario() = scenario;
  ToWire(tenant->account.limits, *load.mutable_limits());
  ASSIGN_OR_RETURN(WorkerPool::Lease worker,
                   FindWorker(shared, *tenant, upload, scenario, deadline));
  auto replica = std::make_unique<Replica>(std::move(worker), std::move(tenant));
  const auto sender_of = [&](worker::Resolved of) {
    return [&, of](std::string_view part) { return replica->SendPart(of, part, deadline); };
  };
  if (journal != nullptr) RETURN_IF_ERROR(journal->ReadEpisode(sender_of(worker::EPISODE)));
  worker::Reply reply;
  RETURN_IF_ERROR(replica->Call(request, reply, deadline));
  if (reply.lacks_inputs()) {
    AddFiles(upload, load);
    if (upload.resolved()) RETURN_IF_ERROR(upload.ReadParts(sender_of(worker::SCENARIO)));
    RETURN_IF_ERROR(replica->Call(request, reply, deadline));
  }
  if (reply.lacks_inputs()) return absl::DataLossError("the stored scenario is cut short");
  info.Swap(reply.mutable_info());
  return replica;
}

Replica::Replica(WorkerPool::Lease worker, std::shared_ptr<const Tenant> tenant)
    : worker_(std::move(worker)), tenant_(std::move(tenant)), handle_(NewHandle()) {
  worker_->Admit(*tenant_);
}

Replica::~Replica() { worker_->Evict(*tenant_, handle_); }

absl::Status Replica::Call(worker::Request& request, worker::Reply& reply, Deadline deadline) {
  request.set_simulation(handle_);
  return NoteLoss(worker_->Call(request, reply, *tenant_, deadline), reply);
}

absl::Status Replica::Download(worker::Request& request, worker::Reply& reply, Deadline deadline,
                               absl::FunctionRef<absl::Status(v1::FileChunk&)> visit) {
  request.set_simulation(handle_);
  absl::Status visited;
  const auto on_file = [&](v1::FileChunk& chunk) {
    if (visited.ok()) visited = visit(chunk);
  };
  RETURN_IF_ERROR(NoteLoss(worker_->Call(request, reply, *tenant_, deadline, on_file), reply));
  return visited;
}

absl::Status Replica::SendPart(worker::Resolved of, std::string_view part, Deadline deadline) {
  worker::Request request;
  request.mutable_part()->set_of(of);
  request.mutable_part()->set_content(part.data(), part.size());
  worker::Reply reply;
  return Call(request, reply, deadline);
}

absl::Status Replica::GetParts(worker::Resolved which, Deadline deadline, RecordSink visit) {
  worker::Request request;
  request.set_get_parts(which);
  worker::Reply reply;
  return Download(request, reply, deadline,
                  [&visit](v1::FileChunk& chunk) { return visit(chunk.data()); });
}

absl::Status Replica::NoteLoss(absl::Status status, const worker::Reply& reply) {
  if (!status.ok() && (reply.has_dropped() || worker_->ended())) loss_ = status;
  return status;
}

absl::Status Replica::Step(uint64_t number, const std::string& request,
                           std::optional<double> pause_at, Deadline deadline) {
  worker::Request call;
  worker::Slice& slice = *call.mutable_step();
  if (!paused() || number != step()) slice.set_request(request);
  if (pause_at) slice.set_pause_at(*pause_at);
  worker::Reply reply;
  RETURN_IF_ERROR(Call(call, reply, deadline));
  last_request_ = request;
  slice.clear_request();
  while (true) {
    last_.Swap(reply.mutable_step());
    last_.mutable_response()->set_step(number);
    if (!paused() || (pause_at && last_.paused_at() >= *pause_at) || !deadline().ok())
      return absl::OkStatus();
    RETURN_IF_ERROR(Call(call, reply, NoDeadline));
  }
}

absl::Status Replica::Reset(const v1::Scenario& scenario, Deadline deadline,
                            v1::SimulationInfo& info) {
  worker::Request request;
  *request.mutable_reset() = scenario;
  worker::Reply reply;
  RETURN_IF_ERROR(Call(request, reply, deadline));
  info.Swap(reply.mutable_info());
  last_.Clear();
  last_request_.clear();
  return absl::OkStatus();
}

absl::StatusOr<Replica::Pointer> Replica::Copy(std::shared_ptr<const Tenant> tenant,
                                               Deadline deadline) {
  auto copy = std::make_unique<Replica>(worker_, std::move(tenant));
  worker::Request request;
  request.set_simulation(handle_);
  request.set_fork(copy->handle_);
  worker::Reply reply;
  // If the worker has no room for the copy, this one is still whole.
  RETURN_IF_ERROR(NoteLoss(worker_->Call(request, reply, *tenant_, deadline),
                           worker::Reply::default_instance()));
  copy->last_request_ = last_request_;
  copy->last_ = last_;
  return copy;
}

absl::Status Replica::Play(const v1::PlayRequest& request, Deadline deadline,
                           v1::PlayResponse& response) {
  worker::Request call;
  worker::PlaySlice& slice = *call.mutable_play();
  if (!play_paused_) *slice.mutable_request() = request;
  for (worker::Reply reply;; slice.clear_request()) {
    RETURN_IF_ERROR(Call(call, reply, deadline));
    play_paused_ = !reply.played().has_response();
    if (!play_paused_) {
      response.Swap(reply.mutable_played()->mutable_response());
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(deadline());
  }
}

absl::Status Replica::GetState(Deadline deadline, v1::GetStateResponse& state) {
  worker::Request request;
  request.mutable_get_state();
  worker::Reply reply;
  RETURN_IF_ERROR(Call(request, reply, deadline));
  state.Swap(reply.mutable_state());
  state.set_step(step());
  state.set_paused(paused());
  return absl::OkStatus();
}

absl::Status Replica::WhyWaiting(uint32_t job, Deadline deadline, v1::WhyWaitingResponse& why) {
  worker::Request request;
  request.set_why_waiting(job);
  worker::Reply reply;
  RETURN_IF_ERROR(Call(request, reply, deadline));
  why.Swap(reply.mutable_wait_reason());
  return absl::OkStatus();
}

absl::Status Replica::GetResults(bool summary_only, Deadline deadline, ResultFile::Visitor visit) {
  worker::Request request;
  request.mutable_get_results()->set_summary_only(summary_only);
  worker::Reply reply;
  v1::GetResultsResponse part;
  RETURN_IF_ERROR(Download(request, reply, deadline, [&](v1::FileChunk& chunk) {
    part.mutable_file()->Swap(&chunk);
    return visit(part);
  }));
  part.mutable_summary()->Swap(reply.mutable_summary());
  return visit(part);
}

}  // namespace batchloop
