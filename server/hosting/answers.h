#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "server/hosting/deadline.h"
#include "server/hosting/simulation_table.h"

// What the protocol's calls do, whether they have come over gRPC or from within this process.
namespace batchloop {

struct CallContext {
  SharedState& shared;
  SimulationTable& table;
  const Account& caller;
  Deadline deadline;
};

// Fills in the next message of a call's stream, or returns false at its end.
template <typename Message>
using MessageSource = absl::FunctionRef<bool(Message&)>;

absl::Status AnswerCall(const CallContext& call, MessageSource<v1::CreateSimulationRequest> read,
                        v1::CreateSimulationResponse& response);
absl::Status AnswerCall(const CallContext& call, MessageSource<v1::ListNamedFilesRequest> read,
                        v1::ListNamedFilesResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::StepRequest& request,
                        v1::StepResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::ResetSimulationRequest& request,
                        v1::ResetSimulationResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::ForkSimulationRequest& request,
                        v1::ForkSimulationResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::TakeOverRequest& request,
                        v1::TakeOverResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::GetStateRequest& request,
                        v1::GetStateResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::WhyWaitingRequest& request,
                        v1::WhyWaitingResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::GetResultsRequest& request,
                        ResultFile::Visitor send);
absl::Status AnswerCall(const CallContext& call, const v1::ListSimulationsRequest& request,
                        v1::ListSimulationsResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::UpdateSimulationRequest& request,
                        v1::UpdateSimulationResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::RenewSimulationsRequest& request,
                        v1::RenewSimulationsResponse& response);
absl::Status AnswerCall(const CallContext& call, const v1::DeleteSimulationRequest& request,
                        v1::DeleteSimulationResponse& response);

// The episodes of one Play stream, with the rules of Replica::Play. Not thread-safe.
class PlayStream {
 public:
  absl::Status Answer(const CallContext& call, const v1::PlayRequest& request,
                      v1::PlayResponse& response);

 private:
  Replica::Pointer replica_;
};

}  // namespace batchloop
