#include "clients/cli/options.h"

#include <absl/strings/numbers.h>

#include <CLI/CLI.hpp>

#include "simcore/model/status.h"
#include "simcore/policy/policies.h"

namespace batchloop {

namespace {

std::string PolicyHelp() {
  std::string help = "The scheduler; by default fcfs";
  for (const PolicyEntry& policy : BuiltInPolicies()) {
    help += fmt::format("\n{}: {}", policy.name, policy.description);
  }
  return help;
}

// CLI11 would read -1 as 2^64 - 1, and 010 as 8.
CLI::Validator WholeNumber(uint64_t least, uint64_t most) {
  return {[=](std::string& text) {
            uint64_t number = 0;
            if (!absl::SimpleAtoi(text, &number) || number < least || number > most) {
              return fmt::format("expected a whole number from {} to {}, found \"{}\"", least, most,
                                 text);
            }
            text = std::to_string(number);
            return std::string();
          },
          ""};
}

void AddScenarioOptions(CLI::App& command, ScenarioSpec& spec) {
  command.add_option("config", spec.config, "An ElastiSim configuration")->type_name("FILE");
  CLI::Option* platform =
      command.add_option("--platform", spec.platform, "A SimGrid platform")->type_name("FILE");
  command.add_option("--nodes", spec.nodes, "A flat machine of this size; by default a log's own")
      ->type_name("N")
      ->transform(WholeNumber(1, limits::kNodes))
      ->excludes(platform);
  command.add_option("--workload", spec.workload, "An ElastiSim job list or an SWF log")
      ->type_name("FILE");
  command
      .add_option_function<std::string>(
          "--engine",
          [&spec](const std::string& name) {
            spec.engine = name == "simgrid" ? EngineKind::kSimGrid : EngineKind::kFast;
          },
          "By default fast; simgrid is the reference")
      ->type_name("NAME")
      ->transform(CLI::IsMember({"fast", "simgrid"}, CLI::ignore_case));
  command.add_option("--seed", spec.episode.seed, "For all that is random")
      ->type_name("N")
      ->transform(WholeNumber(0, UINT64_MAX));
  command.add_flag("--kill-at-request", spec.kill_at_request,
                   "Kill a log's jobs at their requested time, even if they ran longer");
  command.add_flag("--round-arguments", spec.round_arguments,
                   "Round job arguments to six decimals, as ElastiSim does");
}

CLI::Validator Seconds() {
  return {[](std::string& text) {
            double seconds = 0;
            if (absl::SimpleAtod(text, &seconds) && seconds >= 0 && seconds <= limits::kSeconds)
              return std::string();
            return fmt::format("expected 0 or more seconds, found \"{}\"", text);
          },
          ""};
}

template <typename Number>
void AddLimit(CLI::App& command, const char* flag, Number& limit, uint64_t most, const char* help) {
  command.add_option(flag, limit, help)
      ->type_name("N")
      ->transform(WholeNumber(1, most))
      ->capture_default_str()
      ->group("Limits");
}

void AddInputLimits(CLI::App& command, Limits& limits) {
  AddLimit(command, "--max-input-bytes", limits.input_bytes, kHighestLimits.input_bytes,
           "Of all files of a scenario, also after unzipping");
  AddLimit(command, "--max-nodes", limits.nodes, kHighestLimits.nodes, "Of a machine");
  AddLimit(command, "--max-jobs", limits.jobs, kHighestLimits.jobs, "Of a simulation");
  AddLimit(command, "--max-nesting", limits.nesting, kHighestLimits.nesting,
           "Of sequences, zones and attributes");
  AddLimit(command, "--max-formula-depth", limits.formula_depth, kHighestLimits.formula_depth,
           "Of parentheses");
}

void AddOut(CLI::App& command, std::string& out) {
  command.add_option("--out", out, "The folder for the results")->type_name("DIR")->required();
}

void AddClientOptions(CLI::App& command, RunOptions& options) {
  CLI::Option* server =
      command.add_option("--server", options.server, "Simulate there, at unix:PATH or HOST:PORT")
          ->type_name("ADDRESS");
  const auto for_server = [server](CLI::Option* option) {
    option->needs(server)->group("With --server");
  };
  for_server(
      command.add_flag("--tls", options.client.tls, "Use TLS, and trust the system's authorities"));
  for_server(command
                 .add_option("--tls-ca", options.client.authority_file,
                             "Use TLS, and trust this certificate")
                 ->type_name("FILE"));
  for_server(command.add_option("--token-file", options.token_file, "The server's token")
                 ->type_name("FILE"));
  for_server(
      command
          .add_option("--keep", options.keep, "Leave the simulation on the server, under this id")
          ->type_name("ID"));
}

}  // namespace

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Simulate a workload under a built-in policy");
  AddScenarioOptions(command, options.scenario);
  Window& window = options.scenario.episode.window;
  command.add_option("--first-job", window.first_job, "Leave out so many jobs at the start")
      ->type_name("N")
      ->transform(WholeNumber(0, UINT32_MAX));
  command.add_option("--num-jobs", window.num_jobs, "Simulate at most so many jobs")
      ->type_name("N")
      ->transform(WholeNumber(1, UINT32_MAX));
  command.add_option("--policy", options.policy, PolicyHelp())->type_name("NAME");
  command
      .add_option("--decision-time", options.decision_time,
                  "The virtual time that each decision of the policy takes")
      ->type_name("SECONDS")
      ->check(Seconds());
  AddOut(command, options.out);
  AddClientOptions(command, options);
  AddInputLimits(command, options.client.limits);
  return &command;
}

