#include "server/hosting/answers.h"

#include "server/worker/limits_wire.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

template <typename Request>
absl::StatusOr<SimulationTable::Pointer> SimulationOf(const CallContext& call,
                                                      const Request& request, Right right) {
  return call.table.Find(call.caller, request.simulation_id(), right);
}

}  // namespace

absl::Status AnswerCall(const CallContext& call, MessageSource<v1::CreateSimulationRequest> read,
                        v1::CreateSimulationResponse& response) {
  UploadBuilder builder(call.caller.limits.input_bytes);
  for (v1::CreateSimulationRequest request; read(request);) RETURN_IF_ERROR(builder.Add(request));
  RETURN_IF_ERROR(call.deadline());  // a stream that broke off ends like a whole one
  ASSIGN_OR_RETURN(std::string inputs, builder.Finish());
  return call.table.Create(call.caller, builder.head(), std::move(inputs), call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, MessageSource<v1::ListNamedFilesRequest> read,
                        v1::ListNamedFilesResponse& response) {
  const uint64_t max_bytes = call.caller.limits.input_bytes;
  worker::Request request;
  ToWire(call.caller.limits, *request.mutable_list_named_files()->mutable_limits());
  v1::ListNamedFilesRequest& file = *request.mutable_list_named_files()->mutable_file();
  bool is_first = true;
  for (v1::ListNamedFilesRequest part; read(part); is_first = false) {
    if (is_first) file.set_kind(part.kind());
    if (file.data().size() + part.data().size() > max_bytes)
      return PastLimit("the upload is", "{} bytes (--max-input-bytes)", max_bytes);
    file.mutable_data()->append(part.data());
  }
  RETURN_IF_ERROR(call.deadline());  // a stream that broke off ends like a whole one
  if (file.kind() == v1::INPUT_KIND_UNSPECIFIED || !v1::InputKind_IsValid(file.kind()))
    return BadInput("expected the kind of the file in the first message");
  ASSIGN_OR_RETURN(const WorkerPool::Lease reader, call.shared.pool.ShareReader(call.caller));
  worker::Reply reply;
  RETURN_IF_ERROR(
      reader->Call(request, reply, Tenant(call.caller, /*has_journal=*/false), call.deadline));
  response.Swap(reply.mutable_named_files());
  return absl::OkStatus();
}

absl::Status AnswerCall(const CallContext& call, const v1::StepRequest& request,
                        v1::StepResponse& response) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kChange));
  return simulation->Step(request, call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, const v1::ResetSimulationRequest& request,
                        v1::ResetSimulationResponse& response) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kChange));
  return simulation->Reset(request, call.deadline, *response.mutable_info());
}

absl::Status AnswerCall(const CallContext& call, const v1::ForkSimulationRequest& request,
                        v1::ForkSimulationResponse& response) {
  return call.table.Fork(call.caller, request, call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, const v1::TakeOverRequest& request,
                        v1::TakeOverResponse& response) {
  return call.table.TakeOver(call.caller, request, call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, const v1::GetStateRequest& request,
                        v1::GetStateResponse& response) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kRead));
  return simulation->GetState(call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, const v1::WhyWaitingRequest& request,
                        v1::WhyWaitingResponse& response) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kRead));
  return simulation->WhyWaiting(request.job(), call.deadline, response);
}

absl::Status AnswerCall(const CallContext& call, const v1::GetResultsRequest& request,
                        ResultFile::Visitor send) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kRead));
  return simulation->GetResults(request.summary_only(), call.deadline, send);
}

absl::Status AnswerCall(const CallContext& call, const v1::ListSimulationsRequest& /*request*/,
                        v1::ListSimulationsResponse& response) {
  for (const auto& simulation : call.table.ReadableBy(call.caller))
    *response.add_simulations() = simulation->Listing();
  return absl::OkStatus();
}

absl::Status AnswerCall(const CallContext& call, const v1::UpdateSimulationRequest& request,
                        v1::UpdateSimulationResponse& /*response*/) {
  ASSIGN_OR_RETURN(const auto simulation, SimulationOf(call, request, Right::kChange));
  return simulation->Update(request, call.deadline);
}

absl::Status AnswerCall(const CallContext& call, const v1::RenewSimulationsRequest& request,
                        v1::RenewSimulationsResponse& response) {
  call.table.Renew(call.caller, request, response);
  return absl::OkStatus();
}

absl::Status AnswerCall(const CallContext& call, const v1::DeleteSimulationRequest& request,
                        v1::DeleteSimulationResponse& /*response*/) {
  return call.table.Delete(call.caller, request.simulation_id());
}

absl::Status PlayStream::Answer(const CallContext& call, const v1::PlayRequest& request,
                                v1::PlayResponse& response) {
  if (!replica_) {
    ASSIGN_OR_RETURN(const auto model, SimulationOf(call, request.options(), Right::kRead));
    ASSIGN_OR_RETURN(replica_, model->CopyForPlay(call.caller, call.deadline));
  }
  return replica_->Play(request, call.deadline, response);
}

}  // namespace batchloop
