#include "clients/cli/scheduler_choice.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "clients/bridges/elastisim/elastisim_bridge.h"
#include "clients/cli/scenario_flags.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Kind = SchedulerChoice::Kind;

constexpr std::string_view kKinds[] = {"slurm", "oar", "batsim", "elastisim"};
constexpr const char* kBatsimUrl = "tcp://127.0.0.1:28000";

void Choose(const std::string& text, SchedulerChoice& choice) {
  const size_t colon = std::min(text.find(':'), text.size());
  const auto* kind = std::find_if(std::begin(kKinds), std::end(kKinds), [&](std::string_view name) {
    return EqualIgnoringCase(name, text.substr(0, colon));
  });
  choice.target = text.substr(std::min(colon + 1, text.size()));
  if (kind != std::end(kKinds)) choice.kind = static_cast<Kind>(kind - std::begin(kKinds));
  if (!choice.kind || (choice.kind <= Kind::kOar && choice.target.empty()))
    throw CLI::ValidationError(
        "--scheduler",
        "expected slurm:CONF, oar:CONF, batsim:URL or elastisim:URL, found " + Quoted(text));
}

}  // namespace

std::string_view NameOf(Kind kind) { return kKinds[Raw(kind)]; }

void AddSchedulerFlags(CLI::App& command, SchedulerChoice& choice) {
  command
      .add_option_function<std::string>(
          "--scheduler", [&choice](const std::string& text) { Choose(text, choice); },
          "Let another program schedule, in place of a policy: slurm:CONF, oar:CONF, batsim:URL or "
          "elastisim:URL")
      ->type_name("KIND:WHERE")
      ->excludes("--policy")
      ->excludes("--decision-time");
  const auto add = [&command](const char* flag, auto& value, const char* type, const char* help) {
    return command.add_option(flag, value, help)->type_name(type)->group("With --scheduler");
  };
  add("--scheduler-log", choice.manager.keep_log, "FILE",
      "Keep the log of Slurm or OAR in this file");
  add("--watchdog", choice.manager.watchdog_seconds, "TIME",
      "Fail if Slurm or OAR takes more real time than this for one answer; by default 60 s for "
      "Slurm and 10 min for OAR")
      ->transform(Duration());
  add("--slurm-root", choice.slurm.root, "DIR", kSlurmRootHelp);
  add("--slurm-resizer", choice.slurm.resizer, "FILE",
      "Ask this program for the sizes of malleable and evolving jobs, and have Slurm resize them");
  add("--slurm-resume-time", choice.slurm.resume_seconds, "TIME",
      "Let a node that Slurm has powered down take this long to come up, unless the machine states "
      "its sleep states; by default ResumeTimeout")
      ->transform(Duration());
  add("--oar-scheduler", choice.oar.queue_scheduler, "NAME|FILE",
      "Schedule OAR's queues with this one of OAR's schedulers, or with this program");
  add("--oar-rules", choice.oar.admission_rules, "FILE",
      "Apply the admission rules in this file, after OAR's default ones");
  add("--sched-cfg", choice.batsim.sched_cfg, "TEXT",
      "Pass this text to a Batsim scheduler as its configuration");
  const auto add_switch = [&command](const char* flag, bool& value, const char* help) {
    command.add_flag(flag, value, help)->group("With --scheduler");
  };
  add_switch("--enable-dynamic-jobs", choice.batsim.enable_dynamic_jobs,
             "Let a Batsim scheduler register jobs and profiles during the run");
  add_switch("--acknowledge-dynamic-jobs", choice.batsim.acknowledge_dynamic_jobs,
             "Send a Batsim scheduler a JOB_SUBMITTED event for each job that it registers");
  add_switch("--forward-profiles-on-submission", choice.batsim.forward_profiles_on_submission,
             "Send a Batsim scheduler each job's profile with its JOB_SUBMITTED event");
}

absl::Status SchedulerChoice::CheckFlags() const {
  if ((!manager.keep_log.empty() || manager.watchdog_seconds > 0) && kind != Kind::kSlurm &&
      kind != Kind::kOar)
    return BadInput("--scheduler-log and --watchdog need --scheduler slurm:CONF or oar:CONF");
  if (!slurm.resizer.empty() && kind != Kind::kSlurm)
    return BadInput("--slurm-resizer needs --scheduler slurm:CONF");
  if (slurm.resume_seconds >= 0 && kind != Kind::kSlurm)
    return BadInput("--slurm-resume-time needs --scheduler slurm:CONF");
  if (!slurm.root.empty() && kind != Kind::kSlurm)
    return BadInput("--slurm-root needs --scheduler slurm:CONF");
  if ((!oar.queue_scheduler.empty() || !oar.admission_rules.empty()) && kind != Kind::kOar)
    return BadInput("--oar-scheduler and --oar-rules need --scheduler oar:CONF");
  if (batsim != BatsimOptions{} && kind != Kind::kBatsim)
    return BadInput("Batsim's flags need --scheduler batsim:URL");
  return absl::OkStatus();
}

void SchedulerChoice::Adjust(ScenarioSpec& spec) const {
  spec.start_at_zero = spec.scheduler_maps_storage = kind == Kind::kBatsim;
  spec.scheduler_limits_resources =
      spec.machine.allocate == Allocate::kCores && (kind == Kind::kSlurm || kind == Kind::kOar);
}

absl::Status SchedulerChoice::Run(const std::string& configured_url,
                                  const BridgeContext& context) const {
  const ManagerOptions with_conf{target, manager.keep_log, manager.watchdog_seconds};
  if (kind == Kind::kSlurm)
    return RunSlurm({with_conf, context.settings.options.slurm_accounts, slurm.root, slurm.resizer,
                     slurm.resume_seconds},
                    context);
  if (kind == Kind::kOar)
    return RunOar({with_conf, oar.queue_scheduler, oar.admission_rules}, context);
  const auto is_running = [](const Job& job) { return job.at_start == AtStart::kRunning; };
  if (std::ranges::any_of(context.jobs, is_running) || !context.settings.reservations.empty() ||
      (kind == Kind::kBatsim && context.settings.warm_start)) {
    return BadInput(
        "{}'s protocol cannot tell of jobs that run already, or of reservations; leave out "
        "--snapshot and --warm",
        kind == Kind::kBatsim ? "Batsim" : "ElastiSim");
  }
  if (context.settings.options.machine.allocate == Allocate::kShares)
    context.warn(fmt::format(
        "--allocate shares: {}'s schedulers know nothing of shares, so each job gets whole nodes",
        kind == Kind::kBatsim ? "Batsim" : "ElastiSim"));
  if (kind == Kind::kBatsim)
    return RunBatsimScheduler(target.empty() ? kBatsimUrl : target,
                              context.settings.options.workload, batsim, context);
  const std::string& url = target.empty() ? configured_url : target;
  if (url.empty())
    return BadInput(
        "expected --policy, --scheduler elastisim:URL, or a configuration with a zmq_url");
  return RunElastiSimScheduler(url, context);
}

}  // namespace batchloop
