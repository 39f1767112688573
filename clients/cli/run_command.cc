#include "clients/cli/run_command.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "clients/cli/implied_platform.h"
#include "clients/cli/interrupts.h"
#include "clients/cli/noise_runs.h"
#include "clients/cli/run_files.h"
#include "clients/cli/scheduler_record.h"
#include "clients/cli/server_run.h"
#include "clients/cli/terminal.h"
#include "clients/cli/watched_simulation.h"
#include "proto/wire/request_file.h"
#include "simcore/formats/scenario_reader.h"
#include "simcore/local/loaded_scenario.h"
#include "simcore/model/status.h"
#include "simcore/policy/drive.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/decision_time.h"

namespace batchloop {
namespace {

absl::StatusOr<std::unique_ptr<Scheduler>> ChoosePolicy(const RunOptions& options) {
  absl::StatusOr<std::unique_ptr<Scheduler>> policy =
      MakePolicy(options.policy.empty() ? "fcfs" : options.policy);
  RETURN_IF_ERROR(WithContext("--policy", policy.status()));
  return WithDecisionTime(*std::move(policy), options.decision_time);
}

// Steps a simulation to its end.
using Driver = std::function<absl::Status(Simulation&, ProgressLine&)>;

// If `is_repeat`, here and below, the user has seen the scheduler's messages before.
absl::Status DrivePolicy(Scheduler& policy, Simulation& simulation, ProgressLine& progress,
                         bool is_repeat = false) {
  const auto warn = [&] {
    for (const std::string& text : policy.TakeWarnings()) {
      if (!is_repeat) progress.Interject("warning: " + text);
    }
  };
  bool has_begun = false;
  absl::Status status = Drive(simulation, policy, [&](const StepReply& reply) {
    if (!std::exchange(has_begun, true)) warn();
    progress.Update(reply);
    return CheckInterrupt();
  });
  warn();
  return status;
}

absl::Status DriveBridge(const RunOptions& options, const LoadedScenario& loaded,
                         Simulation& simulation, ProgressLine& progress, bool is_repeat = false) {
  const auto say = [&progress, is_repeat](const std::string& text) {
    if (!is_repeat) progress.Interject(text);
  };
  ASSIGN_OR_RETURN(const EpisodeJobs episode, JobsOf(loaded, options.scenario.episode));
  return options.scheduler.Run(
      loaded.elastisim.scheduler_url,
      {.simulation = simulation,
       .machine = *loaded.machine,
       .settings = *loaded.scenario,
       .jobs = episode.jobs,
       .limits = options.client.limits,
       .show_progress = [&progress](const StepReply& reply) { progress.Update(reply); },
       .check_interrupt =
           [&progress] {
             progress.Tick();
             return CheckInterrupt();
           },
       .note = say,
       .warn = [&say](const std::string& text) { say("warning: " + text); }});
}

absl::Status AddNoise(RunOptions options, const LoadedScenario& loaded, std::string& summary) {
  options.scheduler.manager.keep_log.clear();
  const auto drive = [&options](const LoadedScenario& perturbed, Simulation& simulation,
                                ProgressLine& progress) -> absl::Status {
    if (options.scheduler.kind)
      return DriveBridge(options, perturbed, simulation, progress, /*is_repeat=*/true);
    ASSIGN_OR_RETURN(const std::unique_ptr<Scheduler> policy, ChoosePolicy(options));
    return DrivePolicy(*policy, simulation, progress, /*is_repeat=*/true);
  };
  return MeasureNoise(options, loaded, drive, summary);
}

// Keeps what the run has, and returns `failure` with a line on what has become of that.
absl::Status KeepPartialResults(const absl::Status& failure, WatchedSimulation& simulation,
                                ResultDirectory& results, const RunOptions& options) {
  if (!simulation.has_begun()) return failure;
  const auto without_results = [&failure](const absl::Status& cause) {
    return WithLine(failure, cause == failure ? "No results were written"
                                              : "No results were written: " + MessageOf(cause));
  };
  // Asking would wait for the server a second time.
  if (simulation.has_lost_server()) return without_results(failure);
  const absl::StatusOr<Summary> summary = simulation.WriteResults(results);
  if (!summary.ok()) return without_results(summary.status());
  const uint64_t ended = summary->jobs - summary->unfinished;
  // Bad input that shows before there is any result leaves nothing, as if it had shown at once.
  if (absl::IsInvalidArgument(failure) && ended == 0 &&
      std::ranges::count(results.names(), kRanksFile) == 0)
    return failure;
  results.summary_text() = WithScheduler(results.summary_text(), options);
  IgnoreInterrupts();
  const absl::StatusOr<std::filesystem::path> folder = results.CommitAsPartial();
  if (!folder.ok()) return without_results(folder.status());
  return WithLine(failure, fmt::format("Partial results, with {} of {} jobs, are in {}", ended,
                                       summary->jobs, folder->string()));
}

// `loaded` may be null, unless the noise is to be measured.
absl::Status RunToEnd(Simulation& unwatched, const Driver& drive, ResultDirectory& results,
                      const RunOptions& options, const LoadedScenario* loaded) {
  CatchInterrupts();
  WatchedSimulation simulation(unwatched);
  PrintWarnings(simulation.info().warnings);
  simulation.WriteEarlyTo(results);
  absl::Status outcome;
  {
    ProgressLine progress(simulation.info());
    outcome = drive(simulation, progress);
  }
  if (!outcome.ok()) return KeepPartialResults(outcome, simulation, results, options);
  ASSIGN_OR_RETURN(const Summary summary, simulation.WriteResults(results));
  results.summary_text() = WithScheduler(results.summary_text(), options);
  if (options.noise > 0) outcome = AddNoise(options, *loaded, results.summary_text());
  IgnoreInterrupts();
  RETURN_IF_ERROR(results.Commit());
  PrintSummary(summary, results.summary_text(), options.out, results.names());
  return outcome.ok() ? outcome : WithLine(outcome, "The results of the run itself are whole");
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
  const bool is_model = absl::StartsWithIgnoreCase(options.policy, "slurm-model");
  const bool follows_slurm = is_model || choice.kind == SchedulerChoice::Kind::kSlurm;
  if (!options.scenario.slurm_accounts.empty() && !follows_slurm)
    return BadInput("--slurm-accounts needs --scheduler slurm:CONF or --policy slurm-model");
  if (is_model && !options.names_allocation)
    AllocateAsSlurm(options.scenario.platform, options.scenario, options.client.limits);
  std::optional<Bundle> files;
  if (!options.request.empty()) {
    if (options.scenario != ScenarioSpec{})
      return BadInput("--request has the whole scenario; expected no flag for a part of it");
    ASSIGN_OR_RETURN(PackedScenario packed,
                     ReadRequestFile(options.request, options.client.limits));
    options.scenario = std::move(packed.spec);
    files = std::move(packed.files);
    options.names_allocation = packed.names_allocation;
    if (is_model && !options.names_allocation)
      AllocateAsSlurm(*files, options.scenario, options.client.limits);
  }
  if (choice.kind) choice.Adjust(options.scenario);
  options.scenario.shaping.for_slurm |= follows_slurm;
  RETURN_IF_ERROR(CheckNoiseFlag(options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Scheduler> policy, ChoosePolicy(options));

  // A server gets the files that are read here. A bridge describes the inputs to its scheduler, so
  // it needs them loaded even then, and so do the runs of --noise, which are made here.
  const bool remote = !options.server.empty();
  const bool uploads = remote && !files && options.resume.empty();
  Bundle upload;
  DiskSource disk(uploads ? &upload : nullptr, options.client.limits);
  std::optional<BundleSource> bundle;
  InputSource& source =
      files ? static_cast<InputSource&>(bundle.emplace(*files, options.client.limits)) : disk;
  std::shared_ptr<const LoadedScenario> loaded;
  ResultPlan plan;
  if (choice.kind || !remote || options.noise > 0) {
    ASSIGN_OR_RETURN(loaded, choice.kind == SchedulerChoice::Kind::kSlurm
                                 ? LoadWithImpliedPlatform(choice.target, options.names_allocation,
                                                           options.scenario, source)
                                 : LoadScenario(options.scenario, source));
    RETURN_IF_ERROR(CheckNoiseOf(options, *loaded));
    plan.names =
        ResultNames(*loaded->scenario, loaded->elastisim.files, loaded->machine->topology());
  } else if (const absl::StatusOr<Inputs> inputs = ReadInputs(options.scenario, source);
             inputs.ok()) {
    plan.names = ResultNames(inputs->scenario, inputs->elastisim.files,
                             inputs->platform ? inputs->platform->topology : std::nullopt);
  } else if (uploads) {  // A request is for the server to judge, and a resumed run needs no files.
    return inputs.status();
  }
  if (uploads) files = std::move(upload);
  plan.inputs = disk.fetched();
  PrintWarnings(disk.warnings());
  ASSIGN_OR_RETURN(const auto results, OpenResults(options, std::move(plan)));

  const Driver drive = [&](Simulation& simulation, ProgressLine& progress) {
    if (choice.kind) return DriveBridge(options, *loaded, simulation, progress);
    return DrivePolicy(*policy, simulation, progress);
  };
  if (remote) {
    return RunOnServer(options, files, [&](Simulation& simulation) {
      return RunToEnd(simulation, drive, *results, options, loaded.get());
    });
  }
  // The process ends with the run, and frees its jobs much faster than their destructors would.
  [[maybe_unused]] static const auto* const kept = new auto(loaded->scenario);
  ASSIGN_OR_RETURN(const auto simulation, StartSimulation(loaded, options.scenario.episode));
  return RunToEnd(*simulation, drive, *results, options, loaded.get());
}

}  // namespace batchloop
