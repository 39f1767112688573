#include "clients/bridges/slurm/slurm.h"

#include "clients/bridges/slurm/manager.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Of a node that has no sleep state.
double ResumeTime(const SlurmOptions& options, const PowerRules& rules,
                  const BridgeContext& context) {
  const auto can_sleep = [](const NodeGroup& group) {
    return group.power.First(PowerRole::kSleep).has_value();
  };
  const bool matters =
      !rules.hosts.empty() && !std::ranges::all_of(context.machine.info().groups, can_sleep);
  if (matters && context.machine.has_power())
    context.warn(
        "slurm.conf: a node that is powered down draws its idle watts, since it has no state to "
        "sleep in; --watts gives it one with sleep= and wake_time=");
  if (options.resume_seconds >= 0 && !matters)
    context.warn("--slurm-resume-time is not used: no node without a sleep state is powered down");
  if (options.resume_seconds >= 0) return options.resume_seconds;
  if (matters)
    context.warn(fmt::format(
        "slurm.conf: a node that is powered down takes all of ResumeTimeout, {} s, to come up; "
        "--slurm-resume-time gives the true time",
        rules.resume_timeout));
  return rules.resume_timeout;
}

}  // namespace

absl::Status RunSlurm(const SlurmOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Controller> controller,
                   Controller::Start(options, context));
  SlurmManager manager(*controller, context,
                       ResumeTime(options, controller->conf().power, context));
  absl::Status status = RunUnder(manager, context);
  if (!absl::IsFailedPrecondition(status) || !controller->conf().suspends) return status;
  return WithLine(status,
                  "With PreemptMode=GANG, Slurm runs jobs of overlapping partitions of one "
                  "PriorityTier on the same cores at once, which batchloop cannot follow. If "
                  "slurm.conf has such partitions, give them different tiers");
}

}  // namespace batchloop
