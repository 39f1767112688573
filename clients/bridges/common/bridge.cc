#include "clients/bridges/common/bridge.h"

#include "simcore/model/status.h"

namespace batchloop {

absl::Status BridgeContext::Step(std::vector<Decision>& decisions, double until,
                                 StepReply& reply) const {
  const absl::Status status = simulation.Step(decisions, until, reply);
  if (absl::IsInvalidArgument(status) && !decisions.empty()) {
    return absl::FailedPreconditionError(fmt::format(
        "the scheduler's decisions at time {} are refused: {}", reply.time, MessageOf(status)));
  }
  RETURN_IF_ERROR(status);
  decisions.clear();
  show_progress(reply);
  return check_interrupt();
}

uint32_t RigidSizeOf(const JobRequest& request) {
  return request.preferred_nodes > 0 ? request.preferred_nodes : request.nodes.min;
}

void PlacementAdvice::Follow(const Event& event) {
  if (const auto* submitted = std::get_if<JobSubmitted>(&event.what);
      submitted != nullptr && submitted->eligibility)
    eligibilities_[submitted->job] = submitted->eligibility;
  if (const auto* ended = std::get_if<JobEnded>(&event.what)) eligibilities_.erase(ended->job);
}

void PlacementAdvice::NotePlacement(JobIndex job, const NodeList& nodes) {
  constexpr size_t kRangesShown = 8;
  const auto entry = eligibilities_.find(job);
  if (!advice_.empty() || entry == eligibilities_.end()) return;
  const Eligibility& eligibility = *entry->second;
  if (eligibility.nodes.Contains(NodeSet(nodes))) return;
  const std::span<const NodeRange> suitable = eligibility.nodes.ranges();
  advice_ = fmt::format(
      "{}'s protocol does not tell a scheduler which nodes suit a job: {}. Use a machine whose "
      "nodes "
      "suit every job, take that request out of the workload, or schedule with --policy, Slurm or "
      "OAR",
      program_,
      eligibility.lack.empty()
          ? fmt::format("here {}{}",
                        ToString(suitable.first(std::min(kRangesShown, suitable.size()))),
                        suitable.size() > kRangesShown ? " and more" : "")
          : eligibility.lack);
}

absl::Status PlacementAdvice::AddTo(const absl::Status& status) const {
  return status.ok() || advice_.empty() ? status : WithLine(status, advice_);
}

absl::Status StalledError(const StepReply& reply) {
  return absl::FailedPreconditionError(
      fmt::format("the run is stalled at time {}: {} jobs wait, {} run without progress, and the "
                  "scheduler decides nothing",
                  reply.time, reply.counts.queued, reply.counts.running));
}

}  // namespace batchloop
