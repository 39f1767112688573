#include "clients/cli/commands.h"

#include "clients/bridges/slurm/slurm_setup.h"
#include "clients/cli/noise_runs.h"
#include "clients/cli/run_command.h"
#include "clients/cli/scenario_flags.h"
#include "clients/cli/scheduler_version.h"
#include "clients/cli/simulations_command.h"
#include "clients/cli/small_commands.h"
#include "clients/cli/workload_command.h"
#include "server/service/serve.h"
#include "server/worker/worker.h"

namespace batchloop {

namespace {

void AddOut(CLI::App& command, std::string& out) {
  command.add_option("--out", out, "Write the result files to this folder")
      ->type_name("DIR")
      ->required();
}

std::vector<CLI::Option*> AddAccessFlags(CLI::App& command, ClientOptions& client,
                                         std::string& token_file) {
  return {
      command.add_flag("--tls", client.tls,
                       "Connect with TLS, and trust the system's certificate authorities"),
      command
          .add_option("--tls-ca", client.authority_file,
                      "Connect with TLS, and trust the certificate in this PEM file")
          ->type_name("FILE"),
      command
          .add_option("--token-file", token_file, "Send the server the access token in this file")
          ->type_name("FILE")};
}

void AddClientOptions(CLI::App& command, RunOptions& options) {
  CLI::Option* server =
      command
          .add_option(
              "--server", options.server,
              "Simulate on the server at unix:PATH or HOST:PORT; the scheduler still runs here")
          ->type_name("ADDRESS");
  std::vector<CLI::Option*> flags = AddAccessFlags(command, options.client, options.token_file);
  flags.push_back(
      command
          .add_option("--keep", options.keep,
                      "Leave the simulation on the server when the run ends, under this id")
          ->type_name("ID"));
  flags.push_back(command
                      .add_option("--resume", options.resume,
                                  "Continue the simulation with this id, which the same scheduler "
                                  "must have begun, and leave it on the server")
                      ->type_name("ID"));
  for (CLI::Option* flag : flags) flag->needs(server)->group("With --server");
}

void AddListFlags(CLI::App& command, SimulationsCommand& options) {
  options.server = ServeOptions().listen;
  command.add_option("--server", options.server, "Connect to the server at unix:PATH or HOST:PORT")
      ->type_name("ADDRESS")
      ->capture_default_str();
  AddAccessFlags(command, options.client, options.token_file);
}

void AddIdFlags(CLI::App& command, SimulationsCommand& options) {
  command.add_option("id", options.ids, "The ids of one or more simulations")
      ->type_name("ID")
      ->required();
  AddListFlags(command, options);
}

void AddResultsFlags(CLI::App& command, SimulationsCommand& options) {
  command.add_option("id", options.ids, "The id of the simulation")
      ->type_name("ID")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  AddOut(command, options.out);
  AddListFlags(command, options);
}

void AddRunFlags(CLI::App& command, RunOptions& options) {
  AddGeneralFlags(command, options.scenario);
  command
      .add_option(
          "--policy", options.policy,
          "Schedule with this built-in policy, which `batchloop policies` lists. Without it, an "
          "ElastiSim configuration waits for its own scheduler, and anything else runs under fcfs")
      ->type_name("NAME[:PARAMETERS]");
  command
      .add_option("--decision-time", options.decision_time,
                  "Let this much virtual time pass before the decisions of each call of the policy "
                  "take effect")
      ->type_name("TIME")
      ->transform(Duration());
  command
      .add_option("--noise", options.noise,
                  "Repeat the run this many times with perturbed timing, such as 5, and report how "
                  "much the results vary. Submissions are delayed by up to --jitter, or else 5 s")
      ->type_name("N")
      ->transform(WholeNumber(2, kMostNoiseRuns));
  command
      .add_option("--request", options.request,
                  "Read the scenario and its files from this file, which holds one "
                  "CreateSimulationRequest of the protocol")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  AddSchedulerFlags(command, options.scheduler);
  AddOut(command, options.out);
  AddClientOptions(command, options);
  AddMachineFlags(command, options.scenario);
  command.get_option("--allocate")->each([&options](const std::string& /*unit*/) {
    options.names_allocation = true;
  });
  AddWorkloadFlags(command, options.scenario);
  AddGeneratorOption(command, "--generate", options.scenario);
  AddFailureFlags(command, options.scenario);
  AddInputLimits(command, options.client.limits);
}

void AddServeFlags(CLI::App& command, ServeOptions& options) {
  command
      .add_option("--listen", options.listen,
                  "Listen for clients at unix:PATH or HOST:PORT; port 0 takes a free port")
      ->type_name("ADDRESS")
      ->capture_default_str();
  command
      .add_option("--metrics", options.metrics,
                  "Serve Prometheus metrics at this address; :PORT is on loopback")
      ->type_name("HOST:PORT");
  command
      .add_option("--state", options.state,
                  "Keep journals and results in this folder, so that simulations survive a crash "
                  "or a restart")
      ->type_name("DIR");
  command.add_flag("--attached", options.attached,
                   "Serve the program that starts this server: print the address in place of a "
                   "log, and stop when standard input closes");
  AccessOptions& access = options.access;
  command
      .add_option("--tls-cert", access.certificate_file,
                  "Serve with TLS, using the certificate chain in this PEM file")
      ->type_name("FILE")
      ->group("Access");
  command
      .add_option("--tls-key", access.key_file,
                  "Read the private key of --tls-cert from this PEM file")
      ->type_name("FILE")
      ->group("Access");
  command
      .add_option("--token-file", access.token_file,
                  "Admit only calls that bear a token from this file; without the flag, only the "
                  "user who runs the server may call")
      ->type_name("FILE")
      ->take_last()  // the systemd unit has one, and its options may name another
      ->group("Access");
  command
      .add_flag(
          "--insecure", access.insecure,
          "Allow serving without TLS or a token, which admits everybody who can reach the address")
      ->group("Access");
  AddInputLimits(command, options.limits);
  AddLimit(command, "--max-simulations", options.max_simulations, UINT32_MAX,
           "The most simulations that the server holds at one time, counting those that are only "
           "stored");
  AddLimit(command, "--max-workers", options.max_workers, UINT32_MAX,
           "The most worker processes that run at one time");
  AddLimit(command, "--max-worker-bytes", options.worker_bytes, UINT64_MAX,
           "The most memory that one worker process may use");
  AddLimit(command, "--max-memory-bytes", options.memory_bytes, UINT64_MAX,
           "The most memory that all workers together may use; by default 80% of the container's "
           "limit, if it has one");
  command.get_option("--max-memory-bytes")->default_str("");
  AddLimit(command, "--max-idle-seconds", options.idle_seconds, UINT32_MAX,
           "Unload a simulation that has been idle for this long, or delete it if it has no "
           "journal and is not kept");
  AddLimit(command, "--max-abandoned-seconds", options.abandoned_seconds, UINT32_MAX,
           "Delete a temporary simulation once its client has been gone for this long");
  AddLimit(command, "--max-labelled-simulations", options.max_labelled_simulations, UINT32_MAX,
           "The most simulations that have metrics of their own; those used last have them");
}

void AddReplayFlags(CLI::App& command, ReplayOptions& options) {
  command
      .add_option("journal", options.journal,
                  "The simulation's folder in a server's state folder: STATE/simulations/ID")
      ->type_name("DIR")
      ->required();
  AddOut(command, options.out);
}

void AddCheckFlags(CLI::App& command, std::string& folder) {
  command.add_option("results", folder, "The folder of results to audit, as written by --out")
      ->type_name("DIR")
      ->required();
}

void AddShapingFlags(CLI::App& command, WorkloadCommand& options) {
  AddWorkloadFlags(command, options.scenario);
  AddMachineFlags(command, options.scenario);
  AddInputLimits(command, options.limits);
}

void AddInspectFlags(CLI::App& command, WorkloadCommand& options) {
  command
      .add_option("file", options.scenario.workload,
                  "Read the jobs from this file, which may have any format of workloads")
      ->type_name("FILE")
      ->required();
  AddShapingFlags(command, options);
}

void AddSlurmSetupFlags(CLI::App& command, SlurmSetupOptions& options) {
  command.add_option("--slurm-root", options.root, kSlurmRootHelp)->type_name("DIR");
  command.add_flag("--all-users", options.all_users,
                   "Keep the result with the command, and not in this user's cache");
}

void AddSchedulerVersionFlags(CLI::App& command, SchedulerVersionOptions& options) {
  command.add_option("kind", options.kind, "The scheduler")
      ->required()
      ->transform(CLI::IsMember({"slurm", "oar"}, CLI::ignore_case));
  command.add_option("--slurm-root", options.slurm_root, kSlurmRootHelp)->type_name("DIR");
}

void AddOutFile(CLI::App& command, std::string& out) {
  command.add_option("--out", out, "Write the jobs to this file: an .swf log, or a .json job list")
      ->type_name("FILE")
      ->required();
}

void AddConvertFlags(CLI::App& command, WorkloadCommand& options) {
  AddOutFile(command, options.out);
  AddInspectFlags(command, options);
}

void AddGenerateFlags(CLI::App& command, WorkloadCommand& options) {
  AddOutFile(command, options.out);
  AddGeneratorOption(command, "model", options.scenario)->required();
  AddShapingFlags(command, options);
}

}  // namespace

void AddCommands(CLI::App& app, std::function<absl::Status()>& chosen) {
  const auto add = [&chosen]<typename Options>(CLI::App& parent, const char* name, const char* help,
                                               void (*add_flags)(CLI::App&, Options&),
                                               absl::Status (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    CLI::App* command = parent.add_subcommand(name, help);
    add_flags(*command, *options);
    command->callback(
        [&chosen, options, run] { chosen = [options, run] { return run(*options); }; });
  };
  add(app, "run", "Simulate a workload under a policy or another program's scheduler", AddRunFlags,
      Run);
  add(app, "serve", "Serve simulations to schedulers over gRPC", AddServeFlags, Serve);
  add(app, "replay",
      "Repeat a server's run from its journal, check each step, and write the results",
      AddReplayFlags, RunReplay);
  add(app, "check", "Check that the results of a run are whole and consistent", AddCheckFlags,
      RunCheck);
  add(app, "slurm-setup", "Build the bridge for an installation of Slurm, test it and keep it",
      AddSlurmSetupFlags, SetUpSlurm);
  add(app, "scheduler-version", "Print the release of the Slurm or OAR that a run would use",
      AddSchedulerVersionFlags, PrintSchedulerVersion);
  app.add_subcommand("policies", "List the built-in policies")->callback([&chosen] {
    chosen = ListPolicies;
  });

  CLI::App& simulations =
      *app.add_subcommand("simulations", "List, read, delete or share the simulations of a server")
           ->require_subcommand(1);
  add(simulations, "list", "List the simulations, with their owners, ages, progress and sizes",
      AddListFlags, ListSimulations);
  add(simulations, "results", "Write the results that a simulation has so far", AddResultsFlags,
      FetchResults);
  add(simulations, "delete", "Delete simulations, with their journals and results", AddIdFlags,
      DeleteSimulations);
  add(simulations, "share", "Let the server's other users list, watch, read and fork simulations",
      AddIdFlags, ShareSimulations);
  add(simulations, "unshare", "Hide shared simulations from the server's other users again",
      AddIdFlags, UnshareSimulations);

  CLI::App& workload = *app.add_subcommand("workload", "Inspect, convert or generate a workload")
                            ->require_subcommand(1);
  add(workload, "inspect", "Describe a workload's jobs, and how its file was understood",
      AddInspectFlags, RunWorkload);
  add(workload, "convert",
      "Write a workload in another format, cut, scaled or changed as the flags say",
      AddConvertFlags, RunWorkload);
  add(workload, "generate", "Write a synthetic workload", AddGenerateFlags, RunWorkload);

  app.add_subcommand("worker")->group("")->add_option_function<uint64_t>(
      "bytes",
      [&chosen](uint64_t bytes) { chosen = [bytes]() -> absl::Status { RunWorker(bytes); }; });
}

}  // namespace batchloop
