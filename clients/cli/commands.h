#pragma once

#include <absl/status/status.h>

#include <functional>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace batchloop {

// Adds the subcommands. Parsing sets `chosen` to the one that is to run.
void AddCommands(CLI::App& app, std::function<absl::Status()>& chosen);

}  // namespace batchloop
