#pragma once

#include <string>

#include "clients/cli/run_command.h"

namespace batchloop {

// The text of a summary.json, with the name, the flags and the files of the run's scheduler.
std::string WithScheduler(const std::string& summary, const RunOptions& options);

}  // namespace batchloop
