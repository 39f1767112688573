#pragma once

#include <string>

#include "clients/cli/run_command.h"
#include "server/service/serve.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace batchloop {

struct ReplayOptions {
  std::string journal;
  std::string out;
};

// Each of these adds a subcommand, whose flags fill `options`.
CLI::App* AddRun(CLI::App& app, RunOptions& options);
CLI::App* AddServe(CLI::App& app, ServeOptions& options);
CLI::App* AddReplay(CLI::App& app, ReplayOptions& options);

}  // namespace batchloop
