#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "clients/cli/options.h"
#include "clients/cli/terminal.h"
#include "server/hosting/log.h"
#include "server/hosting/replay_folder.h"
#include "server/worker/worker.h"
#include "simcore/model/status.h"
#include "simcore/results/result_directory.h"

namespace batchloop {
namespace {

constexpr int kBadInput = 2;

absl::Status RunReplay(const ReplayOptions& options) {
  SilenceLog();
  ASSIGN_OR_RETURN(const auto results, ResultDirectory::Open(options.out));
  ASSIGN_OR_RETURN(const Replayed replayed, ReplayFolder(options.journal, *results));
  RETURN_IF_ERROR(results->Commit());
  fmt::print("The replay matches all {} steps of the journal.\n", replayed.steps);
  PrintSummary(replayed.summary, options.out, results->names());
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  CLI::App app("Simulates an HPC batch system with the scheduler in the loop.", "batchloop");
  app.set_version_flag("--version", "batchloop " BATCHLOOP_VERSION);
  app.require_subcommand(0, 1);
  RunOptions run_options;
  ServeOptions serve_options;
  const CLI::App* run = AddRun(app, run_options);
  const CLI::App* serve = AddServe(app, serve_options);
  ReplayOptions replay_options;
  AddReplay(app, replay_options);
  uint64_t worker_bytes = 0;
  CLI::App* worker = app.add_subcommand("worker")->group("");
  worker->add_option("bytes", worker_bytes);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "batchloop: error: {} (see --help)\n", error.what());
    return kBadInput;
  }
  if (worker->parsed()) RunWorker(worker_bytes);
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  const absl::Status status = run->parsed()     ? Run(run_options)
                              : serve->parsed() ? Serve(serve_options)
                                                : RunReplay(replay_options);
  if (status.ok()) return 0;
  fmt::print(stderr, "batchloop: error: {}\n", MessageOf(status));
  return absl::IsInvalidArgument(status) || IsPastLimit(status) ? kBadInput : 1;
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
