#include "clients/bridges/common/bridge.h"

#include "simcore/model/status.h"

namespace batchloop {

absl::Status BridgeContext::Step(std::vector<Decision>& decisions, double until,
                                 StepReply& reply) const {
  const absl::Status status = simulation.Step(decisions, until, reply);
  if (absl::IsInvalidArgument(status) && !decisions.empty()) {
    return WithReason(ReasonOf(status), absl::FailedPreconditionError(fmt::format(
                                            "the scheduler's decisions at time {} are refused: {}",
                                            reply.time, MessageOf(status))));
  }
  RETURN_IF_ERROR(status);
  decisions.clear();
  show_progress(reply);
  return check_interrupt();
}

uint32_t RigidSizeOf(const JobRequest& request) {
  return request.preferred_nodes > 0 ? request.preferred_nodes : request.nodes.min;
}

absl::Status WithAdviceOnUnsuitableNodes(const absl::Status& status, std::string_view program) {
  if (ReasonOf(status) != Reason::kHardware) return status;
  return WithLine(
      status,
      fmt::format("{}'s protocol does not tell a scheduler which nodes suit a job. Use a machine "
                  "whose nodes suit every job, take that request out of the workload, or schedule "
                  "with --policy, Slurm, OAR or batchloop's own protocol",
                  program));
}

absl::Status StalledError(const StepReply& reply) {
  return absl::FailedPreconditionError(
      fmt::format("the run is stalled at time {}: {} jobs wait, {} run without progress, and the "
                  "scheduler decides nothing",
                  reply.time, reply.counts.queued, reply.counts.running));
}

}  // namespace batchloop
