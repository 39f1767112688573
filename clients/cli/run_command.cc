#include "clients/cli/run_command.h"

#include <fmt/format.h>

#include <csignal>

#include "clients/cli/server_run.h"
#include "clients/cli/terminal.h"
#include "server/wire/request_file.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/model/status.h"
#include "simcore/policy/decision_time.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "simcore/results/result_directory.h"

namespace batchloop {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// The first Ctrl-C ends the run in good order; a second ends the process.
void CatchInterrupts() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

absl::Status CheckInterrupt() {
  return interrupted != 0 ? absl::CancelledError("interrupted; no results were written")
                          : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Scheduler>> ChoosePolicy(const RunOptions& options) {
  absl::StatusOr<std::unique_ptr<Scheduler>> policy =
      MakePolicy(options.policy.empty() ? "fcfs" : options.policy);
  RETURN_IF_ERROR(Within("--policy", policy.status()));
  return WithDecisionTime(*std::move(policy), options.decision_time);
}

// Steps a simulation to its end.
using Driver = std::function<absl::Status(Simulation&, ProgressLine&)>;

absl::Status DriveBridge(const RunOptions& options, const LoadedScenario& loaded,
                         Simulation& simulation, ProgressLine& progress) {
  ASSIGN_OR_RETURN(const EpisodeJobs episode, JobsOf(loaded, options.scenario.episode));
  CatchInterrupts();
  return options.scheduler.Run(
      options.scenario,
      {.simulation = simulation,
       .machine = *loaded.machine,
       .settings = loaded.scenario->settings,
       .jobs = episode.jobs,
       .limits = options.client.limits,
       .show_progress = [&progress](const StepReply& reply) { progress.Update(reply); },
       .check_interrupt = CheckInterrupt,
       .note = [&progress](const std::string& text) { progress.Interject(text); },
       .warn = [&progress](const std::string& text) { progress.Interject("warning: " + text); }});
}

absl::Status RunToEnd(Simulation& simulation, const Driver& drive, const std::string& out) {
  PrintWarnings(simulation.info().warnings);
  ASSIGN_OR_RETURN(const std::unique_ptr<ResultDirectory> results, ResultDirectory::Open(out));
  simulation.WriteEarlyTo(*results);
  {
    ProgressLine progress(simulation.info());
    RETURN_IF_ERROR(drive(simulation, progress));
  }
  CatchInterrupts();
  ASSIGN_OR_RETURN(const Summary summary, simulation.WriteResults(*results));
  RETURN_IF_ERROR(CheckInterrupt());
  RETURN_IF_ERROR(results->Commit());
  PrintSummary(summary, out, results->names());
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunOptions& given) {
  RunOptions options = given;
  SchedulerChoice& choice = options.scheduler;
  if (!choice.kind && options.policy.empty() && !options.scenario.config.empty()) {
    if (options.decision_time > 0) return BadInput("--decision-time needs --policy");
    choice.kind = SchedulerChoice::Kind::kElastiSim;
  }
  RETURN_IF_ERROR(choice.CheckFlags());
  choice.Adjust(options.scenario);
  std::optional<Bundle> files;
  if (!options.request.empty()) {
    if (options.scenario != ScenarioSpec{})
      return BadInput("--request has the whole scenario; expected no flag for a part of it");
    ASSIGN_OR_RETURN(PackedScenario packed,
                     ReadRequestFile(options.request, options.client.limits));
    options.scenario = std::move(packed.spec);
    files = std::move(packed.files);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Scheduler> policy, ChoosePolicy(options));

  // A bridge describes the inputs to its scheduler, so it needs them even with a server.
  std::shared_ptr<const LoadedScenario> loaded;
  if (files && options.server.empty()) {
    BundleSource source(*files, options.client.limits);
    ASSIGN_OR_RETURN(loaded, LoadScenario(options.scenario, source));
  } else if (choice.kind || options.server.empty()) {
    DiskSource source(nullptr, options.client.limits);
    ASSIGN_OR_RETURN(loaded, LoadScenario(options.scenario, source));
  }
  const Driver drive = [&](Simulation& simulation, ProgressLine& progress) {
    if (choice.kind) return DriveBridge(options, *loaded, simulation, progress);
    return Drive(simulation, *policy, [&progress](const StepReply& reply) {
      progress.Update(reply);
      return CheckInterrupt();
    });
  };
  if (!options.server.empty()) {
    return RunOnServer(options, files, [&](Simulation& simulation) {
      CatchInterrupts();
      return RunToEnd(simulation, drive, options.out);
    });
  }
  ASSIGN_OR_RETURN(const auto simulation, StartSimulation(loaded, options.scenario.episode));
  return RunToEnd(*simulation, drive, options.out);
}

}  // namespace batchloop
