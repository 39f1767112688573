#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "clients/cli/run_command.h"
#include "server/service/serve.h"
#include "server/worker/worker.h"
#include "simcore/model/limits.h"
#include "simcore/model/status.h"
#include "simcore/policy/policies.h"

namespace batchloop {
namespace {

constexpr int kBadInput = 2;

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
  command.add_option("--seed", spec.seed, "For all that is random")
      ->type_name("N")
      ->transform(WholeNumber(0, UINT64_MAX));
  command.add_flag("--kill-at-request", spec.kill_at_request,
                   "Kill a log's jobs at their requested time, even if they ran longer");
  command.add_flag("--round-arguments", spec.round_arguments,
                   "Round job arguments to six decimals, as ElastiSim does");
}

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Simulate a workload under a built-in policy");
  AddScenarioOptions(command, options.scenario);
  command.add_option("--policy", options.policy, PolicyHelp())->type_name("NAME");
  command.add_option("--server", options.server, "Simulate there, at unix:PATH or HOST:PORT")
      ->type_name("ADDRESS");
  command.add_option("--out", options.out, "The folder for the results")
      ->type_name("DIR")
      ->required();
  return &command;
}

CLI::App* AddServe(CLI::App& app, ServeOptions& options) {
  CLI::App& command = *app.add_subcommand("serve", "Serve simulations to schedulers over gRPC");
  command.add_option("--listen", options.listen, "unix:PATH or HOST:PORT; port 0 takes a free one")
      ->type_name("ADDRESS")
      ->capture_default_str();
  command.add_option("--metrics", options.metrics, "Answer Prometheus there")
      ->type_name("HOST:PORT");
  command.add_flag("--insecure", options.insecure,
                   "Allow an address that other machines can reach");
  return &command;
}

int Main(int argc, char** argv) {
  CLI::App app("Simulates an HPC batch system with the scheduler in the loop.", "batchloop");
  app.set_version_flag("--version", "batchloop " BATCHLOOP_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run_options;
  ServeOptions serve_options;
  const CLI::App* run = AddRun(app, run_options);
  const CLI::App* serve = AddServe(app, serve_options);
  const CLI::App* worker = app.add_subcommand("worker")->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "batchloop: error: {} (see --help)\n", error.what());
    return kBadInput;
  }
  if (worker->parsed()) RunWorker();
  if (!run->parsed() && !serve->parsed()) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  const absl::Status status = run->parsed() ? Run(run_options) : Serve(serve_options);
  if (status.ok()) return 0;
  fmt::print(stderr, "batchloop: error: {}\n", MessageOf(status));
  return absl::IsInvalidArgument(status) ? kBadInput : 1;
}

}  // namespace

}  // namespace batchloop

int main(int argc, char** argv) {
  // A write past a limit on file size then fails as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return batchloop::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "batchloop: error: %s\n", error.what());
    return 1;
  }
}
