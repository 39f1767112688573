#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "clients/cli/commands.h"
#include "simcore/base/out_of_memory.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr int kBadInput = 2;

int Main(int argc, char** argv) {
  CLI::App app("Simulates an HPC batch system with the scheduler in the loop.", "batchloop");
  app.set_version_flag("--version", "batchloop " BATCHLOOP_VERSION);
  app.require_subcommand(0, 1);
  std::function<absl::Status()> chosen;
  AddCommands(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    fmt::print(stderr, "batchloop: error: {} (see --help)\n", error.what());
    return kBadInput;
  }
  if (!chosen) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  const absl::Status status = chosen();
  if (status.ok()) return 0;
  fmt::print(stderr, "batchloop: error: {}\n", MessageOf(status));
  return absl::IsInvalidArgument(status) || IsPastLimit(status) ? kBadInput : 1;
}

// It allocates nothing.
void ReportOutOfMemory() {
  const absl::string_view message = OutOfMemoryError().message();
  std::fprintf(stderr, "batchloop: error: %.*s\n", static_cast<int>(message.size()),
               message.data());
}

// Memory can also run out where nothing can catch that: on another thread, or in a destructor.
void ExplainUncaughtLackOfMemory() {
  OutOfMemoryError().IgnoreError();  // while there is room to make it
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      ReportOutOfMemory();
      std::_Exit(1);
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace

}  // namespace batchloop

int main(int argc, char** argv) {
  // A write past a limit on file size then fails as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  batchloop::ExplainUncaughtLackOfMemory();
  int status = 1;
  try {
    status = batchloop::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    batchloop::ReportOutOfMemory();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "batchloop: error: %s\n", error.what());
  }
  // SimGrid would spend a tenth of a short run on taking its platform apart.
  std::fflush(nullptr);
  std::_Exit(status);
}