CLI::App* AddServe(CLI::App& app, ServeOptions& options) {
  CLI::App& command = *app.add_subcommand("serve", "Serve simulations to schedulers over gRPC");
  command.add_option("--listen", options.listen, "unix:PATH or HOST:PORT; port 0 takes a free one")
      ->type_name("ADDRESS")
      ->capture_default_str();
  command.add_option("--metrics", options.metrics, "Answer Prometheus there")
      ->type_name("HOST:PORT");
  command
      .add_option("--state", options.state,
                  "Keep journals and results there, to survive a crash or a restart")
      ->type_name("DIR");
  AccessOptions& access = options.access;
  command
      .add_option("--tls-cert", access.certificate_file, "The server's certificate chain, as PEM")
      ->type_name("FILE")
      ->group("Access");
  command.add_option("--tls-key", access.key_file, "Its private key, as PEM")
      ->type_name("FILE")
      ->group("Access");
  command
      .add_option("--token-file", access.token_file, "Each call must bear the token in this file")
      ->type_name("FILE")
      ->group("Access");
  command.add_flag("--insecure", access.insecure, "Serve other machines without TLS or a token")
      ->group("Access");
  AddInputLimits(command, options.limits);
  AddLimit(command, "--max-simulations", options.most_simulations, UINT32_MAX,
           "At one time, with those stored");
  AddLimit(command, "--max-workers", options.most_workers, UINT32_MAX, "Worker processes");
  AddLimit(command, "--max-worker-bytes", options.worker_bytes, UINT64_MAX,
           "Memory for each worker");
  AddLimit(command, "--max-idle-seconds", options.idle_seconds, UINT32_MAX,
           "Then a simulation is unloaded or, without a journal, deleted");
  AddLimit(command, "--max-labelled-simulations", options.most_labelled_simulations, UINT32_MAX,
           "Those with metrics of their own");
  return &command;
}

CLI::App* AddReplay(CLI::App& app, ReplayOptions& options) {
  CLI::App& command =
      *app.add_subcommand("replay", "Repeat a run from its journal, and check it against that");
  command.add_option("journal", options.journal, "STATE/simulations/ID")
      ->type_name("DIR")
      ->required();
  AddOut(command, options.out);
  return &command;
}

}  // namespace batchloop
