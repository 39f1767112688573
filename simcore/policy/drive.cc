#include "simcore/policy/drive.h"

#include <vector>

#include "simcore/model/status.h"

namespace batchloop {

absl::Status Drive(Simulation& simulation, Scheduler& scheduler,
                   absl::FunctionRef<absl::Status(const StepReply&)> on_reply) {
  RETURN_IF_ERROR(scheduler.Suits(simulation.info()));
  std::vector<Decision> decisions;
  scheduler.Begin(simulation.info(), decisions);
  for (StepReply reply;;) {
    RETURN_IF_ERROR(simulation.Step(decisions, kNever, reply));
    RETURN_IF_ERROR(on_reply(reply));
    if (reply.status == RunStatus::kFinished) return absl::OkStatus();
    decisions.clear();
    scheduler.Decide(reply, decisions);
    if (reply.status == RunStatus::kStalled && decisions.empty()) {
      return absl::FailedPreconditionError(fmt::format(
          "the run is stalled at time {}: {} jobs wait, {} run without progress, and the scheduler "
          "decides nothing",
          reply.time, reply.counts.queued, reply.counts.running));
    }
  }
}

absl::Status Drive(Simulation& simulation, Scheduler& scheduler) {
  return Drive(simulation, scheduler, [](const StepReply& /*reply*/) { return absl::OkStatus(); });
}

}  // namespace batchloop
