#include "clients/cli/run_command.h"

#include <fmt/format.h>

#include <csignal>

#include "clients/cli/terminal.h"
#include "clients/cpp/client.h"
#include "server/wire/credentials.h"
#include "simcore/local/local_simulation.h"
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
  if (options.policy.empty() && !options.scenario.config.empty()) {
    return BadInput(
        "expected --policy with an ElastiSim configuration; `batchloop policies` lists them");
  }
  absl::StatusOr<std::unique_ptr<Scheduler>> policy =
      MakePolicy(options.policy.empty() ? "fcfs" : options.policy);
  RETURN_IF_ERROR(Within("--policy", policy.status()));
  return WithDecisionTime(*std::move(policy), options.decision_time);
}

absl::Status RunToEnd(Simulation& simulation, Scheduler& scheduler, const std::string& out) {
  PrintWarnings(simulation.info().warnings);
  ASSIGN_OR_RETURN(const std::unique_ptr<ResultDirectory> results, ResultDirectory::Open(out));
  {
    ProgressLine progress(simulation.info());
    RETURN_IF_ERROR(Drive(simulation, scheduler, [&progress](const StepReply& reply) {
      progress.Update(reply);
      return CheckInterrupt();
    }));
  }
  CatchInterrupts();
  ASSIGN_OR_RETURN(const Summary summary, simulation.WriteResults(*results));
  RETURN_IF_ERROR(CheckInterrupt());
  RETURN_IF_ERROR(results->Commit());
  PrintSummary(summary, out, results->names());
  return absl::OkStatus();
}

}  // namespace

absl::Status Run(const RunOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Scheduler> scheduler, ChoosePolicy(options));
  if (options.server.empty()) {
    DiskSource source(nullptr, options.client.limits);
    ASSIGN_OR_RETURN(const auto simulation, OpenSimulation(options.scenario, source));
    return RunToEnd(*simulation, *scheduler, options.out);
  }
  ClientOptions client_options = options.client;
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(client_options.token, ReadTokenFile(options.token_file));
  }
  ASSIGN_OR_RETURN(const Client client, Client::Connect(options.server, client_options));
  ASSIGN_OR_RETURN(const auto simulation,
                   client.Create(options.scenario, CreateOptions{.id = options.keep}));
  CatchInterrupts();
  absl::Status status = RunToEnd(*simulation, *scheduler, options.out);
  if (options.keep.empty()) client.Delete(simulation->id()).IgnoreError();
  return status;
}

}  // namespace batchloop
